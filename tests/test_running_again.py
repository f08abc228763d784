"""After Run All, a learner runs cells again, in any order."""

import copy
import random
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from jaxguide.book.contents import table_of_contents
from jaxguide.book.lessons import code_cells, read_lesson
from jaxguide.book.tidy import first_warning

ROOT = Path(__file__).parents[1]


def lessons():
    for name in table_of_contents(ROOT):
        if name.startswith("notebooks/"):
            lesson = read_lesson(ROOT, name)
            marks = [pytest.mark.again] + [pytest.mark.torch] * lesson.needs.torch
            yield pytest.param(lesson, id=name.removeprefix("notebooks/"), marks=marks)


def failures_of(lesson, folder):
    """Run all, then the set-up cell, then every cell from the last to the first.

    Going backward, each cell meets what all the later ones left behind. Then come
    passes forward that skip most cells, in which a cell meets what an earlier one did.
    """
    cells = code_cells(lesson.notebook)
    order = [*cells, cells[0], *reversed(cells)]
    rng = random.Random(lesson.name)
    for _ in range(4):
        order += [cell for cell in cells if rng.random() < 0.3]
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [copy.deepcopy(cell) for cell in order]
    NotebookClient(notebook, timeout=300, allow_errors=True).execute(cwd=folder)
    failures = []
    for turn, (cell, ran) in enumerate(zip(order, notebook.cells, strict=True)):
        errors = [f"{o.ename}: {o.evalue[:200]}" for o in ran.outputs if "ename" in o]
        if problem := errors or first_warning(ran):
            number = lesson.notebook.cells.index(cell) + 1
            when = "first run" if turn < len(cells) else "run again"
            failures.append(f"cell {number}, {when}: {problem}")
    return failures


def files_in(folder):
    """Apart from those in a lesson's own folder."""
    files = (path for path in folder.rglob("*") if path.is_file())
    theirs = (p for p in files if not p.relative_to(folder).parts[0].endswith("_files"))
    return {path: path.read_bytes() for path in theirs}


@pytest.mark.parametrize("lesson", list(lessons()))
def test_any_cell_runs_again_and_leaves_the_readers_folder_alone(lesson, tmp_path):
    folder = Path(shutil.copytree((ROOT / lesson.name).parent, tmp_path / "chapter"))
    before = files_in(folder)
    assert "\n".join(failures_of(lesson, str(folder))) == ""
    assert files_in(folder) == before
