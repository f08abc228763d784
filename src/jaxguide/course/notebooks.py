"""The course's files as text, and notebooks as plain JSON: nbformat may be absent."""

import hashlib
import io
import json
from collections.abc import Iterable
from typing import Any

from jaxguide.course.cells import Cell, text

Notebook = dict[str, Any]
_EDITION = "jaxguide_edition"  # in the metadata of a notebook in a reader's copy


class Damaged(ValueError):
    """A file cannot be read. The message says why, to follow the file's name."""


def as_text(content: bytes) -> str:
    """Bytes that are not UTF-8 survive it, and `as_bytes` gives them back."""
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "surrogateescape").read()


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def digest(content: bytes) -> str:
    return hashlib.sha256(as_bytes(as_text(content))).hexdigest()[:12]


def _texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_cell(cell: Any) -> bool:
    match cell:
        case {"cell_type": str(), "metadata": dict(metadata), "source": text}:
            return (
                (isinstance(text, str) or _texts(text))
                and _texts(metadata.get("tags", []))
                and isinstance(cell.get("id", ""), str)
            )
    return False


def parse(content: bytes) -> Notebook:
    try:
        notebook = json.loads(content)
    except UnicodeDecodeError as error:
        raise Damaged("it is not UTF-8") from error
    except json.JSONDecodeError as error:
        if b"\n<<<<<<< " in content:
            raise Damaged("it holds git's conflict markers") from error
        raise Damaged(f"its JSON breaks at line {error.lineno}") from error
    match notebook:
        case {"nbformat": 4, "metadata": dict(), "cells": list(cells)}:
            for number, cell in enumerate(cells, 1):
                if not _is_cell(cell):
                    raise Damaged(f"its cell {number} is malformed")
            return notebook
    raise Damaged("it is not a notebook in format 4")


def serialize(notebook: Notebook) -> bytes:
    """As Jupyter writes it."""
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False)
    return text.encode("utf-8", "backslashreplace") + b"\n"


def was_run(notebook: Notebook) -> bool:
    return any(c.get("execution_count") or c.get("outputs") for c in notebook["cells"])


def give_ids(cells: list[Cell], reserved: Iterable[str] = ()) -> list[Cell]:
    """Give a new id to each cell that has none, or one that is taken."""
    taken = set(reserved)
    for cell in cells:
        if not cell.get("id") or cell["id"] in taken:
            others = taken | {other.get("id") for other in cells}
            stem = digest(ascii(text(cell)).encode())
            names = (f"{stem}-{n}" for n in range(len(others) + 1))
            cell["id"] = next(name for name in names if name not in others)
        taken.add(cell["id"])
    return cells


def stamped(name: str, content: bytes, edition: bytes | None = None) -> bytes:
    """A notebook that names what it was made from: itself by default, none if empty."""
    if not name.endswith(".ipynb"):
        return content
    notebook, edition = parse(content), content if edition is None else edition
    notebook["metadata"][_EDITION] = digest(edition)
    if not edition:
        del notebook["metadata"][_EDITION]
    return serialize(notebook)


def edition_of(name: str, content: bytes) -> str:
    """The hash that `stamped` put in a notebook, if it did."""
    metadata = parse(content)["metadata"] if name.endswith(".ipynb") else {}
    return str(metadata.get(_EDITION, ""))


def distance(name: str, *sides: bytes) -> int:
    """The number of cells, or of lines, that only one of two versions of a file has."""
    if name.endswith(".ipynb"):
        one, other = ({*map(text, parse(side)["cells"])} for side in sides)
        return len(one ^ other)
    ours, theirs = ({*as_text(side).split("\n")} for side in sides)
    return len(ours ^ theirs)
