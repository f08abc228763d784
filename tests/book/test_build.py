"""`jaxguide build`, on books of a page or two."""

import gzip
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil
import pytest
from notebook_factory import write_lesson

from jaxguide import cli, run_python, start_python
from jaxguide.book.address import repository_url

ROOT = Path(__file__).parents[2]


@pytest.fixture
def book(tmp_path):
    book = tmp_path / "내 책"
    write_lesson(book / "one.ipynb", "print(6 * 7000)")
    shutil.copy(ROOT / "_config.yml", book)
    shutil.copytree(ROOT / "_static", book / "_static")
    (book / "index.md").write_text("# Front\n", encoding="utf-8")
    list_pages(book, "file: one")
    return book


def list_pages(book, *entries):
    toc = "format: jb-book\nroot: index\nchapters:\n- " + "\n- ".join(entries)
    (book / "_toc.yml").write_text(toc, encoding="utf-8")


def wait_until(condition, child):
    deadline = time.monotonic() + 120
    while not condition():
        assert child.process.poll() is None and time.monotonic() < deadline, (
            child.output
        )
        time.sleep(0.05)


@pytest.mark.parametrize(
    "remote, url",
    [
        ("git@github.com:owner/name.git", "https://github.com/owner/name"),
        ("https://user:secret@github.com/owner/name", "https://github.com/owner/name"),
        ("/some/local/clone", None),
    ],
)
def test_repository_address(tmp_path, monkeypatch, remote, url):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    assert repository_url(tmp_path) is None
    for command in (["init", "-q"], ["remote", "add", "origin", remote]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    assert repository_url(tmp_path) == url


def test_a_whole_build(book):
    """Saved outputs are ignored, warnings stay errors, and damage is recovered from."""
    notebook = write_lesson(book / "one.ipynb", "print(6 * 7000)")
    notebook.cells[1].outputs = [nbformat.v4.new_output("stream", text="stale output")]
    notebook.metadata.kernelspec.name = "the-readers-own-kernel"
    nbformat.write(notebook, book / "one.ipynb")
    saved = (book / "one.ipynb").read_bytes()

    def build(index=None, *options):
        if index:
            (book / "index.md").write_text(f"# Front\n\n{index}\n", encoding="utf-8")
        command = [sys.executable, "-X", "utf8", "-m", "jaxguide", "build", book]
        command += options
        return subprocess.run(command, capture_output=True, encoding="utf-8")

    broken = build("[nowhere](missing.md)")
    assert broken.returncode == 1 and "missing.md" in broken.stderr
    for state in (book / "_build").rglob("environment.pickle"):
        state.write_bytes(b"cut short")
    site = book / "_build" / "html"
    (site / "CNAME").touch()

    fixed = build("<!-- generated: status -->")
    assert fixed.returncode == 0, fixed.stderr
    assert "0 to run, 1 up to date" in fixed.stdout
    assert (site / "CNAME").exists()
    page = (site / "one.html").read_text(encoding="utf-8")
    assert "42000" in page and "stale output" not in page
    assert "jaxlib" in (site / "index.html").read_text(encoding="utf-8")
    assert (book / "one.ipynb").read_bytes() == saved

    style = Path("_static", "field-guide.css")
    (book / style).write_text("p { color: teal }", encoding="utf-8")
    assert build().returncode == 0
    assert "teal" in (site / style).read_text(encoding="utf-8")
    assert "1 to run, 0 up to date" in build(None, "--rerun").stdout


@pytest.mark.parametrize("has_list", [True, False], ids=["", "built by release 0.2"])
def test_a_removed_page_leaves_nothing_in_the_site(book, has_list):
    site, secret = book / "_build" / "html", "zanzibar"
    private = {
        "diary/private.md": f"# {secret} plan\n\n![A]({secret}.svg)",
        f"diary/{secret}.svg": f"<svg>{secret}</svg>",
        **({f"_static/{secret}.txt": secret} if has_list else {}),
    }
    write_lesson(book / "diary/run.ipynb", f"print('{secret}')")
    for name, text in private.items():
        (book / name).write_text(text, encoding="utf-8")

    def places():
        run_python("-m", "jaxguide", "build", book, show=False)
        found = set()
        for path in (path for path in site.rglob("*") if path.is_file()):
            data = path.read_bytes()
            data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
            if secret.encode() in data or {"diary", secret} & {*path.parts, path.stem}:
                found.add(path.relative_to(site).parts[0])
        return found

    list_pages(book, "file: one", "file: diary/private", "file: diary/run")
    assert {"_sources", "pagefind", "searchindex.js", "one.html", "_images"} <= places()
    (site / "mine.html").write_text("my own page", encoding="utf-8")
    for name in [*private, "diary/run.ipynb"]:
        (book / name).unlink()
    if not has_list:
        (book / "_build" / "made-html.json").unlink()
    list_pages(book, "file: one")
    assert not places() and not list((book / "_build").rglob("run.*"))
    assert all((site / x).is_file() for x in ("mine.html", "one.html", "search.html"))


def test_build_explains_a_wrong_folder_and_a_missing_extra(
    tmp_path, capsys, monkeypatch
):
    assert cli.main(["build", str(tmp_path)]) == 1
    assert "jaxguide new" in capsys.readouterr().err
    monkeypatch.setattr("jaxguide.book.build.find_spec", lambda name: None)
    assert cli.main(["build", str(ROOT)]) == 1
    assert "[book]" in capsys.readouterr().err


def test_two_builds_take_turns_over_every_kind_of_page(book):
    write_lesson(book / "more" / "two.ipynb", "print(6 * 8000)")
    (book / "three.rst").write_text("Three\n=====\n", encoding="utf-8")
    list_pages(book, "file: one.ipynb", "file: three", "glob: more/*")
    command = ["-m", "jaxguide", "build", book]
    with start_python(*command) as first, start_python(*command) as second:
        first.wait(), second.wait()
        said = first.output + second.output
    assert said.count("Waiting for another build") == said.count("0 to run") == 1
    for page, text in [("one", "42000"), ("more/two", "48000"), ("three", "Three")]:
        assert text in (book / f"_build/html/{page}.html").read_text(encoding="utf-8")


@pytest.mark.alone
@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C would reach pytest too")
def test_ctrl_c_stops_at_once_and_leaves_no_kernel(book):
    write_lesson(book / "one.ipynb", "import time; open('began', 'w'); time.sleep(60)")
    # A job in the background inherits a shell's deafness to Ctrl-C.
    code = """import signal, sys, jaxguide.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(jaxguide.cli.main())"""
    with start_python("-c", code, "build", book) as build:
        wait_until((book / "began").exists, build)
        kernels = psutil.Process(build.process.pid).children(recursive=True)
        build.process.send_signal(signal.SIGINT)
        assert build.wait(timeout=2, check=False) == 130
        assert "interrupted" in build.output and "Traceback" not in build.output
    assert kernels and not any(kernel.is_running() for kernel in kernels)


@pytest.mark.parametrize(
    "file, content, words",
    [
        (
            "_config.yml",
            b"author: me\ntitle: a: b",
            "_config.yml is not valid YAML, at line 2",
        ),
        ("_config.yml", b"- a", "_config.yml should hold settings"),
        ("_config.yml", b"title: caf\xe9", "_config.yml is not UTF-8"),
        ("_toc.yml", b"root: caf\xe9", "_toc.yml is not UTF-8"),
        ("_toc.yml", b"root: [1]", "_toc.yml cannot be read"),
        ("_toc.yml", b"root: gone", "_toc.yml lists gone"),
        ("index.md", b"# Front\ncaf\xe9", "index.md is not UTF-8, at line 2"),
        (
            "index.md",
            b"<!-- generated: foo -->",
            "index.md asks for <!-- generated: foo",
        ),
    ],
)
def test_a_bad_file_gets_a_sentence_that_names_it(book, capsys, file, content, words):
    (book / file).write_bytes(content)
    assert cli.main(["build", str(book)]) == 1
    assert words in capsys.readouterr().err
