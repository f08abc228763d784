"""`jaxguide update`: bring your copy up to the installed course. Your work stays."""

import argparse
import sys
from pathlib import Path

from jaxguide.course import Course
from jaxguide.course.reference import course_for_readers
from jaxguide.helpers.files import write_record
from jaxguide.workspace.apply import apply
from jaxguide.workspace.folder import BACKUPS, PLACE, choose_copy
from jaxguide.workspace.origin import Origin
from jaxguide.workspace.plan import Step, plan
from jaxguide.workspace.standing import Standing
from jaxguide.workspace.start import START, write_start_page


def update(copy: Path, course: Course) -> list[Step]:
    steps = plan(origin := Origin(copy, course), course)
    left_off = Standing(copy, course).left_off
    steps = apply(origin, steps)
    if left_off and any(step.changes for step in steps):  # newer than what we wrote
        write_record(copy / PLACE, lesson=left_off.name)
    if not (copy / START).exists():  # otherwise it may be open, and would clash
        write_start_page(copy, course)
    return steps


def report_work(steps: list[Step]) -> bool:
    """Say what did not simply stay. Return whether any file had a problem."""
    problems = [step.problem for step in steps if step.problem]
    if carried := [f"  {step.name}" for step in steps if step.carried]:
        print("Carried over what you had saved in the clone:", *carried, sep="\n")
        print("The clone's files are as you left them, so `git pull` may refuse.")
        if not problems:
            print("If it does, put them away with `git reset`, then `git stash`.")
    if remarked := [step for step in steps if step.remarks]:
        print("Please look at these. In a notebook, a note marks each place.")
        for step in remarked:
            print(f"  {step.name}", *(f"    {r}" for r in step.remarks), sep="\n")
    if problems:
        advice = (
            "Repair each one, or rename it to get the course's version, and run "
            "`jaxguide update`. JupyterLab may have a save in .ipynb_checkpoints."
        )
        sys.stdout.flush()
        print(*problems, advice, sep="\n", file=sys.stderr)
    return bool(problems)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="jaxguide update", description=__doc__)
    parser.add_argument("folder", metavar="DIR", nargs="?", type=Path, help="your copy")
    copy = choose_copy(parser.parse_args(argv).folder)
    steps = update(copy, course_for_readers())
    written = [step for step in steps if step.after != step.before]
    for step in (step for step in written if not step.name.endswith(".svg")):
        verb = "Updated" if step.before else "Restored" if step.restored else "Added"
        print(verb, step.name)
    if figures := sum(step.name.endswith(".svg") for step in written):
        print(f"Added or updated {figures} of the diagrams.")
    if any(step.before for step in written):
        print(f"Your files as they were, outputs included, are in {copy / BACKUPS}.")
        print("If a lesson is open in JupyterLab: File > Reload Notebook from Disk.")
        print("To refresh the start page, run its cell.")
    if report_work(steps):
        return 1
    print(f"{copy} is up to date.")
    return 0
