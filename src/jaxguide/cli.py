"""The `jaxguide` command. Each subcommand is a module with a `main(argv)`."""

import argparse
import io
import sys
from importlib import import_module

from jaxguide.helpers.sentences import Sentence

# Imported on demand: `doctor` and `explain` must start fast, and without JAX.
_COMMANDS = {
    "doctor": ("jaxguide.doctor.command", "find what is wrong with an environment"),
    "explain": ("jaxguide.errors.command", "look up an error message or a symptom"),
    "bench": ("jaxguide.benchmarks.command", "time JAX against NumPy and PyTorch"),
    "cards": ("jaxguide.cards.command", "compile for a GPU that you do not have"),
    "new": ("jaxguide.workspace.new", "copy the course into a folder"),
    "update": ("jaxguide.workspace.update", "update your copy, and keep your work"),
    "progress": ("jaxguide.workspace.progress", "list the exercises you have solved"),
    "build": ("jaxguide.book.build", "run the lessons and build the site"),
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console may lack a character
            stream.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="jaxguide", description="JAX Field Guide")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (_, summary) in _COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    command = parser.parse_args(argv[:1] or ["--help"]).command
    try:
        return int(import_module(_COMMANDS[command][0]).main(argv[1:]))
    except (Sentence, OSError) as error:
        print(f"jaxguide {command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"\njaxguide {command}: interrupted.", file=sys.stderr)
        return 130
