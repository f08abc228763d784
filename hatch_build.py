"""What the package's build derives: the `book` extra, and the course's files."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class BookExtra(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        tested = Path(self.root, "src", "jaxguide", "versions", "tested.txt")
        lines = tested.read_text(encoding="utf-8").splitlines()
        pins = [line for line in lines if not line.startswith("#")]
        metadata["optional-dependencies"] = {"book": pins}


class TheCourse(BuildHookInterface):
    """The course travels in the wheel, for `jaxguide new`. A reader's files do not."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        sys.path.insert(0, str(Path(self.root, "src")))
        from jaxguide.course import IN_THE_WHEEL, read_course

        self.staged = tempfile.TemporaryDirectory()
        folder = f"{IN_THE_WHEEL}/" if self.target_name == "wheel" else ""
        for number, (name, file) in enumerate(read_course().items()):
            path = Path(self.staged.name, str(number))
            path.write_bytes(file.published or file.work or b"")
            build_data["force_include"][str(path)] = folder + name
