"""`jaxguide progress`: list the exercises, the ones you have solved, and the next."""

import argparse
import json
import sys
from pathlib import Path

from jaxguide.course import read_course
from jaxguide.workspace.folder import choose_copy, is_clone
from jaxguide.workspace.standing import Standing


def _print_list(copy: Path, standing: Standing) -> None:
    for chapter, pages in standing.chapters():
        print(f"{chapter}: {standing.count(pages)}")
        for page in (page for page in pages if page.exercises):
            print(f"  {page.label}")
            for name, heading in page.exercises.items():
                mark = "x" if name in standing.solved else " "
                print(f"    [{mark}] {heading} ({name})")
        print()
    print(f"Solved {standing.count(standing.pages)} exercises.")
    if todo := standing.next_exercise():
        page, name = todo
        print(f"Next: {page.exercises[name]} ({name}), in\n  {copy / page.file}")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="jaxguide progress", description=__doc__)
    parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, help="your copy")
    parser.add_argument("--json", action="store_true", help="print JSON")
    args = parser.parse_args(argv)
    standing = Standing(copy := choose_copy(args.folder, or_clone=True), read_course())
    if is_clone(copy):
        print("You have no copy yet. `python run.py lab` makes one.", file=sys.stderr)
    if args.json:
        exercises = [
            {"name": name, "lesson": page.file, "solved": name in standing.solved}
            for page in standing.pages
            for name in page.exercises
        ]
        print(json.dumps({"exercises": exercises}, indent=2))
    else:
        _print_list(copy, standing)
    return 0
