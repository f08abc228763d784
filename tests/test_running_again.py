"""After Run All, a learner runs cells again, in any order."""

import copy
import random
import re
import shutil
from collections import Counter
from itertools import chain, combinations
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from jaxguide.book.contents import table_of_contents
from jaxguide.book.lessons import code_cells, read_lesson
from jaxguide.book.tidy import first_warning
from jaxguide.course.cells import defines, words

ROOT = Path(__file__).parents[1]


def lessons():
    for name in table_of_contents(ROOT):
        if name.startswith("notebooks/"):
            lesson = read_lesson(ROOT, name)
            marks = [pytest.mark.again] + [pytest.mark.torch] * lesson.needs.torch
            yield pytest.param(lesson, id=name.removeprefix("notebooks/"), marks=marks)


def rivals(cells):
    """Pairs of a cell that gives a name one of its meanings, and a later user of it."""
    imports = re.findall(
        r"(?m)^ *(?:import|from) .*", "\n".join(c.source for c in cells)
    )
    imported = set(re.findall(r"\w+", " ".join(imports)))
    given = [defines(cell) - imported for cell in cells]
    times = Counter(name for names in given for name in names)
    return [
        (cells[i], cells[j])
        for i, j in combinations(range(len(cells)), 2)
        if any(times[name] > 1 for name in given[i] & words(cells[j]) - given[j])
    ]


def failures_of(lesson, folder):
    """Run all, then the set-up cell, then every cell from the last to the first.

    Going backward, each cell meets what all the later ones left behind. Then, by a
    seeded choice, it meets what an earlier one did with the cells between skipped.
    """
    cells = code_cells(lesson.notebook)
    order = [*cells, cells[0], *reversed(cells)]
    rng = random.Random(lesson.name)
    for _ in range(3):
        order += [cell for cell in cells if rng.random() < 0.3]
    pairs = rivals(cells)
    order += chain(*rng.sample(pairs, min(len(pairs), 20)))
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [copy.deepcopy(cell) for cell in order]
    NotebookClient(notebook, timeout=300, allow_errors=True).execute(cwd=folder)
    failures = []
    for turn, (cell, ran) in enumerate(zip(order, notebook.cells, strict=True)):
        errors = [f"{o.ename}: {o.evalue[:200]}" for o in ran.outputs if "ename" in o]
        if problem := errors or first_warning(ran):
            number = lesson.notebook.cells.index(cell) + 1
            when = "first run" if turn < len(cells) else "run again"
            last = lesson.notebook.cells.index(order[turn - 1]) + 1
            failures.append(f"cell {number}, {when} after cell {last}: {problem}")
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
