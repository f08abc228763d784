"""What an update would do to each file. Nothing here writes."""

from contextlib import suppress
from dataclasses import dataclass, field

from jaxguide.course import Course, CourseFile
from jaxguide.course.notebooks import Damaged, digest, parse, stamped
from jaxguide.workspace.merge_files import merge, share
from jaxguide.workspace.origin import Origin


@dataclass
class Step:
    """One file's part in an update."""

    name: str
    file: CourseFile
    before: bytes | None = None  # None if the copy lacks the file
    after: bytes | None = None
    beside: list[bytes] = field(default_factory=list)  # versions that would not merge
    remarks: list[str] = field(default_factory=list)
    problem: str = ""  # why something was left alone
    restored: bool = False
    carried: bool = False

    @property
    def changes(self) -> bool:
        return self.after != self.before or bool(self.beside)

    def merge(self, base: bytes | None, mine: bytes, theirs: bytes) -> bytes:
        merged, remarks = merge(self.name, base, mine, theirs)
        self.remarks += remarks
        self.beside += [theirs] * (merged is None)
        return mine if merged is None else merged


def _other_name(name: str, lesson: bytes, origin: Origin, course: Course) -> str | None:
    """A notebook in the copy that has most of this lesson's cells: a rename."""
    for path in origin.copy.glob("notebooks/*/*.ipynb") if ".ipynb" in name else ():
        other = path.relative_to(origin.copy).as_posix()
        with suppress(Damaged, OSError):
            cells = other not in course and parse(path.read_bytes())["cells"]
            if cells and share(parse(lesson)["cells"], cells) > 0.5:
                return other
    return None


def _take_course(step: Step, theirs: bytes, origin: Origin, course: Course) -> bytes:
    name, mine = step.name, step.before
    if mine is None and (other := _other_name(name, theirs, origin, course)):
        if step.restored or other not in origin.files:
            step.remarks.append(f"it is a fresh copy; your work is in {other}")
        else:
            step.remarks.append(f"it was {other}; your work is now in both")
            name, mine = other, (origin.copy / other).read_bytes()
    if mine is None:
        return stamped(name, theirs, theirs)
    base = origin.base(name, mine, theirs)
    if base and digest(base) == digest(theirs):
        return mine
    merged = step.merge(base, mine, theirs)
    return merged if step.beside else stamped(name, merged, theirs)


def _take_work(step: Step, work: bytes) -> bytes:
    """Bring in what the reader saved in the clone, which may be an older edition."""
    published, began_as = step.file.published, step.file.work_began_as
    if published and began_as:
        work = step.merge(began_as, work, published)
    if not step.after or (published and step.after == stamped(step.name, published)):
        return stamped(step.name, work, published or b"")
    return step.merge(published, step.after, work)


def _plan_file(name: str, origin: Origin, course: Course) -> Step:
    step, path = Step(name, file := course[name]), origin.copy / name
    try:
        if path.is_symlink():
            raise Damaged("it is a link, and an update does not write through links")
        step.before = step.after = path.read_bytes() if path.exists() else None
        step.restored = step.before is None and name in origin.files
        if file.published is not None:
            step.after = _take_course(step, file.published, origin, course)
    except (Damaged, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        return Step(name, CourseFile(None), problem=f"{name} was left alone: {why}.")
    if file.work and (not step.before or digest(file.work) != origin.carried.get(name)):
        try:
            step.after, step.carried = _take_work(step, file.work), True
        except Damaged as why:
            step.problem = f"The clone's {name} could not be carried over: {why}."
    return step


def plan(origin: Origin, course: Course) -> list[Step]:
    """A step for each file. The list of pages is last, once the pages are there."""
    origin.move_to(course)
    names = sorted(course, key=lambda name: name == "_toc.yml")
    return [_plan_file(name, origin, course) for name in names]
