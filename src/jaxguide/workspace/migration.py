"""The copies of releases 0.1 and 0.2, which stored no text to merge against.

Release 0.2 kept hashes in origin.json. Release 0.1 kept nothing, so released.json has
its hashes. An edition is rebuilt from them: a cell or line with the right hash is in
the reader's file or in today's course, unless both have changed it.
"""

import json
from contextlib import suppress
from pathlib import Path

from jaxguide.course import Course, CourseFile
from jaxguide.course.cells import Cell, text
from jaxguide.course.notebooks import Damaged, as_bytes, as_text, digest, parse

_FIRST_RELEASE = Path(__file__).with_name("released.json")


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _cells(content: bytes) -> dict[str, Cell]:
    """By the hash that those releases gave a cell."""
    with suppress(Damaged, UnicodeError):
        cells = parse(content)["cells"]
        return {digest("\n".join(text(cell)).encode()): cell for cell in cells}
    return {}


def is_first_release(folder: Path) -> bool:
    """It has the book's settings, and most of that release's lessons by their text."""
    if b"jaxguide.book.extension" not in _read(folder / "_config.yml"):
        return False
    kept = [
        {part.split()[1] for part in edition["parts"]} & {*_cells(_read(folder / name))}
        for name, edition in json.loads(_read(_FIRST_RELEASE))["files"].items()
        if name.endswith(".ipynb")
    ]
    return sum(map(bool, kept)) > len(kept) / 2


def _rebuilt(name: str, edition: dict, mine: bytes, theirs: bytes) -> bytes:
    """`edition` has a `file` hash, and `parts`: "ID HASH TAG...", or lines' hashes."""
    if whole := [side for side in (mine, theirs) if digest(side) == edition["file"]]:
        return whole[0]
    if not name.endswith(".ipynb"):
        lines = as_text(mine).split("\n") + as_text(theirs).split("\n")
        known = {digest(as_bytes(line)): line for line in lines}
        return as_bytes("".join(known.get(x, x) + "\n" for x in edition["parts"]))
    found, cells = _cells(mine) | _cells(theirs), []
    for key, hashed, *tags in map(str.split, edition["parts"]):
        kind, source = text(found[hashed]) if hashed in found else ("raw", hashed)
        cells.append(
            dict(id=key, cell_type=kind, source=source, metadata={"tags": tags})
        )
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}).encode()


def migrate(copy: Path, old: dict, course: Course) -> tuple[dict, dict[str, bytes]]:
    """Today's record for a copy with an `old` one or none, and its editions' texts."""
    histories = dict(old.get("files", {}))
    editions = [(name, e) for name, h in histories.items() for e in h["editions"]]
    editions += [(n, h["editions"][-1]) for n, (_, h) in old.get("pending", {}).items()]
    if old or is_first_release(copy):
        editions[:0] = json.loads(_read(_FIRST_RELEASE))["files"].items()
    files, texts = dict[str, list[str]](), {}
    for name, edition in editions:
        todays = course.get(name, CourseFile(None)).published or b""
        content = _rebuilt(name, edition, _read(copy / name), todays)
        files.setdefault(name, []).append(digest(content))
        texts[digest(content)] = content
    carried = {name: h["carried"] for name, h in histories.items() if h["carried"]}
    return {"files": files, "carried": carried, "courses": []}, texts
