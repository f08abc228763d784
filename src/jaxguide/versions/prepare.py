"""What the first cell of a downloaded lesson does. It runs before JAX is imported."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib import invalidate_caches, metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from jaxguide import versions
from jaxguide.helpers.sentences import Sentence

_ALWAYS = ("jax", "jaxlib", "numpy", "scipy", "psutil")
_FOR_JAXGUIDE = ("merge3", "pyyaml", "tomli", "webencodings")
# Colab depends on its own builds of these, and anyone's PyTorch suits their machine.
_LEFT_ALONE = ("ipykernel", "ipython", "torch")
_TRY = "import sys; from jaxguide.doctor.trials import run; run(sys.argv[1:])"
_replaced_while_loaded: set[str] = set()

Installed = dict[str, str]  # each package's version


class NotReady(Sentence):
    """This Python cannot run the lesson yet."""


def _installed() -> Installed:
    invalidate_caches()
    # Reversed, so that the copy which an import would find comes last and wins.
    found = [d.metadata for d in metadata.distributions()][::-1]
    return {canonicalize_name(d["Name"]): d["Version"] for d in found if "Name" in d}


def _with_dependencies(names: Iterable[str], installed: Installed) -> set[str]:
    found = [name for name in names if name in installed]
    for name in found:
        for needed in map(Requirement, metadata.requires(name) or ()):
            other = canonicalize_name(needed.name)
            applies = not needed.marker or needed.marker.evaluate({"extra": ""})
            if applies and other in installed and other not in found:
                found.append(other)
    return set(found)


def _constraints(installed: Installed, in_colab: bool) -> list[str]:
    """What pip may choose: never a release that is newer than the tested one."""
    kept = _with_dependencies(_LEFT_ALONE, installed) if in_colab else set(installed)
    fixed = _LEFT_ALONE if in_colab else (*_LEFT_ALONE, "jax", "jaxlib")
    lines = []
    for name, tested in versions.tested().items():
        if name not in kept:  # beside a reader's own JAX, an older one may be needed
            lines.append(f"{name}{'==' if in_colab else '<='}{tested}")
        elif name in fixed:
            lines.append(f"{name}=={installed[name]}")
        else:  # it moves only if something needs a newer one
            present = Version(installed[name])
            highest = max(present, Version(tested))
            lines.append(f"{name}>={present.public},<={highest.public}")
    return lines


def _install(wanted: list[str], installed: Installed, in_colab: bool) -> None:
    print("Installing", *wanted, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        limits = Path(folder, "constraints.txt")
        limits.write_text("\n".join(_constraints(installed, in_colab)), "utf-8")
        command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
        pip = subprocess.run(
            [*command, "--constraint", limits.as_uri(), *wanted],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    now = _installed()
    changed = {name for name in installed if now.get(name) != installed[name]}
    for module, packages in metadata.packages_distributions().items():
        # A namespace, such as `google`, is shared and has no code to go out of date.
        if getattr(sys.modules.get(module), "__file__", None):
            _replaced_while_loaded.update(changed & {*map(canonicalize_name, packages)})
    if pip.returncode:
        raise NotReady(
            f"pip could not install {' '.join(wanted)}. It said:\n"
            f"{(pip.stdout + pip.stderr).strip()[-2000:]}"
        )


def _refusal(problem: str, names: Iterable[str], installed: Installed) -> NotReady:
    wanted = [versions.jax_with_plugin(installed), *names]
    pins = " ".join(f'"{versions.pin(name)}"' for name in dict.fromkeys(wanted))
    return NotReady(
        f"{problem} Nothing of yours has been replaced. To take the tested versions, "
        "run this in a cell, and then restart the kernel. If other work needs your "
        f"versions, make a new environment for it first.\n\n    %pip install {pins}"
    )


def _in_colab(libraries: list[str], installed: Installed) -> None:
    """The machine is thrown away afterwards, so we change it to the tested versions."""
    kept, tested = _with_dependencies(_LEFT_ALONE, installed), versions.tested()
    wanted = {name: tested[name] for name in libraries if name not in kept}
    plugins = [name for name in installed if name.startswith("jax-cuda")]
    wanted |= dict.fromkeys(plugins, tested["jax"])
    if any(installed.get(name) != version for name, version in wanted.items()):
        names = [name for name in wanted if name not in ("jax", *plugins)]
        pins = map(versions.pin, [versions.jax_with_plugin(installed), *names])
        _install(list(pins), installed, in_colab=True)


def _elsewhere(libraries: list[str], installed: Installed) -> None:
    """Add what is missing, and stop if what is there will not do."""
    theirs = [name for name in libraries if name in installed]
    unfit = [name for name in theirs if versions.too_old(name, installed[name])]
    if "jax" in theirs and versions.too_new("jax", installed["jax"]):
        unfit.insert(0, "jax")
    others = [name for name in libraries if name not in (*_FOR_JAXGUIDE, "jax")]
    if unfit:
        found = ", ".join(f"{name} {installed[name]}" for name in unfit)
        problem = f"This Python has {found}, which the lesson does not support."
        raise _refusal(problem, others, installed)
    if missing := [name for name in libraries if name not in installed]:
        _install(missing, installed, in_colab=False)
        if "jax" in missing and shutil.which("nvidia-smi"):
            print("That is JAX's CPU build. Lesson 1.1 shows how to use your GPU.")
    now = _installed()
    if any(now.get(name) != versions.tested()[name] for name in ("jax", *others)):
        trial = subprocess.run(
            [sys.executable, "-P", "-c", _TRY, *others],
            env=os.environ | {"JAX_PLATFORMS": "cpu"},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if trial.returncode:
            error = trial.stderr.strip().rpartition("\n")[2]
            problem = f"The libraries here do not work together: {error}\n"
            raise _refusal(problem, others, now)


def prepare(*libraries: str) -> None:
    """Make this Python ready for a lesson that uses JAX and `libraries`, or stop."""
    in_colab = "COLAB_RELEASE_TAG" in os.environ
    names = map(canonicalize_name, (*_ALWAYS, *libraries, *_FOR_JAXGUIDE))
    (_in_colab if in_colab else _elsewhere)(list(dict.fromkeys(names)), _installed())
    if _replaced_while_loaded:
        how = "Choose Runtime > Restart session" if in_colab else "Restart the kernel"
        raise NotReady(
            "The libraries are installed, but this Python had already loaded the old "
            f"{', '.join(sorted(_replaced_while_loaded))}. {how}, and then run the "
            "lesson from the top. This is needed only once."
        )
    print("Ready.")
