"""Keep a lesson's outputs for as long as nothing that made them has changed."""

import hashlib
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from jaxguide.book import SHARING_GPU, BookError, inputs
from jaxguide.book.inputs import PACKAGE
from jaxguide.book.kernel import REPORT
from jaxguide.book.lessons import Lesson
from jaxguide.cards.installing import installed_packages
from jaxguide.helpers.files import write
from jaxguide.helpers.machine import usable_cores

_SETTINGS = ("JAX_", "XLA_", "CUDA_VISIBLE_DEVICES", "HF_HUB_OFFLINE")
_IMPORT = re.compile(r"(?:from|import) jaxguide\.([\w.]+)(?: import (\([^)]*|.*))?")
_PROBE = """
import json
from importlib.metadata import distributions
packages = sorted({f"{d.name}=={d.version}" for d in distributions()})
import jax
print(json.dumps([", ".join(d.device_kind for d in jax.devices()), *packages]))
"""


def describe_environment() -> list[str]:
    """Everything outside the book that can change an output, the devices first.

    A child process is asked, so that the build itself never holds a GPU.
    """
    env = {**os.environ, **SHARING_GPU}
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", _PROBE],
            env=env,
            capture_output=True,
            timeout=120,
            check=True,
        )
    except subprocess.SubprocessError as error:
        raise BookError(
            "JAX does not start in this environment. Run `jaxguide doctor` to see why."
        ) from error
    settings = sorted(f"{k}={v}" for k, v in env.items() if k.startswith(_SETTINGS))
    machine = [sys.version, platform.machine(), str(usable_cores())]
    machine.append(f"GPU compiler: {installed_packages()}")
    return [*json.loads(probe.stdout.splitlines()[-1]), *machine, *settings]


def _matching(*patterns: str) -> list[Path]:
    files = {path for pattern in patterns for path in PACKAGE.glob(pattern)}
    return [p for p in files if p.is_file() and "__pycache__" not in p.parts]


def _imported_by(path: Path) -> Iterator[Path]:
    text = path.read_text(encoding="utf-8") if path.suffix == ".py" else ""
    for module, names in _IMPORT.findall(text):
        module = module.replace(".", "/")
        for name in ["", *(f"/{name}" for name in re.findall(r"\w+", names))]:
            yield from _matching(f"{module}{name}.py", f"{module}{name}/__init__.py")


def package_files(lesson: Lesson) -> list[Path]:
    """What every lesson imports, and the parts that this one declares or imports."""
    common = _matching("*.py", "helpers/*.py", "exercises/*.py")
    if lesson.needs.uses is None:
        return sorted(_matching("**/*.py", "**/*.toml", "**/*.json", "**/*.txt"))
    files = [f for x in lesson.needs.uses for f in _matching(f"{x}.py", f"{x}/**/*")]
    for path in files:
        files += set(_imported_by(path)) - {*files, *common}
    return sorted({*files, *common})


class Cache:
    """One executed notebook a lesson, stamped with what produced it."""

    def __init__(self, root: Path, environment: list[str]) -> None:
        self._root = root
        self._environment = environment

    def _path(self, lesson: Lesson) -> Path:
        return self._root / "_build" / "lessons" / f"{lesson.name}.ipynb"

    def _key(self, lesson: Lesson) -> str:
        facts = [str(self._root), self._environment, lesson.code, lesson.needs.alone]
        digest = hashlib.sha256(json.dumps(facts).encode())
        for path in package_files(lesson):
            digest.update(path.read_bytes())
        return digest.hexdigest()

    def load(self, lesson: Lesson) -> NotebookNode | None:
        try:
            stored = nbformat.from_dict(json.loads(self._path(lesson).read_bytes()))
            key, files = stored["metadata"]["key"], stored["metadata"]["inputs"]
        except (OSError, ValueError, LookupError, TypeError):  # never run, or damaged
            return None
        return stored if key == self._key(lesson) and inputs.unchanged(files) else None

    @contextmanager
    def recording(self, lesson: Lesson, run: NotebookNode) -> Iterator[dict[str, str]]:
        """Store `run` if the block executes it without an error.

        Yields variables for the kernel, which must load `jaxguide.book.kernel`.
        """
        key, files = self._key(lesson), inputs.nearby(lesson, self._root)
        with tempfile.TemporaryDirectory() as folder:
            report, start = Path(folder, "report.json"), time.time()
            yield {REPORT: str(report)}
            run.metadata["seconds"] = time.time() - start
            told = json.loads(report.read_bytes()) if report.exists() else {}
        if told.get("prefix") == sys.prefix:  # a test may have run another's kernel
            files = inputs.opened(told["opened"], self._root, start) | files
            run.metadata.update(key=key, inputs=files)
            write(self._path(lesson), json.dumps(run).encode())
