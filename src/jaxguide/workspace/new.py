"""`jaxguide new`: copy the course into DIR. Files already there are left alone."""

import argparse
import os
import sys
from pathlib import Path

from jaxguide.course import Course
from jaxguide.course.reference import course_for_readers
from jaxguide.helpers.sentences import Sentence
from jaxguide.workspace.apply import apply
from jaxguide.workspace.folder import is_clone
from jaxguide.workspace.origin import Origin
from jaxguide.workspace.plan import Step, plan
from jaxguide.workspace.start import START, waiting, write_start_page
from jaxguide.workspace.update import report_work


def copy_course(target: Path, course: Course) -> list[Step]:
    """Copy the files that `target` lacks."""
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"{target} is a file. Name a folder, new or existing.")
    steps = plan(origin := Origin(target, course), course)
    steps = apply(origin, [s for s in steps if not os.path.lexists(target / s.name)])
    if not is_clone(target.resolve()) and not os.path.lexists(target / START):
        write_start_page(target, course)
    return steps


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="jaxguide new", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    folder, course = parser.parse_args(argv).folder, course_for_readers()
    steps = copy_course(folder, course)
    print(f"Copied {sum(step.changes for step in steps)} files to {folder}.")
    if kept := len(course) - len(steps):
        print(f"Left {kept} files that were already there as they are.")
        print(f'To take the course\'s changes to them: jaxguide update "{folder}"')
    if report_work(steps):
        return 1
    print(f'Next: jupyter lab "{folder / START}", or jaxguide build "{folder}"')
    return 0


def before_lab(copy: Path) -> None:
    """For `run.py lab`: make the copy, say what is waiting, and renew its start."""
    course = course_for_readers()
    if not (copy / START).exists() and not (copy / "_toc.yml").exists():
        print(f"Making your own copy of the course in {copy}. Git ignores it.")
        report_work(copy_course(copy, course))  # it writes those two files last
    if notice := waiting(copy, course):
        print(notice)
    write_start_page(copy, course, notice)


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        before_lab(Path(sys.argv[1]))
    except (Sentence, OSError) as error:
        print(f"run.py: {error}", file=sys.stderr)
        sys.exit(0 if Path(sys.argv[1], START).is_file() else 1)  # lessons still open
