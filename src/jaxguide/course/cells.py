"""What can be told about a notebook's cell from its text."""

import io
import re
import symtable
import warnings
from difflib import SequenceMatcher
from typing import Any

Cell = dict[str, Any]
_CHECK = re.compile(r"""(?m)^[^#\n]*?\bcheck\(\s*["'](\w+\.\w+)["']""")


def source(cell: Cell) -> str:
    return io.StringIO("".join(cell["source"]), newline=None).read()


def text(cell: Cell) -> tuple[str, str]:
    """What makes two cells the same."""
    return cell["cell_type"], source(cell).rstrip()


def tags(cell: Cell) -> list[str]:
    return cell["metadata"].get("tags", [])


def is_code(cell: Cell) -> bool:
    return bool(cell["cell_type"] == "code")


def is_solution(code: str, exercise: str) -> bool:
    """Whether this is a lesson's folded solution, in any release's notebook."""
    call = rf"""assert check\(\s*["']{re.escape(exercise)}["']"""
    return bool(re.search(rf"(?ms)^# Solution\s*$.*^{call}", code))


def checks(cell: Cell) -> list[str]:
    """The exercises that a cell checks an answer to. A solution checks none."""
    code = source(cell) if is_code(cell) and "solution" not in tags(cell) else ""
    return [name for name in _CHECK.findall(code) if not is_solution(code, name)]


def words(cell: Cell) -> set[str]:
    return set(re.findall(r"\w+", source(cell))) if is_code(cell) else set()


def defines(cell: Cell) -> set[str]:
    code = re.sub(r"(?m)^(\s*)(%time\w* +|[%!].*)", r"\1", source(cell))
    try:
        with warnings.catch_warnings(action="ignore"):
            table = symtable.symtable(code if is_code(cell) else "", "cell", "exec")
    except (SyntaxError, ValueError):
        return set()
    return {symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()}


def similar(one: Cell, other: Cell) -> bool:
    ours, theirs = (re.findall(r"\w+|\S", source(cell)) for cell in (one, other))
    alike = SequenceMatcher(None, ours, theirs, autojunk=False)
    same_kind = one["cell_type"] == other["cell_type"]
    return bool(same_kind and alike.quick_ratio() > 0.6 and alike.ratio() > 0.6)
