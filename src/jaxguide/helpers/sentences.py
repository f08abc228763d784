"""Errors that a notebook or a command shows as a message, with no traceback."""

import textwrap


class Sentence(Exception):
    """The message says what to do. An indented line is a command, and stays whole."""

    def _render_traceback_(self) -> list[str]:
        return [
            line
            if line.startswith(" ")
            else textwrap.fill(line, 88, break_long_words=False)
            for line in f"{type(self).__name__}: {self}".splitlines()
        ]
