"""What counts as solved, and `jaxguide progress`. The browser tests have Run All."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from jaxguide import check
from jaxguide.course.cells import is_solution
from jaxguide.workspace import attempts

ROOT = Path(__file__).parents[2]
RIGHT = [True, False, True, True, True, False]
CALL = f'check("compiling.retraces", {RIGHT})'


@pytest.fixture
def solved(run):
    def solved(folder):
        exercises = json.loads(run("progress", folder, "--json"))["exercises"]
        return [entry["name"] for entry in exercises if entry["solved"]]

    return solved


@pytest.fixture
def in_the_copy(copy, monkeypatch):
    monkeypatch.setattr(attempts, "_imported_in", copy / "notebooks/01_first")


def test_the_json_has_every_exercise_of_the_real_course(run, tmp_path):
    run("new", tmp_path)
    exercises = json.loads(run("progress", tmp_path, "--json"))["exercises"]
    assert {
        "name": "compiling.retraces",
        "lesson": "notebooks/02_basics_xla/02_jit_and_xla.ipynb",
        "solved": False,
    } in exercises
    names, solutions = [entry["name"] for entry in exercises], []
    for lesson in dict.fromkeys(entry["lesson"] for entry in exercises):
        for cell in json.loads((tmp_path / lesson).read_bytes())["cells"]:
            if "solution" in cell["metadata"].get("tags", []):
                source = "".join(cell["source"])
                solutions += re.findall(r'check\(\s*"([\w.]+)"', source)[-1:]
                assert is_solution(source, solutions[-1])
    released = json.loads((ROOT / "tests/released/interface.json").read_bytes())
    assert names == solutions and set(released["exercises"]) <= set(names)


def test_a_kernel_records_only_the_readers_own_pass(tmp_path, run, solved):
    """In a folder as the first release made it, from a lesson's scratch folder."""
    folder = tmp_path / "notebooks" / "02_basics_xla"
    shutil.unpack_archive(ROOT / "tests/released/course.zip", tmp_path)
    nothing = f"assert not os.path.exists({str(tmp_path / '.jaxguide/solved')!r})"
    cells = [
        "import os; os.chdir(os.sep)",
        "from jaxguide import check, scratch_folder; scratch_folder()",
        'check("compiling.retraces", [True] * 6)',
        f"# Solution\nassert {CALL}",
        nothing,
        f"%%time\n# Solution\n{CALL}",  # a reader's own heading
        'check("compiling.retraces", [True] * 6)',
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    specs = KernelSpecManager(kernel_dirs=[])
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=specs)
    NotebookClient(notebook, km=manager).execute(cwd=str(folder), cleanup_kc=True)
    assert solved(tmp_path) == ["compiling.retraces"]


def test_it_survives_an_update_and_a_move(course, copy, run, solved, in_the_copy):
    assert check("compiling.retraces", RIGHT)
    course.edit("exercise", 'check("compiling.retraces", None)')
    run("update", copy)
    moved = copy.path.rename(copy.path.with_name("moved"))
    assert solved(moved) == ["compiling.retraces"]
    printed = run("progress", moved)
    assert "1. First: 1 of 2" in printed and "Solved 1 of 3" in printed
    assert "[x] Do retraces (compiling.retraces)" in printed
    assert "Next: Do center (compiling.center)" in printed


def test_several_processes_at_once(copy, solved):
    names = ["compiling.retraces", "compiling.center", "compiling.top_mean"]
    script = (
        "import sys; from jaxguide.workspace.attempts import remember\n"
        "for _ in range(20): remember(sys.argv[1], True, '')"
    )
    children = [
        subprocess.Popen([sys.executable, "-c", script, name], cwd=copy.path)
        for name in names
    ]
    assert [child.wait() for child in children] == [0, 0, 0]
    assert solved(copy) == names


def test_a_folder_that_cannot_be_written_does_not_break_check(
    copy, in_the_copy, capsys
):
    copy.write(".jaxguide/solved", "a file in the folder's place stops even root")
    assert check("compiling.retraces", RIGHT)
    assert "Correct.\nYour progress could not be saved" in capsys.readouterr().out


def test_a_saved_pass_counts_and_a_saved_solution_does_not(copy, solved):
    copy.edit("solution", printed="Correct.\n")
    copy.edit("exercise", printed="Not yet. Correct.\n")
    assert solved(copy) == []
    copy.edit("exercise", printed="Correct.\n")
    assert solved(copy) == ["compiling.retraces"]


def test_next_follows_the_reader_and_an_update_does_not_move_them(course, copy, run):
    later = "notebooks/02_second/01_top_mean.ipynb"
    for when, name in enumerate([copy.lesson, later], 1):
        copy.edit("setup", printed="ran\n", name=name)
        os.utime(copy / name, (when, when))
    course.edit("example", "print(x + 1)")
    run("update", copy)
    assert "Next: Do top_mean" in run("progress", copy)
    copy.edit("exercise", printed="Correct.\n", name=later)
    assert "Next: Do retraces" in run("progress", copy)


def test_credit_from_a_saved_output_outlasts_the_output(copy, solved):
    stripped = copy.cells()
    copy.edit("exercise", printed="Correct.\n")
    assert solved(copy) == ["compiling.retraces"]
    copy.save(stripped)
    assert solved(copy) == ["compiling.retraces"]


def test_a_damaged_record_loses_nothing_and_a_newer_one_is_named(copy, run, solved):
    copy.write(".jaxguide/solved/compiling.center.json", "{")
    copy.write(".jaxguide/place.json", "{")
    assert solved(copy) == ["compiling.center"]
    copy.write(".jaxguide/place.json", '{"version": 2}')
    assert "newer jaxguide" in run("progress", copy, code=1)
