"""Finding a reader's copy. docs/your-copy.md has the formats of its records."""

from pathlib import Path

from jaxguide.course import course_folder
from jaxguide.helpers.sentences import Sentence
from jaxguide.workspace.migration import is_first_release

IN_A_CLONE = "my-course"  # where `run.py lab` keeps the copy
ORIGIN, PLACE = ".jaxguide/origin.json", ".jaxguide/place.json"
EDITIONS, BACKUPS, SOLVED = ".jaxguide/editions", ".jaxguide/before", ".jaxguide/solved"


def is_clone(folder: Path) -> bool:
    return (folder / "src" / "jaxguide").is_dir() or folder == course_folder()


def _is_copy(folder: Path) -> bool:
    has_records = (folder / ORIGIN).is_file()
    return not is_clone(folder) and (has_records or is_first_release(folder))


def copy_around(folder: Path) -> Path | None:
    """The copy that `folder` is, or is inside."""
    return next(filter(_is_copy, [folder, *folder.parents]), None)


def choose_copy(named: Path | None, or_clone: bool = False) -> Path:
    """The copy that a command's optional DIR stands for."""
    here = (named or Path()).resolve()
    if not here.is_dir():
        raise Sentence(f"{named} is not a folder. Name your copy of the course.")
    clones = filter(
        is_clone, [here] if named else [here, *here.parents, course_folder()]
    )
    copies = filter(_is_copy, (clone / IN_A_CLONE for clone in clones))
    if found := copy_around(here) or next(copies, None):
        return found
    if or_clone and is_clone(here):
        return here
    what = "the source, not a copy," if is_clone(here) else "not a copy"
    raise Sentence(
        f"{here} is {what} of JAX Field Guide. Name your copy, or make one with "
        "`python run.py lab` in a clone, or with `jaxguide new DIR`."
    )
