"""What a notebook declares about itself, under "jaxguide" in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jaxguide.book import BookError
from jaxguide.course import course_folder

VERSION = 1


@dataclass(frozen=True)
class Needs:
    """docs/writing-a-lesson.md describes the fields."""

    uses: tuple[str, ...] | None  # parts of the package; None if nothing is declared
    alone: bool = False
    torch: bool = False


# A reader's own notebook may use anything, and may be timing something.
UNDECLARED = Needs(uses=None, alone=True)


def read_needs(name: str, metadata: Mapping[str, Any]) -> Needs:
    """A copy of a lesson from before these declarations borrows the course's."""
    original = course_folder() / f"{name}.ipynb"
    if "jaxguide" not in metadata and original.is_file():
        metadata = json.loads(original.read_bytes())["metadata"]
    match metadata.get("jaxguide"):
        case None:
            return UNDECLARED
        case {"version": int(version), "uses": [*uses], **flags} if version <= VERSION:
            flags.pop("cpu", None)  # stored by release 0.2.0, and no longer read
            if flags.keys() <= {"alone", "torch"}:
                chosen = {str(name): bool(value) for name, value in flags.items()}
                return Needs(tuple(map(str, uses)), **chosen)
    raise BookError(
        f'{name}.ipynb has a "jaxguide" entry in its metadata that this version cannot '
        'read. Upgrade jaxguide, or give it the form {"version": 1, "uses": [], '
        '"alone": false, "torch": false}.'
    )
