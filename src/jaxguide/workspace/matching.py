"""Which of a reader's cells are the course's, and which make up an answer."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from jaxguide.course.cells import Cell, checks, defines, similar, source, tags, text

Keys = list[str | None]  # the course's id for each cell, or None for the reader's own


class Answer(NamedTuple):
    start: int  # the cell where it begins
    end: int  # the cell that checks it
    exercises: set[str]


def identify(mine: list[Cell], base: list[Cell], theirs: list[Cell]) -> Keys:
    """Some editors drop ids, renew or repeat them, so the surest signs go first."""
    rules: list[Callable[[Cell, Cell], object]] = [
        lambda a, b: a.get("id") == b["id"] and text(a) == text(b),
        lambda a, b: text(a) == text(b),
        lambda a, b: "exercise" in tags(b) and {*checks(a)} & {*checks(b)},
        lambda a, b: a.get("id") == b["id"],
        lambda a, b: (not base or b in base) and similar(a, b),
    ]
    keys: Keys = [None] * len(mine)
    for fits in rules:
        for i, cell in enumerate(mine):
            free = (other for other in base + theirs if other["id"] not in keys)
            keys[i] = keys[i] or next((x["id"] for x in free if fits(cell, x)), None)
    return keys


def last_to_define(names: set[str], cells: list[Cell]) -> set[int]:
    latest = {name: i for i, cell in enumerate(cells) for name in defines(cell) & names}
    return set(latest.values())


def answers(mine: list[Cell], keys: Keys, typed: list[bool]) -> Iterator[Answer]:
    for end in (i for i, cell in enumerate(mine) if checks(cell)):
        call = source(mine[end]).rpartition("check(")[2]
        handed_in = set(re.findall(r"(?<![.\w])\w+\b(?!\.)", call))
        parts = last_to_define(handed_in, mine[: end + 1]) | {end}
        if starts := [i for i in parts if typed[i]]:
            start = min(starts)
            while start and keys[start - 1] is None:  # the reader's own helpers
                start -= 1
            yield Answer(start, end, set(checks(mine[end])))
