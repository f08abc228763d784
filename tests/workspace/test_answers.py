"""After any update, Run All checks the reader's answer."""

import copy as copying
import itertools
import random

import pytest

from jaxguide.course.cells import source
from jaxguide.workspace.merge_cells import Merge

serial = itertools.count()


def exercise(cell, n):
    code = f'answer{n} = "blank"\ncheck("lesson.task{n}", answer{n})'
    solution = (
        f'# Solution\nright{n} = "right"\nassert check("lesson.task{n}", right{n})'
    )
    return [
        cell(f"m-task{n}", f"### Task {n}"),
        cell(f"exercise{n}", code, "exercise"),
        cell(f"m-hint{n}", f"Hint {n}"),
        cell(f"solution{n}", solution, "solution"),
    ]


def answer(rng, cells, n, cell):
    """Answer exercise n in one of the ways that people do."""
    at = [c["id"] for c in cells].index(f"exercise{n}")
    blank, mine = cells[at], f'answer{n} = "mine{n}"  # reader'
    call = f'check("lesson.task{n}", answer{n})'

    def own(code):
        return cell(f"own{next(serial)}", code)

    def edited(code):
        return blank | {"source": code}

    helper = own(f'def helper{n}(): return "mine{n}"  # reader')
    using = f"answer{n} = helper{n}()  # reader\n{call}"
    task, hint, solution = cells[at - 1], cells[at + 1], cells[at + 2]
    cells[at - 1 : at + 3] = rng.choice(
        [
            [task, edited(f"{mine}\n{call}"), hint, solution],
            [task, edited(mine), own(call), hint, solution],
            [task, own(mine), edited(call), hint, solution],
            [task, blank, own(mine), own(call), hint, solution],
            [task, own(f"{mine}\n{call}"), hint, solution],
            [task, hint, helper, edited(using), solution],
            [task, hint, solution, helper, edited(using)],
            [task, edited(mine), hint, solution, own(call)],
            [own(mine), task, edited(call), hint, solution],
        ]
    )


def revise(rng, cells, cell):
    """Reword, add, remove and move cells. An exercise may get a new id."""
    cells = copying.deepcopy(cells)
    for _ in range(rng.randrange(1, 8)):
        n, chosen = next(serial), rng.choice(cells)
        action = rng.choice(["edit"] * 4 + ["add", "add", "remove", "move", "new id"])
        if action == "edit":
            chosen["source"] = f"{source(chosen)}\n# course {n}"
        elif action == "add":
            cells.insert(rng.randrange(len(cells) + 1), cell(f"c{n}", f"v{n} = {n}"))
        elif action == "new id":
            chosen["id"] += f"-{n}"
        elif action == "move" or not chosen["metadata"]:
            cells.remove(chosen)
            if action == "move":
                cells.insert(rng.randrange(len(cells) + 1), chosen)
    return cells


def run_all(cells):
    """The last value that each exercise's own check was given, and the names left."""
    seen = {}

    def check(name, value):
        seen.update({} if value == "right" else {name: value})
        return True

    names = {"check": check}
    for code in (source(cell) for cell in cells if cell["cell_type"] == "code"):
        exec(code, names)
    return seen, names


def between(cells, n):
    """The code from the start of the answer to exercise n, down to its check."""
    code = [source(cell) for cell in cells if cell["cell_type"] == "code"]
    start = next(i for i, text in enumerate(code) if f'"mine{n}"' in text)
    checks = (i for i in range(start, len(code)) if f", answer{n})" in code[i])
    return code[start : next(checks) + 1]


@pytest.mark.parametrize("seed", range(6))
def test_run_all_checks_the_readers_answer(seed, folder_at):
    rng, cell = random.Random(seed), folder_at.cell
    for _ in range(50):
        old = [cell("setup", "x = 1"), *exercise(cell, 1), *exercise(cell, 2)]
        mine = copying.deepcopy(old)
        for n in (1, 2):
            answer(rng, mine, n, cell)
        stretches = [between(mine, n) for n in (1, 2)]
        for _ in range(3):
            if rng.random() < 0.4:  # as nbstripout does
                mine = [c | {"id": str(i)} for i, c in enumerate(mine)]
            new = revise(rng, old, cell)
            mine, old = Merge(old, mine, new).run()[0], new
            seen, names = run_all(mine)
            assert seen == {"lesson.task1": "mine1", "lesson.task2": "mine2"}
            assert (names["answer1"], names["answer2"]) == ("mine1", "mine2")
            assert [between(mine, n) for n in (1, 2)] == stretches
