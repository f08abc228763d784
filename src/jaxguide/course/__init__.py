"""Which files are the course, told apart from any work saved among them.

In a clone, a reader may have answered exercises in the tracked notebooks, and put files
of their own beside them. Neither may be published, or taken for the course's text.
The package's build uses this module too, so it imports only the standard library.
"""

import posixpath
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jaxguide.course.notebooks import Damaged, parse, was_run

IN_THE_WHEEL = "jaxguide/course/files"
_ALWAYS = ("_config.yml", "_static/favicon.svg", "_static/field-guide.css")
_PAGES = (".ipynb", ".md")


@dataclass(frozen=True)
class CourseFile:
    published: bytes | None  # None if only a worked-in version is to be had
    work: bytes | None = None  # the clone's file, where it is not as published
    work_began_as: bytes | None = None  # if that was not the published text


Course = dict[str, CourseFile]


def course_folder() -> Path:
    """Inside the package when it came from a wheel; otherwise the checkout."""
    above = Path(__file__).parents[2]
    return above / IN_THE_WHEEL if (above / IN_THE_WHEEL).is_dir() else above.parent


def _git(*arguments: str) -> bytes | None:
    root = course_folder()
    if (root / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
            return subprocess.check_output(command, stderr=subprocess.DEVNULL)
    return None


def _names_from_git(*arguments: str) -> set[str]:
    return set((_git(*arguments, "-z") or b"").decode("utf-8", "replace").split("\0"))


def commit_time() -> int | None:
    """When the course was last changed, if it is a clone."""
    seconds = _git("log", "-1", "--format=%ct")
    return int(seconds) if seconds else None


def _untouched(name: str, content: bytes) -> bool:
    """As far as can be told without git: lessons are published without outputs."""
    try:
        return not (name.endswith(".ipynb") and was_run(parse(content)))
    except Damaged:
        return False


def _read(name: str, changed: bool) -> CourseFile:
    path, began_as = course_folder() / name, None
    published = work = path.read_bytes() if path.is_file() else None
    if changed:
        published = _git("show", f"HEAD:{name}")
        if work and b"\n<<<<<<< " in work:
            # `git stash pop` broke the file, but git still has the reader's side.
            work, began_as = (
                _git("show", f":3:{name}") or work,
                _git("show", f":1:{name}"),
            )
    if published is not None and not _untouched(name, published):
        published = None
    return CourseFile(published, None if work == published else work, began_as)


def linked_files(page: str, text: str) -> list[str]:
    """The diagrams and scripts beside a page that it links to."""
    links = re.findall(r"\]\((\w[\w/-]*\.\w+)\)", text)
    folder = posixpath.dirname(page)
    return [posixpath.join(folder, x) for x in links if not x.endswith(_PAGES)]


def read_course() -> Course:
    """The pages that _toc.yml lists, and what they link to, by their path in a copy.

    In a clone, a file that git does not track is never part of it.
    """
    options = ["--name-only", "--no-renames", "--diff-filter=MD"]
    changed = _names_from_git("diff", *options, "HEAD")
    tracked = (_names_from_git("ls-files") | changed) - {""}
    course: Course = {}

    def add(name: str) -> str:
        file = _read(name, name in changed)
        if file == CourseFile(None) or (tracked and name not in tracked):
            return ""
        course[name] = file
        return (file.published or file.work or b"").decode("utf-8", "replace")

    for name in _ALWAYS:
        add(name)
    contents = add("_toc.yml")
    for page in re.findall(r"(?m)^(?:root|\s*- file): *(\S+)", contents):
        for name in (page + ending for ending in _PAGES):
            for linked in linked_files(name, add(name)):
                add(linked)
    return dict(sorted(course.items()))
