"""The built site, as a reader's browser sees it with no network."""

import re
import shutil
import subprocess
import sys
import threading
import venv
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import nbformat
import pytest

from jaxguide.book.contents import table_of_contents

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build" / "html"
LESSON = "notebooks/02_basics_xla/04_grad_and_vmap"


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def site():
    assert (SITE / "index.html").exists(), "Run `python run.py book` first."
    handler = partial(Quiet, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", table_of_contents(ROOT))
def test_page_is_clean_on_a_phone(phone_page, site, name):
    page = phone_page
    page.goto(f"{site}/{name}.html")
    page.evaluate("async () => { await window.MathJax?.startup?.promise }")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator("mjx-merror").count() == 0
    assert page.problems == []

    text = page.locator("article.bd-article").text_content()
    for folder in {ROOT, Path(sys.prefix), Path(sys.base_prefix)} - {Path("/usr")}:
        assert f"{folder}/" not in text
    outputs = page.locator(".cell_output pre").all_text_contents()
    for output in outputs:
        assert output.count("\n") <= 45, output
        assert not re.search(r"\d+%\|| ?it/s\]|\x1b|/tmp/", output), output

    images = page.eval_on_selector_all(
        "article img", "all => all.map(i => [i.alt, new URL(i.src).pathname])"
    )
    assert all(" " in alt for alt, _ in images), "a figure has no description"
    files = [f"{name}.html", *(path.lstrip("/") for _, path in images)]
    assert sum((SITE / file).stat().st_size for file in files) < 1_000_000


@pytest.mark.parametrize(
    "term, wanted",
    [
        ("TracerBoolConversionError", ["01_tracer_errors.html#", "errors/tracing"]),
        ("RESOURCE_EXHAUSTED", ["errors/memory.html#", "03_gpu_memory.html#"]),
        ("my loss is nan", ["05_hunting_nans.html#", "errors/"]),
        ("DataParallel", ["07_data_parallel.html#", "06_state_dicts.html#"]),
    ],
)
def test_search_finds_sections_and_entries(page, site, term, wanted):
    page.goto(f"{site}/search.html?q={term}")
    page.locator(".pagefind-ui__result-excerpt mark").first.wait_for()
    page.locator(".pagefind-ui__loading").first.wait_for(state="detached")
    links = page.eval_on_selector_all(
        "a.pagefind-ui__result-link", "all => all.map(a => a.href)"
    )
    for place in wanted:
        assert any(place in link for link in links), links
    assert page.problems == []


def test_one_search_box_leads_to_the_answer(page, site):
    page.goto(f"{site}/{LESSON}.html")
    page.locator("button.search-button__button:visible").click()  # fails if two
    page.keyboard.type("TracerBoolConversionError\n")
    page.locator("a.pagefind-ui__result-link").first.wait_for()
    assert page.locator("input:visible").count() == 1
    page.locator("a.pagefind-ui__result-link").first.click()
    assert "TracerBoolConversionError" in page.locator(":target").text_content()


def test_a_lesson_loads_no_search_index(page, site):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{site}/{LESSON}.html")
    assert asked and not [url for url in asked if re.search("search|pagefind", url)]
    assert page.locator("meta[name=viewport]").count() >= 1


def test_the_browser_reaches_only_one_address(page, site):
    with pytest.raises(Exception, match="ERR_NAME_NOT_RESOLVED"):
        page.goto(site.replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize("where", ["served", "on disk", "on another host"])
def test_a_file_that_does_not_load_is_a_problem(page, site, where):
    home = SITE.as_uri() if where == "on disk" else site
    page.goto(f"{home}/index.html")
    if where == "on another host":
        home = home.replace("127.0.0.1", "localhost")
    style, script, image = (f"{home}/missing.{end}" for end in ("css", "js", "png"))
    page.set_content(
        f'<link rel="stylesheet" href="{style}"><script src="{script}"></script>'
        f'<img src="{image}">'
    )
    assert {style, script, image} <= set(page.problems)


def test_leaving_a_page_that_is_still_loading_is_no_problem(page, site):
    page.goto(f"{site}/{LESSON}.html")
    page.route("**/slow.png", lambda route: None)  # never answered
    with page.expect_request("**/slow.png"):
        page.evaluate("document.querySelector('article img').src = 'slow.png'")
    with page.expect_event("requestfailed"):
        page.goto(f"{site}/index.html")
    assert page.problems == []


def test_a_copy_opened_from_disk_can_be_searched(browser):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{(SITE / 'search.html').as_uri()}?q=DataParallel")
        page.locator("ul.search a[href*='07_data_parallel']").first.wait_for()


def test_the_page_and_the_sidebar_give_the_lessons_number(page, site):
    page.goto(f"{site}/{LESSON}.html")
    for place in ("article h1", ".bd-sidenav a.current"):
        assert page.locator(place).text_content().strip().startswith("2.4 ")


def test_a_narrow_column_keeps_its_words_whole(page, site):
    page.goto(f"{site}/notebooks/01_install/01_install_and_verify.html")
    lines = page.locator("td p", has_text=re.compile("^conda$")).evaluate(
        "p => { const r = new Range(); r.selectNode(p.firstChild);"
        " return r.getClientRects().length }"
    )
    assert lines == 1


def test_hints_and_solutions_unfold(page, site):
    page.goto(f"{site}/{LESSON}.html")
    for label, inside in [
        ("Hint", "Remove the split axis from each argument"),
        ("Show the solution", "shapes_solution"),
    ]:
        hidden = page.get_by_text(inside).first
        assert not hidden.is_visible()
        page.locator("summary", has_text=label).first.click()
        assert hidden.is_visible()


def test_a_formula_renders(page, site):
    page.goto(f"{site}/{LESSON}.html")
    page.locator("div.math mjx-container mjx-mfrac").first.wait_for()
    assert page.problems == []


def test_copy_button(page, site):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{site}/{LESSON}.html")
    page.locator(".cell_input").first.hover()
    page.locator(".cell_input button.copybtn").first.click()
    assert page.evaluate("navigator.clipboard.readText()").startswith("import jax\n")


def test_a_downloaded_lesson_runs_in_a_bare_environment(
    page, site, tmp_path, monkeypatch
):
    monkeypatch.setenv("PIP_COMPILE", "false")  # bytecode is half of the install's time
    page.goto(f"{site}/notebooks/02_basics_xla/02_jit_and_xla.html")
    page.locator(".dropdown-download-buttons > button").click()
    with page.expect_download() as download:
        page.locator("a.btn-download-source-button").click()
    download.value.save_as(tmp_path / "lesson.ipynb")
    notebook = nbformat.read(tmp_path / "lesson.ipynb", 4)
    prose = "\n".join(cell.source for cell in notebook.cells)
    links = set(re.findall(rf"\]\(({site}/.*?)\)", prose))
    assert len(links) > 2 and all(page.request.get(link).ok for link in links)

    venv.create(tmp_path / "env", with_pip=True)
    python = shutil.which("python", path=next(tmp_path.glob("env/[bS]*")))
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    (tmp_path / "lesson.py").write_text("\n".join(code), encoding="utf-8")
    run = partial(subprocess.run, cwd=tmp_path, capture_output=True, encoding="utf-8")
    done = run([python, "lesson.py"])
    assert done.returncode == 0 and "Correct." in done.stdout, done.stderr
    assert run([python, "-c", code[0]]).stdout == "Ready.\n"
    assert run([python, "-m", "jaxguide", "new", "copy"]).returncode == 0
    assert (tmp_path / "copy" / f"{LESSON}.ipynb").is_file()


def test_figures_keep_their_colours_in_the_dark_theme(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(f"{site}/{LESSON}.html")
    assert page.locator("html").get_attribute("data-theme") == "dark"
    figure = page.locator(".cell_output img").first
    assert figure.evaluate("image => getComputedStyle(image).filter") == "none"


@pytest.mark.parametrize("width", [800, 1000, 1200, 1280, 1440])
def test_a_full_line_of_code_fits_on_a_laptop(page, site, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{site}/notebooks/02_basics_xla/07_first_network.html")
    overflow = page.eval_on_selector_all(
        ".cell pre",
        """all => all.map(pre => {
            pre.textContent = "x".repeat(88)
            pre.style.whiteSpace = "pre"
            return pre.scrollWidth - pre.clientWidth
        })""",
    )
    assert set(overflow) == {0}
