"""Run a script from the page in a new Python process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


class Child:
    """A running Python process, from `start_python`."""

    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process = process
        self._log = log

    @property
    def output(self) -> str:
        """Everything printed so far, standard output and standard error together."""
        return self._log.read_text(encoding="utf-8", errors="replace")

    def wait(self, timeout: float = 120, *, check: bool = True) -> int:
        """Return the exit code. With `check`, any code but 0 is an error."""
        try:
            code = self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise TimeoutError(
                f"The child process was stopped after {timeout:g} s. "
                f"It had printed:\n{self.output}"
            ) from None
        if check and code:
            raise ChildProcessError(
                f"The child process exited with code {code}:\n{self.output}"
            )
        return code

    def kill(self) -> None:
        """Kill the process and all that it started, with no chance to clean up."""
        import psutil

        descendants = []
        if self.process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                descendants = psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        for descendant in descendants:
            with suppress(psutil.NoSuchProcess):
                descendant.kill()
        self.process.wait()


@contextmanager
def start_python(
    *args: object, env: Mapping[str, str | None] | None = None
) -> Iterator[Child]:
    """Start `python *args`, and kill it when the block ends, however it ends.

    `env` adds to this process's environment; a value of None removes a variable.
    The child does not preallocate GPU memory, since the notebook may hold most of it.
    """
    merged = {
        **os.environ,
        "PYTHONIOENCODING": "utf-8",
        "PYTHONUNBUFFERED": "1",
        "PYTHON_COLORS": "0",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        **(env or {}),
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # A file, not a pipe: a child that nobody is reading must not block.
        log = Path(folder, "output.txt")
        with log.open("wb") as sink:
            process = subprocess.Popen(
                [sys.executable, *map(str, args)],
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=subprocess.STDOUT,
                env={key: value for key, value in merged.items() if value is not None},
            )
        child = Child(process, log)
        try:
            yield child
        finally:
            child.kill()


def run_python(
    *args: object,
    env: Mapping[str, str | None] | None = None,
    timeout: float = 120,
    check: bool = True,
    show: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Run `python *args` to its end, and print its output unless `show` is false.

    The result's `stdout` holds standard error too. Pass `check=False` when the
    script is meant to fail, and assert on `returncode`.

        result = run_python("train.py", "--steps", 10, env={"JAX_PLATFORMS": "cpu"})
    """
    with start_python(*args, env=env) as child:
        code = child.wait(timeout, check=check)
        if show:
            print(child.output, end="")
        return subprocess.CompletedProcess(child.process.args, code, child.output)
