"""What a copy has received of the course: the text of each edition of each file."""

from importlib.metadata import version
from pathlib import Path

from packaging.version import Version

from jaxguide.course import Course, commit_time
from jaxguide.course.notebooks import digest, distance, edition_of, stamped
from jaxguide.helpers.files import read_record, write, write_record
from jaxguide.helpers.sentences import Sentence
from jaxguide.workspace.folder import BACKUPS, EDITIONS, ORIGIN
from jaxguide.workspace.migration import migrate


class Origin:
    """docs/your-copy.md describes the stored fields."""

    def __init__(self, copy: Path, course: Course) -> None:
        self.copy, self.unsaved = copy, dict[str, bytes]()
        try:
            record = read_record(copy / ORIGIN, newest=2)
            if record.get("version") != 2:
                record, self.unsaved = migrate(copy, record, course)
            self.files: dict[str, list[str]] = dict(record["files"])
            self.carried: dict[str, str] = dict(record["carried"])
            self.courses: list[list] = list(record["courses"])
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise Sentence(
                f"{copy / ORIGIN} is damaged. None of your work is in it. Delete it, "
                "run `jaxguide new` on this folder, and try again."
            ) from error

    def text(self, edition: str) -> bytes | None:
        """None in a copy that came by git, which leaves the editions out."""
        path = self.copy / EDITIONS / edition
        stored = path.read_bytes() if edition.isalnum() and path.is_file() else None
        return self.unsaved.get(edition, stored)

    def base(self, name: str, mine: bytes, theirs: bytes) -> bytes | None:
        """The edition that a notebook names. For any other file, the nearest one."""
        if named := edition_of(name, mine):
            at_hand = (
                x for x in (theirs, stamped(name, mine, b"")) if digest(x) == named
            )
            return next(at_hand, None) or self.text(named)
        editions = filter(None, map(self.text, reversed(self.files.get(name, []))))
        return min(editions, key=lambda text: distance(name, mine, text), default=None)

    def move_to(self, course: Course) -> None:
        """Note which course this is, and refuse one that is older than the last."""
        now = digest(b"".join(file.published or b"" for file in course.values()))
        release, time = version("jax-field-guide"), commit_time()
        last, last_release, last_time = (self.courses or [["", release, None]])[-1]
        older = now in [known[0] for known in self.courses]
        if release != last_release:
            older = Version(release) < Version(last_release)
        elif time and last_time and time != last_time:
            older = time < last_time
        if older and now != last:
            raise Sentence(
                f"{self.copy} has had a newer course than the installed one, so it is "
                "left as it is. Install the newer course, or make another copy."
            )
        self.courses += [[now, release, time]] * (now != last)

    def save(self) -> None:
        for folder in (self.copy / EDITIONS, self.copy / BACKUPS):
            if not (folder / ".gitignore").exists():
                folder.mkdir(parents=True, exist_ok=True)
                folder.chmod(0o700)  # release 0.2 left its backups open to all
                write(folder / ".gitignore", b"*\n")
        for edition, content in self.unsaved.items():
            if not (self.copy / EDITIONS / edition).exists():
                write(self.copy / EDITIONS / edition, content)
        fields = {"files": self.files, "carried": self.carried, "courses": self.courses}
        write_record(self.copy / ORIGIN, 2, **fields)
