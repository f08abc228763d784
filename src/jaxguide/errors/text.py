"""Find phrases in pasted text, however it was encoded, coloured, quoted or wrapped.

Only ASCII letters and digits are compared. Everything else is dropped, so a line
broken in the middle of a word still matches, and UTF-8, cp949 and Latin-1 need not be
told apart. Every search takes time in proportion to the length of the text.
"""

import re
import string
from collections.abc import Iterable
from functools import cache, cached_property

import webencodings

Span = tuple[int, int]

GAP = "..."
WINDOW = 400  # a phrase with gaps covers at most this many letters
MOST_NEAR_MISSES = 2_000
_BLOCK = 8
_SIEVE_FROM = 50_000

_KEPT = (string.ascii_letters + string.digits).encode()
_TO_SPACES = bytes(byte if byte in _KEPT else 32 for byte in range(256))
# Patterns and their replacements, in order. The paste box applies them too, so each
# must mean the same in JavaScript.
CLEANING = (
    (r"\\(?:u001b|x1b|033)", "\x1b"),
    (r"\^\[", "\x1b"),  # apart, because a fixed start is found many times faster
    ("␛", "\x1b"),
    ("←", "\x1b"),
    (r"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\(B)", ""),  # colours
    (r"\[[0-9][0-9;]{0,20}m", ""),
    # An escaped new line, but not the start of a name in a path: equinox\nn\_linear.py
    (r"\\(?:r\\)?n(?![0-9A-Za-z_.\\-]{0,200}\.(?:pyd?|dll|exe|ipynb)\b)", "\n"),
    (r"\r", "\n"),
    (r"&(?:#x?[0-9a-f]{2,5}|quot|apos|lt|gt|amp|nbsp);", " "),
)
# IPython and Rich show the source around each frame, other `raise` statements included.
# The line that ran, which they mark with an arrow, is kept.
SOURCE_LINE = r"\n│? {3,6}[0-9]{1,5} [^\n]{0,200}"


def clean(data: bytes | str) -> str:
    """The text without colours and escapes."""
    text = data if isinstance(data, str) else webencodings.decode(data, "utf-8")[0]
    for pattern, replacement in CLEANING:
        text = re.sub(pattern, replacement, text)
    return text


@cache
def _pieces(phrase: str) -> tuple[bytes, ...]:
    spaced = (part.encode().translate(_TO_SPACES) for part in phrase.split(GAP))
    return tuple(filter(None, (part.replace(b" ", b"").lower() for part in spaced)))


def weight(phrase: str) -> int:
    """How many letters and digits a phrase pins down."""
    return sum(map(len, _pieces(phrase)))


def _blocks(piece: bytes) -> memoryview:
    return memoryview(piece)[: len(piece) // _BLOCK * _BLOCK].cast("Q")


def _alignments(phrase: str) -> list[set[int]]:
    """A text that holds the phrase holds all the blocks of one of these sets."""
    longest = max(_pieces(phrase), key=len)
    return [set(_blocks(longest[shift:])) for shift in range(_BLOCK)]


def _mark_words(data: bytes) -> bytes:
    """The letters and digits alone, with a capital where each word began."""
    return data.translate(_TO_SPACES).title().translate(None, b" ")


def _is_boundary(marked: bytes, position: int) -> bool:
    return not marked[position : position + 1].islower()


class Text:
    """Cleaned text, ready to be searched for `phrases` and any others."""

    def __init__(self, text: str, phrases: Iterable[str] = ()) -> None:
        self._data = re.sub(SOURCE_LINE, "\n", text).encode("ascii", "replace")
        self._words = _mark_words(self._data)
        self._letters = self._words.lower()
        self._found: dict[str, Span | None] = {}
        if len(self) > _SIEVE_FROM:
            self._rule_out(phrases)

    def __len__(self) -> int:
        return len(self._letters)

    def _rule_out(self, phrases: Iterable[str]) -> None:
        """Dismiss most phrases in one pass, where each would take a pass of its own."""
        needs = {phrase: _alignments(phrase) for phrase in phrases}
        wanted = {block for sets in needs.values() for one in sets for block in one}
        present = wanted.intersection(_blocks(self._letters))
        for phrase, sets in needs.items():
            if not any(one <= present for one in sets):
                self._found[phrase] = None

    @cached_property
    def _names(self) -> bytes:
        return _mark_words(self._data.replace(b"_", b""))

    def _ends_at(self, phrase: str, end: int) -> bool:
        if phrase.endswith("*"):
            return True
        return _is_boundary(self._names if phrase.endswith("'") else self._words, end)

    def find(self, phrase: str) -> Span | None:
        """Where the phrase first occurs as whole words.

        `...` in it stands for a short stretch of anything, and `*` at either end for
        the rest of a word. A final quote ends a name: `'tree'` is not in `'tree_map'`.
        """
        if phrase not in self._found:
            self._found[phrase] = self._search(phrase)
        return self._found[phrase]

    def has_any(self, phrases: Iterable[str]) -> bool:
        return any(map(self.find, phrases))

    def _search(self, phrase: str) -> Span | None:
        *leading, last = pieces = _pieces(phrase)
        letters, position, last_from, near_misses = self._letters, 0, 0, 0
        while near_misses < MOST_NEAR_MISSES:
            end = position
            for piece in leading:
                end = letters.find(piece, end)
                if end < 0:
                    return None
                end += len(piece)
            last_from = letters.find(last, max(end, last_from))
            if last_from < 0:
                return None
            start = end = last_from + len(last)
            for piece in reversed(pieces):  # the tightest match that ends there
                start = letters.rfind(piece, position, start)
            if end - start > WINDOW:
                position = end - WINDOW
                continue
            if not self._ends_at(phrase, end):
                last_from += 1
            elif phrase.startswith("*") or _is_boundary(self._words, start):
                return start, end
            else:
                position = start + 1
            near_misses += 1
        return None
