"""A reader's session in real JupyterLab."""

import json
import os
import re
import secrets
import socket
import time
import zipfile
from pathlib import Path

import pytest
from notebook_factory import write_lesson

from jaxguide import cli, run_python, start_python

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
LESSON = "notebooks/02_basics_xla/02_jit_and_xla.ipynb"
EXERCISE = 'check("compiling.top_mean", fast_top_mean)'
ANSWER = f'fast_top_mean = jax.jit(top_mean, static_argnames="k")\n{EXERCISE}'
# run.py, with its copy elsewhere and this environment taken as set up.
RUN_LAB = """import sys
from pathlib import Path
sys.path.insert(0, sys.argv[1])
import run
run.COPY = Path(sys.argv[2])
run.set_up, run.venv_python = lambda *_: None, lambda _: Path(sys.executable)
sys.exit(run.run(["lab", *sys.argv[3:]]))"""
BREAKPOINT = """import jax

@jax.jit
def double(x):
    y = 2 * x
    jax.debug.breakpoint()
    return y + 1

print("result", double(20.5))"""


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return tmp_path_factory.mktemp("lab") / "내 강의"


@pytest.fixture(scope="module")
def lab(copy, tmp_path_factory):
    """Yields a function from a notebook's name to its address. With none, the start."""
    token = secrets.token_hex()
    write_lesson(copy / "breakpoint.ipynb", BREAKPOINT)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]  # servers started together race for the default
    options = [
        "--no-browser",
        "--expose-app-in-browser",
        "--ServerApp.ip=127.0.0.1",
        f"--ServerApp.port={port}",
        "--LabApp.news_url=",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.append("--allow-root")
    home = str(tmp_path_factory.mktemp("jupyter"))
    env = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"], home)
    env["JUPYTER_TOKEN"] = token
    with start_python("-c", RUN_LAB, ROOT, copy, *options, env=env) as server:
        deadline = time.monotonic() + 120
        while not (found := re.search(r"http://127.0.0.1:\d+", server.output)):
            assert server.process.poll() is None, server.output
            assert time.monotonic() < deadline, server.output
            time.sleep(0.2)
        yield (
            lambda name="": (
                f"{found[0]}/{name and 'lab/tree/' + name}?token={token}&reset"
            )
        )


def open_notebook(page, address):
    page.goto(address)
    wait_for_notebook(page)


def wait_for_notebook(page, name=""):
    page.wait_for_function(
        """name => {
            const panel = window.jupyterapp?.shell.currentWidget;
            return panel?.sessionContext?.session?.kernel?.status === 'idle'
                && panel.context.path.endsWith(name);
        }""",
        arg=name,
    )


def command(page, name):
    """Run one of JupyterLab's commands to its end, which may be a cell's error."""
    page.evaluate(
        """name => {
            window.finished = false;
            jupyterapp.commands.execute(name).finally(() => window.finished = true);
        }""",
        name,
    )
    page.wait_for_function("window.finished")


def solved(copy):
    printed = run_python(
        "-m", "jaxguide", "progress", copy, "--json", show=False
    ).stdout
    return [e["name"] for e in json.loads(printed)["exercises"] if e["solved"]]


def go_to_cell(page, containing):
    page.evaluate(
        """async text => {
            const notebook = jupyterapp.shell.currentWidget.content;
            notebook.activeCellIndex = notebook.widgets.findIndex(
                cell => cell.model.sharedModel.getSource().includes(text));
            await notebook.scrollToItem(notebook.activeCellIndex);
        }""",
        containing,
    )
    return page.locator(".jp-Notebook:visible .jp-Cell.jp-mod-active")


def run_cell(page, containing, new_source=None):
    """Go to a cell, optionally retype it, and press Ctrl+Enter."""
    cell = go_to_cell(page, containing)
    cell.locator(".cm-content").click()
    if new_source:
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(new_source)
    page.keyboard.press("ControlOrMeta+Enter")
    return cell.locator(".jp-OutputArea")


def test_from_the_start_page_to_a_solved_exercise_and_back(page, lab, copy):
    open_notebook(page, lab())
    page.get_by_text("Begin with").wait_for()
    page.locator(f'a[href*="{LESSON}"]').click()
    wait_for_notebook(page, LESSON)
    command(page, "notebook:run-all-cells")
    folded = go_to_cell(page, 'assert check("compiling.top_mean"')
    folded.locator(".jp-InputPlaceholder", has_text="# Solution").wait_for()
    assert "static_argnames" not in folded.inner_text()
    command(page, "docmanager:save")
    assert (copy / LESSON).read_bytes().count(b'"Correct.') == 3
    assert solved(copy) == []

    run_cell(page, EXERCISE).get_by_text("Not yet").wait_for()
    run_cell(page, EXERCISE, ANSWER).get_by_text("Correct.").wait_for()
    wait_for_notebook(page)
    assert solved(copy) == ["compiling.top_mean"]  # with the notebook not yet saved

    go_to_cell(page, "## Read more").locator('a[href*="03_timing"]').last.click()
    wait_for_notebook(page, "03_timing_jax_against_numpy.ipynb")
    page.locator("#jp-main-dock-panel .lm-TabBar-tab", has_text="start_here").click()
    page.locator(".jp-Notebook:visible .jp-InputPlaceholder").click()
    page.keyboard.press("Shift+Enter")
    page.get_by_text(re.compile(r"You left off in 2\.2")).wait_for()
    page.get_by_text(re.compile(r"You have solved 1 of")).wait_for()


def test_a_released_lesson_that_is_open_during_an_update(page, lab, copy):
    """The reader picks the worse button, Overwrite, and still loses nothing."""
    old = copy / "released"
    with zipfile.ZipFile(ROOT / "tests/released/course.zip") as archive:
        archive.extractall(old)
    open_notebook(page, lab(f"released/{LESSON}"))
    assert cli.main(["update", str(old)]) == 0
    todays = json.loads((old / LESSON).read_bytes())["cells"]

    command(page, "notebook:run-all-cells")
    assert solved(old) == []
    run_cell(page, EXERCISE, ANSWER).get_by_text("Correct.").wait_for()
    run_cell(page, "import jax", "print(my_old_name)").get_by_text(
        "NameError"
    ).first.wait_for()
    page.keyboard.press("ControlOrMeta+s")
    with page.expect_response(
        lambda r: r.request.method == "PUT" and "02_jit" in r.url
    ):
        page.get_by_role("button", name="Overwrite").click()

    assert cli.main(["update", str(old)]) == 0
    cells = json.loads((old / LESSON).read_bytes())["cells"]
    texts = [["".join(cell["source"]) for cell in both] for both in (cells, todays)]
    assert {ANSWER, "print(my_old_name)"} <= set(texts[0])
    assert len(set(texts[1]) - set(texts[0])) == 1  # the exercise's starting point
    assert solved(old) == ["compiling.top_mean"]

    page.evaluate(
        "async () => { await jupyterapp.shell.currentWidget.context.revert() }"
    )
    command(page, "notebook:run-all-cells")  # goes on past the reader's failing cell
    new_exercise = go_to_cell(page, 'check("compiling.retraces", traces)')
    new_exercise.get_by_text("Not yet").wait_for()


def test_a_live_breakpoint(page, lab):
    open_notebook(page, lab("breakpoint.ipynb"))
    output = run_cell(page, "breakpoint")
    for command, reply in [("p y", r"Array\(41\."), ("c", r"result 42\.0")]:
        prompt = output.locator("input.jp-Stdin-input:focus")
        prompt.fill(command)
        prompt.press("Enter")
        output.get_by_text(re.compile(reply)).wait_for()
