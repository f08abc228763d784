"""Make the `book` extra from the tested versions, when the package is built."""

from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class BookExtra(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        tested = Path(self.root, "src", "jaxguide", "versions", "tested.txt")
        lines = tested.read_text(encoding="utf-8").splitlines()
        pins = [line for line in lines if not line.startswith("#")]
        metadata["optional-dependencies"] = {"book": pins}
