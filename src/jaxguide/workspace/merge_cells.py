"""Merging a reader's notebook with a new edition of the lesson, cell by cell.

The reader's cells keep their order, and no text that they typed is dropped or changed.
No code that arrives is put between an answer and its check.
"""

from collections import defaultdict
from copy import deepcopy
from difflib import SequenceMatcher

from jaxguide.course.cells import Cell, checks, defines, is_code, tags, text, words
from jaxguide.course.notebooks import give_ids
from jaxguide.workspace.matching import answers, identify, last_to_define

# The build skips such a cell, and JupyterLab's Run All goes on if it fails.
SET_ASIDE = ["skip-execution", "raises-exception"]


class Merge:
    """Gap i is just above the reader's cell i. What arrives goes into gaps."""

    def __init__(self, base: list[Cell], mine: list[Cell], theirs: list[Cell]) -> None:
        base, theirs = (give_ids(deepcopy(side)) for side in (base, theirs))
        self.old, self.new = ({c["id"]: c for c in side} for side in (base, theirs))
        self.mine = mine = deepcopy(mine)
        self.keys = identify(mine, base, theirs)
        known = {(cell["id"], text(cell)) for cell in base + theirs}
        self.typed = [(self.keys[i], text(c)) not in known for i, c in enumerate(mine)]
        own = [cell for i, cell in enumerate(mine) if self.keys[i] is None]
        give_ids(own, reserved={*self.old, *self.new})
        self.answers = list(answers(mine, self.keys, self.typed))
        self.answering = {i for a in self.answers for i in range(a.start, a.end + 1)}
        self.here = [[cell] for cell in mine]  # what stands in each cell's place
        self.gaps: dict[int, list[Cell]] = defaultdict(list)
        self.remarks: dict[int, str] = {}

        # A cell stays if it defines a name that the reader uses and the course dropped.
        self.needed, used = set[int](), set[str]()
        still_there = set().union(*map(defines, theirs))
        for i, cell in reversed(list(enumerate(mine))):
            if (defines(cell) - still_there) & used:
                self.needed.add(i)
            if self.typed[i] or i in self.needed:
                used = used - defines(cell) | words(cell)

    def is_free(self, i: int) -> bool:
        """Whether the course may replace, move or remove this cell."""
        in_an_answer = i in self.answering and is_code(self.mine[i])
        return not (self.typed[i] or i in self.needed or in_an_answer)

    def gap_for(self, cell: Cell, gap: int) -> int:
        """Out of any answer: above it if the exercise may need the cell, else below."""
        lesson = list(self.new.values())
        later = set().union(*map(checks, lesson[lesson.index(cell) :]))
        for start, end, exercises in reversed(self.answers):
            code = [i for i in range(start, end) if is_code(self.mine[i])]
            if exercises & later and all(self.typed[i] for i in code):
                gap = start if start < gap <= end else gap
        while ends := [a.end for a in self.answers if a.start < gap <= a.end]:
            gap = max(ends) + 1
        return gap

    def add(self, cell: Cell, gap: int) -> bool:
        """False if it is an exercise's starting point that would hide the answer."""
        for gap_above, end, exercises in self.answers:
            if exercises.intersection(checks(cell)):
                gap = gap_above
                used = set().union(*map(words, self.mine[gap : end + 1]))
                hidden = last_to_define(used & defines(cell), self.mine[:gap])
                if self.gap_for(cell, gap) != gap or any(self.typed[i] for i in hidden):
                    return False
                break
        self.gaps[self.gap_for(cell, gap)].append(cell)
        return True

    def keep(self, i: int, why: str) -> None:
        """Make a cell of the course the reader's own, under a note that says why."""
        cell = self.mine[i]
        cell.pop("id", None)
        if is_code(cell) and i not in self.answering and "exercise" not in tags(cell):
            marks = SET_ASIDE[1:] if i in self.needed else SET_ASIDE
            cell["metadata"]["tags"] = list(dict.fromkeys(tags(cell) + marks))
        why += "" if self.typed[i] else ", but your own code may depend on it"
        note = f"> **From `jaxguide update`:** {why}. The next cell is as you had it."
        above = {"cell_type": "markdown", "metadata": {}, "source": [note]}
        self.here[i], self.remarks[id(cell)] = [above, cell], why

    def revise(self, i: int, theirs: Cell) -> None:
        cell, old = self.mine[i], self.old.get(theirs["id"], theirs)
        if tags(old) != tags(theirs):  # the course's folding, and the reader's own tags
            own = [tag for tag in tags(cell) if tag not in tags(old) + tags(theirs)]
            cell["metadata"].pop("jupyter", None)
            cell["metadata"] |= theirs["metadata"] | {"tags": tags(theirs) + own}
        # With no old text to go by, only a changed exercise is taken for the reader's.
        trusted = old is not theirs or "exercise" in tags(theirs)
        if text(theirs) == text(cell) or (trusted and text(theirs) == text(old)):
            ran_in_clone = theirs.get("outputs") and not cell.get("outputs")
            same = text(theirs) == text(cell)
            cell.update(theirs if ran_in_clone and same else {"id": theirs["id"]})
        elif self.is_free(i):
            self.here[i] = [theirs | {"metadata": cell["metadata"]}]
        else:
            who = "you and the course both" if self.typed[i] else "the course"
            self.keep(i, f"{who} changed this cell")
            # The later of two code cells wins. That should be the reader's answer, but
            # elsewhere the course's code, which the rest of the lesson depends on.
            if not self.add(theirs, i + (is_code(cell) and not checks(theirs))):
                cell["id"] = theirs["id"]
                quoted = f" The course now has:\n\n```python\n{text(theirs)[1]}\n```"
                self.here[i][0]["source"].append(quoted)

    def run(self) -> tuple[list[Cell], list[str]]:
        """The merged cells, and a sentence for each one that the reader should see."""
        before = [key for key in self.old if key in self.new]
        runs = SequenceMatcher(None, before, [*self.new], False).get_matching_blocks()
        moved = set(before) - {key for a, _, n in runs for key in before[a : a + n]}
        place = {key: i for i, key in enumerate(self.keys) if key}
        for i in (i for key, i in place.items() if key not in self.new):
            self.here[i] = []
            if not self.is_free(i):
                self.keep(i, "the course removed this cell")
        gap = 0
        for key, cell in self.new.items():
            while gap < len(self.mine) and self.keys[gap] is None:
                gap += 1  # a cell of the reader's follows the one that it followed
            if key in place:
                self.revise(i := place[key], cell)
                solved = any(a.exercises & {*checks(cell)} for a in self.answers)
                movable = key in moved and self.is_free(i) and not solved
                if movable and self.gap_for(cell, gap) == gap:
                    self.gaps[gap], self.here[i] = self.gaps[gap] + self.here[i], []
                else:
                    gap = i + 1
            elif key not in self.old or text(cell) != text(self.old[key]):
                self.add(cell, gap)  # otherwise the reader deleted it
        rows = enumerate([*self.here, []])
        cells = give_ids([cell for i, here in rows for cell in self.gaps[i] + here])
        said = ((n, self.remarks.get(id(cell))) for n, cell in enumerate(cells, 1))
        return cells, [f"cell {number}: {why}" for number, why in said if why]
