"""Keep XLA's CUDA compiler in a folder of its own, outside every environment.

In an environment with no GPU, the plugin would make JAX warn at every start.
"""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from jaxguide.cards import CardError

FOLDER_VARIABLE = "JAXGUIDE_CARDS_DIR"
_MARK = "made-by-jaxguide"  # only a folder that holds this file is ever deleted
_NVIDIA = ("nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-nvjitlink", "nvidia-cuda-runtime")


def supported() -> bool:
    return platform.system() == "Linux"


def _root() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    root = os.environ.get(FOLDER_VARIABLE) or cache / "jaxguide" / "cards"
    return Path(root).expanduser().resolve()


def _jaxlib_version() -> str:
    try:
        return metadata.version("jaxlib")
    except metadata.PackageNotFoundError:
        raise CardError(
            "JAX is not installed here, and the compiler has to match its version. "
            "Run `jaxguide doctor` for the command that installs it."
        ) from None


def compiler_folder() -> Path:
    """The plugin is built for one jaxlib, one Python and one kind of processor."""
    python = sys.implementation.cache_tag
    return _root() / f"jaxlib-{_jaxlib_version()}-{python}-{platform.machine()}"


def installed_packages() -> Path | None:
    """Where the compiler's packages are, or None if it is not installed."""
    if not supported():
        return None
    packages = compiler_folder() / "packages"
    return packages if packages.is_dir() else None


def cuda_in_environment() -> int | None:
    """The version of CUDA, if this JAX is a CUDA build and so has the compiler."""
    for major in (13, 12):
        plugins = metadata.distributions(name=f"jax-cuda{major}-plugin")
        if any(plugin.version == _jaxlib_version() for plugin in plugins):
            return major
    return None


def _installer() -> list[str]:
    """pip or uv, each of which reads the user's own index settings."""
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", "--no-user"]
    uv = [sys.executable, "-m", "uv"] if find_spec("uv") else [shutil.which("uv") or ""]
    if not uv[0]:
        raise CardError(
            "This environment has no pip, and uv is not on the PATH. "
            "Run `python -m ensurepip`, then try again."
        )
    return [*uv, "pip", "install", "--python", sys.executable]


@contextmanager
def _locked() -> Iterator[int]:
    """Let one installation at a time use the folder. A killed one lets go by itself."""
    import fcntl

    _root().mkdir(parents=True, exist_ok=True)
    with (_root() / ".jaxguide-lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CardError(
                f"Another installation is running in {_root()}. Wait for it to end."
            ) from None
        yield lock.fileno()


def _is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / _MARK).is_file()


def _clear(folder: Path) -> None:
    """Delete a folder that we made. Its mark goes last, in case of an interruption."""
    if _is_ours(folder):
        for part in ("packages", "downloads"):
            if (folder / part).exists():
                shutil.rmtree(folder / part)
        (folder / _MARK).unlink()
    try:
        folder.rmdir()  # fails unless it is empty
    except FileNotFoundError:
        pass
    except OSError:
        raise CardError(
            f"{folder} holds files that jaxguide did not put there. Move them, or set "
            f"{FOLDER_VARIABLE} to another folder."
        ) from None


def install(trial: Callable[[Path], object]) -> bool:
    """Install the compiler, unless a working one is there. Return whether it did.

    `trial` compiles something with the packages in a folder, or raises `CardError`.
    Only then does the folder get its real name, so half an installation is never used.
    """
    if not supported():
        raise CardError(
            "XLA's CUDA compiler exists only for Linux, which includes WSL2. "
            "The lessons work without it, and show recorded results."
        )
    folder, version = compiler_folder(), _jaxlib_version()
    partial = folder.with_name(f"{folder.name}.partial")
    wanted = [f"jax-cuda13-plugin=={version}", f"jax-cuda13-pjrt=={version}"]
    wanted += [f"{name}>=13,<14" for name in _NVIDIA]
    with _locked() as lock:
        if packages := installed_packages():
            try:
                trial(packages)
                return False
            except CardError:
                print("The compiler that is there does not work. Replacing it.")
        command = [*_installer(), "--no-deps", "--only-binary", ":all:"]
        _clear(partial)
        _clear(folder)
        partial.mkdir()
        try:
            (partial / _MARK).touch()
            (partial / "downloads").mkdir()
            print(f"Installing about 830 MB into {folder}", flush=True)
            if subprocess.run(
                [*command, "--target", str(partial / "packages"), *wanted],
                env={**os.environ, "TMPDIR": str(partial / "downloads")},
                pass_fds=[lock],  # if we are killed, the installer may still be writing
            ).returncode:
                raise CardError(
                    "The download failed, and the lines above say why. It needs 2 GB "
                    f"of free disk, and an index that has jax-cuda13-plugin {version}."
                )
            trial(partial / "packages")
            shutil.rmtree(partial / "downloads")
            partial.rename(folder)
        finally:
            _clear(partial)
    return True


def remove() -> list[Path]:
    """Delete the compilers for every version, and return the folders that went."""
    ours = sorted(filter(_is_ours, _root().glob("jaxlib-*")))
    if ours:
        with _locked():
            for folder in ours:
                _clear(folder)
    return ours
