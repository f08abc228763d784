"""The installed package as a wheel, course included, for the site to carry.

It is packed from the installed files, because a reader's copy has no source to build.
"""

import base64
import hashlib
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from jaxguide.book.inputs import PACKAGE
from jaxguide.course import IN_THE_WHEEL, read_course

_INSTALLED = distribution("jax-field-guide")
VERSION = _INSTALLED.version
_STEM = f"jax_field_guide-{VERSION}"
WHEEL = f"{_STEM}-py3-none-any.whl"


def _contents() -> dict[str, bytes]:
    files = {}
    for path in sorted(PACKAGE.rglob("*")):
        name = path.relative_to(PACKAGE.parent)
        left_out = "__pycache__" in name.parts or name.is_relative_to(IN_THE_WHEEL)
        if path.is_file() and not left_out:
            files[name.as_posix()] = path.read_bytes()
    for page, file in read_course().items():
        if file.published is not None:  # never a reader's answers
            files[f"{IN_THE_WHEEL}/{page}"] = file.published
    for about in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        text = _INSTALLED.read_text(about) or ""
        files[f"{_STEM}.dist-info/{about}"] = text.encode()
    return files


def write_wheel(folder: Path) -> Path:
    files, record = _contents(), f"{_STEM}.dist-info/RECORD"
    lines = []
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        lines.append(f'"{name}",sha256={digest.decode()},{len(content)}\n')
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    with zipfile.ZipFile(folder / WHEEL, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return folder / WHEEL
