"""The library versions that the book is tested with.

tested.txt is the one place where they are written. Every way of installing the book
reads it, and .ci/upgrade.py rewrites it.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

TESTED = Path(__file__).with_name("tested.txt")
NEEDED = Path(__file__).with_name("needed.txt")
PYTHONS = ("3.11", "3.12", "3.13")
# A package that runs JAX on an accelerator, and the extra of jax that installs it.
PLUGINS = {
    "jax-cuda13-plugin": "cuda13",
    "jax-cuda12-plugin": "cuda12",
    "libtpu": "tpu",
}


def _read(path: Path, python: str | None) -> dict[str, Requirement]:
    """The lines that apply to a version of Python. By default, to this one."""
    markers = {}
    if python:
        minor = ".".join(python.split(".")[:2])
        markers = {"python_version": minor, "python_full_version": f"{minor}.0"}
    lines = path.read_text(encoding="utf-8").splitlines()
    listed = [Requirement(line) for line in lines if line and line[0] != "#"]
    return {
        canonicalize_name(line.name): line
        for line in listed
        if line.marker is None or line.marker.evaluate(markers)
    }


@cache
def tested(python: str | None = None) -> dict[str, str]:
    """Each package's tested version, by its name in lower case."""
    pins = _read(TESTED, python)
    return {name: next(iter(pin.specifier)).version for name, pin in pins.items()}


def needed() -> dict[str, Requirement]:
    """The libraries that the book uses directly, with their bounds."""
    return _read(NEEDED, None)


def pin(name: str, python: str | None = None) -> str:
    """A name such as "jax[cuda13]" with its tested version, if it has one."""
    version = tested(python).get(canonicalize_name(name.partition("[")[0]))
    return f"{name}=={version}" if version else name


def jax_with_plugin(installed: Iterable[str]) -> str:
    """Ask for this, so that an installed plugin changes version together with JAX."""
    extras = [PLUGINS[name] for name in installed if name in PLUGINS]
    return f"jax[{','.join(sorted(extras))}]" if extras else "jax"


def too_old(name: str, version: str) -> bool:
    """Whether a release is older than any that the lessons have run on."""
    wanted = needed().get(canonicalize_name(name))
    bounds = (
        [s.version for s in wanted.specifier if s.operator == ">="] if wanted else []
    )
    return any(_release(version) < Version(bound) for bound in bounds)


def too_new(name: str, version: str) -> bool:
    """Whether a release is newer than any that the lessons have run on."""
    newest = tested(PYTHONS[-1]).get(canonicalize_name(name))
    return newest is not None and _release(version) > _release(newest)


def _release(version: str) -> Version:
    """A nightly or local build counts as the release that it is named after."""
    return Version(Version(version).base_version)
