"""Whatever the reader and the course did, no line of the reader's is lost."""

import copy as copying
import itertools
import random
import shutil
from pathlib import Path

import nbformat
import pytest

from jaxguide.course import read_course
from jaxguide.course.cells import source
from jaxguide.workspace.merge_cells import Merge
from jaxguide.workspace.merge_files import merge
from jaxguide.workspace.update import update

serial = itertools.count()


def notebook(cells):
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}


def lines_of(cells):
    return {line for cell in cells for line in source(cell).splitlines()}


def change(rng, cells, who, make_cell, times):
    """Edit, add, delete and move cells. A reader's editor may also upset the ids."""
    cells = copying.deepcopy(cells)
    actions = ["append", "replace", "add", "add", "delete", "move"]
    actions += ["twin", "lose id", "renew id", "run"] * (who == "reader")
    for action in rng.choices(actions, k=times):
        number = next(serial)
        line = f"{who}_{number} = course_{number - rng.randrange(1, 12)}"
        place = rng.randrange(len(cells) + 1)
        if action == "add" or len(cells) < 2:
            key, *tags = rng.choice([["m"], ["c"], ["c", "exercise"]])
            cells.insert(place, make_cell(f"{key}{number}", line, *tags))
            continue
        cell = cells[index := rng.randrange(len(cells))]
        if action in ("append", "replace"):
            cell["source"] = f"{source(cell)}\n" * (action == "append") + line
        elif action == "delete":
            del cells[index]
        elif action == "move":
            cells.insert(place, cells.pop(index))
        elif action == "twin":
            cells.insert(place, copying.deepcopy(cell))
        elif action == "lose id":
            cell.pop("id", None)
        elif action == "renew id":
            cell["id"] = f"renewed{number}"
        elif "outputs" in cell:
            cell["outputs"] = [
                {"output_type": "stream", "name": "stdout", "text": line}
            ]
    return cells


@pytest.mark.parametrize("seed", range(4))
def test_cells_through_three_editions(seed, folder_at):
    rng, cell = random.Random(seed), folder_at.cell
    for _ in range(40):
        mine = old = change(rng, [], "course", cell, 14)
        for _ in range(3):
            mine = change(rng, mine, "reader", cell, rng.randrange(7))
            new = change(rng, old, "course", cell, rng.randrange(1, 7))
            cells, remarks = Merge(old, mine, new).run()

            kept = iter((source(c), c.get("outputs")) for c in cells)
            typed = [
                (source(c), c.get("outputs")) for c in mine if "reader_" in source(c)
            ]
            assert all(one in kept for one in typed)  # all of them, and in order
            assert lines_of(new) - lines_of(old) <= lines_of(cells)
            ids = [c["id"] for c in cells]
            assert len(set(ids)) == len(ids)
            notes = [sum("jaxguide" in source(c) for c in x) for x in (cells, mine)]
            assert notes[0] - notes[1] == len(remarks)
            again, remarks = Merge(new, cells, new).run()
            assert [*map(source, again)] == [*map(source, cells)] and not remarks
            assert Merge(old, old, new).run() == (new, [])
            mine, old = cells, new
        nbformat.validate(nbformat.from_dict(notebook(cells)))


def test_lines():
    rng, merges = random.Random(0), 0

    def edited(lines, who):
        lines = list(lines)
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(lines) + 1)
            new = [f"{who} {next(serial)}", ""][: rng.randrange(3)]
            lines[at : at + rng.randrange(2)] = new
        return lines

    def text(lines):
        return "".join(line + "\n" for line in lines).encode()

    for _ in range(500):
        old = [rng.choice(["", "same", f"old {n}"]) for n in range(12)]
        mine, theirs = edited(old, "reader"), edited(old, "course")
        merged, _ = merge("a.py", text(old), text(mine), text(theirs))
        if old in (mine, theirs):
            assert merged == text(theirs if mine == old else mine)
        elif merged is not None:
            merges += 1
            result = merged.decode().splitlines()
            for side, who in [(mine, "reader"), (theirs, "course")]:
                assert [x for x in result if who in x] == [x for x in side if who in x]
    assert merges > 50


@pytest.mark.parametrize("seed", range(2))
def test_stopping_at_any_write_changes_nothing_in_the_end(
    seed, course, copy, folder_at, tmp_path, monkeypatch
):
    """Even if the course has moved on again by the time that the update is repeated."""
    rng = random.Random(seed)
    lessons = sorted(name for name in course.files() if name.endswith(".ipynb"))

    def work(folder, who):
        for name in lessons[:2]:
            folder.save(change(rng, folder.cells(name), who, folder.cell, 4), name)
        folder.write("index.md", f"{who} {next(serial)}\n")

    work(copy, "reader")
    work(course, "course")
    course.add_lesson("notebooks/02_second/02_new.ipynb", course.cells())
    second = read_course()
    course.edit("example", "print('third')", name=lessons[2])
    course.edit("m-title", "# Third", name=lessons[2])
    course.write("notebooks/02_second/02_new.ipynb", course.read(lessons[2]))
    third = read_course()

    def attempt(stop_at):
        folder = folder_at(shutil.copytree(copy.path, tmp_path / f"stop {stop_at}"))
        writes, replace = itertools.count(), Path.replace

        def stopping(partial, path):
            if next(writes) == stop_at:
                raise KeyboardInterrupt
            return replace(partial, path)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", stopping)
            try:
                update(folder.path, second)
            except KeyboardInterrupt:
                stopped = True
            else:
                stopped = False
        for name in lessons:
            typed = {line for line in lines_of(copy.cells(name)) if "reader_" in line}
            assert typed <= lines_of(folder.cells(name))
        update(folder.path, third)
        return stopped, {
            k: v for k, v in folder.files(False).items() if "start" not in k
        }

    _, expected = attempt(None)
    for stop_at in itertools.count():
        stopped, files = attempt(stop_at)
        assert files == expected, stop_at
        if not stopped:
            break
    assert stop_at >= 8
