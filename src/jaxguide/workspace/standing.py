"""Where a reader stands: what is solved, where they left off, and what comes next."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path

from jaxguide.course import Course
from jaxguide.course.cells import Cell, checks
from jaxguide.course.notebooks import Damaged, parse, was_run
from jaxguide.course.outline import Page, outline
from jaxguide.helpers.files import read_record, write_record
from jaxguide.workspace.folder import PLACE, SOLVED, is_clone


def _saved_as_correct(cell: Cell) -> list[str]:
    with suppress(TypeError, AttributeError):  # outputs are not validated
        printed = "".join("".join(o.get("text", "")) for o in cell.get("outputs", []))
        if "Correct." in printed.splitlines() and len(checks(cell)) == 1:
            return checks(cell)
    return []


class Standing:
    def __init__(self, copy: Path, course: Course) -> None:
        self.pages, place, saved = outline(course), {}, set()
        self.solved = {path.stem for path in copy.glob(f"{SOLVED}/*.json")}
        with suppress(ValueError, OSError):
            place = read_record(copy / PLACE)
        visits = []  # when the reader last saved or checked something, and where
        for page in self.pages:
            with suppress(Damaged, OSError):
                notebook = parse((copy / page.file).read_bytes())
                saved |= {n for c in notebook["cells"] for n in _saved_as_correct(c)}
                if was_run(notebook):
                    visits.append(((copy / page.file).stat().st_mtime_ns, 0, page))
            if place.get("exercise", place.get("lesson")) in [
                page.name,
                *page.exercises,
            ]:
                visits.append(((copy / PLACE).stat().st_mtime_ns, 1, page))
        self.left_off = max(visits, key=lambda visit: visit[:2])[2] if visits else None
        for name in () if is_clone(copy) else saved - self.solved:
            with suppress(OSError):  # so that the credit outlasts the output
                write_record(copy / SOLVED / f"{name}.json", solved=True)
        self.solved |= saved

    def chapters(self) -> list[tuple[str, list[Page]]]:
        return [(c, list(p)) for c, p in groupby(self.pages, lambda x: x.chapter)]

    def count(self, pages: list[Page]) -> str:
        """How many of these pages' exercises are solved, as in "2 of 5"."""
        names = [name for page in pages for name in page.exercises]
        return f"{len(self.solved.intersection(names))} of {len(names)}"

    def next_exercise(self) -> tuple[Page, str] | None:
        """Onward from where the reader is. What they skipped comes round last."""
        start = self.pages.index(self.left_off) if self.left_off else 0
        pages = self.pages[start:] + self.pages[:start]
        todo = ((p, n) for p in pages for n in p.exercises if n not in self.solved)
        return next(todo, None)
