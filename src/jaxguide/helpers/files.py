"""Writing a file whole or not at all, and small JSON records that carry a version."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from jaxguide.helpers.sentences import Sentence


def write(path: Path, content: bytes, like: Path | None = None) -> None:
    """Leave the old file or the whole new one, wherever the process is stopped.

    It gets the permissions of `like`, or keeps its own, before it holds anything.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, like = path.with_name(f".{os.urandom(6).hex()}.partial"), like or path
    try:
        with partial.open("wb") as file:
            if like.exists():
                shutil.copymode(like, partial)
            file.write(content)
            if like.exists():  # then a power cut has something to destroy
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_record(path: Path, version: int = 1, **fields: Any) -> None:
    write(path, json.dumps({"version": version, **fields}).encode() + b"\n")


def read_record(path: Path, newest: int = 1) -> dict[str, Any]:
    """Empty if there is no such file. Raises ValueError if it is damaged."""
    if not path.exists():
        return {}
    record = json.loads(path.read_bytes())
    if not isinstance(record, dict) or not isinstance(record.get("version"), int):
        raise ValueError("it has no version")
    if record["version"] > newest:
        raise Sentence(f"{path} was written by a newer jaxguide. Upgrade this one.")
    return record
