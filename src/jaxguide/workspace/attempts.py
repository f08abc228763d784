"""What `check` remembers. Each solved exercise is a file, so kernels need no lock."""

import linecache
import sys
from contextlib import suppress
from pathlib import Path

from jaxguide.course.cells import is_solution
from jaxguide.helpers.files import write_record
from jaxguide.workspace.folder import PLACE, SOLVED, copy_around

_imported_in: Path | None = None  # before a lesson moves to another folder
with suppress(OSError):
    _imported_in = Path.cwd()


def remember(exercise: str, passed: bool, caller: str) -> None:
    """Record a reader's own attempt in their copy. `caller` is the code's file name."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and "jaxguide.book.kernel" in shell.extension_manager.loaded:
        return  # a build or a test
    cell = getattr(shell, "parent_header", {}).get("content", {}).get("code")
    if is_solution(cell or "".join(linecache.getlines(caller)), exercise):
        return
    places = filter(None, [getattr(shell, "starting_dir", None), _imported_in])
    try:
        if copy := next(filter(None, (copy_around(Path(x)) for x in places)), None):
            if passed:
                write_record(copy / SOLVED / f"{exercise}.json", solved=True)
            with suppress(OSError):  # on Windows, another kernel may be writing it
                write_record(copy / PLACE, exercise=exercise)
    except OSError as error:
        if passed:
            print(f"Your progress could not be saved: {error.strerror}.")
