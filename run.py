"""Set up .venv, then build the book, test it, or open it in JupyterLab.

python run.py book [--serve] [--rerun]
python run.py test [pytest arguments]
python run.py lab [JupyterLab arguments]    opens your own copy, in my-course/
python run.py setup
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Dict, List

from bootstrap import ROOT, Problem
from bootstrap.environment import venv_python
from bootstrap.pins import cuda_for_driver
from bootstrap.programs import output_of, writing_bytecode
from bootstrap.set_up import set_up

COPY = ROOT / "my-course"


def require_gpu(python: Path) -> None:
    """JAX falls back to the CPU with at most a warning, so ask where it really runs."""
    backend = output_of(python, "-c", "import jax; print(jax.default_backend())")
    if backend != "gpu":
        found = f"fell back to the {backend.upper()}" if backend else "did not start"
        raise Problem(
            f"--gpu was given, but JAX {found}. To see why, run: "
            f'"{python}" -m jaxguide doctor'
        )


def hand_over(command: List[str], env: Dict[str, str]) -> int:
    process = subprocess.Popen(command, cwd=str(ROOT), env=env)
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:
            pass  # the child got the same Ctrl-C, and decides when to stop


def in_the_copy(argument: str) -> str:
    """A lesson or a chapter that is named on the command line opens in the copy."""
    path = Path(os.path.normpath(ROOT / argument))
    if path.is_relative_to(ROOT / "notebooks"):
        return str(COPY / path.relative_to(ROOT))
    return argument


def open_lab(python: Path, arguments: List[str], env: Dict[str, str]) -> int:
    failed = hand_over([str(python), "-m", "jaxguide.workspace.new", str(COPY)], env)
    if failed:
        return failed
    command = [str(python), "-m", "jupyterlab", "--ServerApp.root_dir", str(COPY)]
    named = [in_the_copy(argument) for argument in arguments]
    if named == arguments and not any("default_url" in word for word in arguments):
        command.append("--LabApp.default_url=/lab/tree/start_here.ipynb")
    return hand_over(command + named, env)


def run(argv: List[str]) -> int:
    if sys.version_info[:2] < (3, 11):
        raise Problem(
            "This is Python {}.{}, and the book needs 3.11 or newer. Install one from "
            "python.org and run this with it.".format(*sys.version_info)
        )
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("command", choices=["book", "test", "lab", "setup"])
    parser.add_argument("--gpu", action="store_true", help="use CUDA, or fail")
    parser.add_argument("--venv", type=Path, default=ROOT / ".venv", metavar="DIR")
    parser.add_argument(
        "--no-torch",
        action="store_true",
        help="do not install PyTorch, or test what needs it (not with book)",
    )
    args, rest = parser.parse_known_args(argv)
    if args.no_torch and args.command == "book":
        parser.error("the book runs PyTorch, so --no-torch cannot go with it")
    if rest and args.command == "setup":
        parser.error("unrecognized arguments: " + " ".join(rest))

    venv = args.venv.resolve()
    python = venv_python(venv)
    cuda = cuda_for_driver(not args.no_torch) if args.gpu else None
    set_up(venv, cuda, not args.no_torch)
    env = dict(writing_bytecode(), JUPYTER_PREFER_ENV_PATH="1")
    env["PATH"] = str(python.parent) + os.pathsep + env.get("PATH", "")
    if args.gpu:
        require_gpu(python)
        env["JAX_PLATFORMS"] = "cuda,cpu"  # CUDA failing on this card is an error
    if args.command == "setup":
        print(f"{venv} is ready.")
        return 0
    if args.command == "lab":
        return open_lab(python, rest, env)
    arguments = {
        "book": ["jaxguide", "build"],
        "test": ["pytest", "--nbmake", "-n", "auto"] + ["--no-torch"] * args.no_torch,
    }[args.command]
    return hand_over([str(python), "-m"] + arguments + rest, env)


def main() -> int:
    try:
        return run(sys.argv[1:])
    except (Problem, OSError) as problem:
        print(f"run.py: {problem}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command to carry on.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
