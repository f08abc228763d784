"""Carrying out a plan, so that it can be stopped at any write and run again."""

from itertools import count
from pathlib import Path

from jaxguide.course.notebooks import digest
from jaxguide.helpers.files import write
from jaxguide.workspace.folder import BACKUPS
from jaxguide.workspace.origin import Origin
from jaxguide.workspace.plan import Step


def _back_up(copy: Path, name: str, content: bytes) -> None:
    path = copy / BACKUPS / name
    write(path.with_stem(f"{path.stem}.{digest(content)}"), content, like=copy / name)


def _do(origin: Origin, step: Step) -> None:
    path = origin.copy / step.name
    for content in step.beside:
        names = (Path(f"{path}.new{n if n > 1 else ''}") for n in count(1))
        free = next(p for p in names if not p.exists() or p.read_bytes() == content)
        write(free, content)
        step.remarks.append(f"yours is kept; the course's is beside it as {free.name}")
    if step.after is not None and step.after != step.before:
        if step.before is not None:
            _back_up(origin.copy, step.name, step.before)
        if (path.read_bytes() if path.exists() else None) != step.before:
            raise OSError(0, "it was saved during the update")
        write(path, step.after)
    if step.file.published is not None:
        # A clash is raised once: later merges start from this edition.
        known = [] if step.beside else origin.files.get(step.name, [])
        new = digest(step.file.published)
        origin.files[step.name] = [*(old for old in known if old != new), new]
    if step.carried:
        origin.carried[step.name] = digest(step.file.work or b"")


def apply(origin: Origin, steps: list[Step]) -> list[Step]:
    """Return the steps as they turned out: one that failed has only its problem."""
    texts = filter(None, (step.file.published for step in steps))
    origin.unsaved |= {digest(text): text for text in texts}
    origin.save()  # a notebook must never name an edition that is not stored
    for i, step in enumerate(steps):
        try:
            _do(origin, step)
        except OSError as error:
            problem = f"{step.name} was left alone: {error.strerror or error}."
            steps[i] = Step(step.name, step.file, problem=problem)
    origin.save()
    return steps
