"""A three-lesson course to copy, work in and revise."""

import json
from pathlib import Path

import pytest

from jaxguide import cli

TOC = """format: jb-book
root: index
parts:
  - caption: "1. First"
    chapters:
      - file: notebooks/01_first/01_retraces
      - file: notebooks/01_first/02_center
  - caption: "2. Second"
    chapters:
      - file: notebooks/02_second/01_top_mean
"""


def cell(key, source, *tags):
    """Markdown if the id starts with "m"."""
    made = {"id": key, "source": source, "metadata": {"tags": [*tags]} if tags else {}}
    if key.startswith("m"):
        return made | {"cell_type": "markdown"}
    return made | {"cell_type": "code", "outputs": [], "execution_count": None}


class Folder:
    """The course or a copy. Its methods are about the first lesson, unless told."""

    lesson = "notebooks/01_first/01_retraces.ipynb"
    cell = staticmethod(cell)

    def __init__(self, path: Path):
        self.path = path

    def __truediv__(self, name):
        return self.path / name

    def __str__(self):
        return str(self.path)

    def write(self, name, text):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_bytes(text.encode())

    def read(self, name):
        return (self / name).read_text(encoding="utf-8")

    def replace(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def cells(self, name=lesson):
        return json.loads((self / name).read_bytes())["cells"]

    def sources(self, name=lesson):
        return ["".join(cell["source"]) for cell in self.cells(name)]

    def save(self, cells, name=lesson):
        notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
        self.write(name, json.dumps(notebook, indent=1, ensure_ascii=False))

    def edit(self, key, source=None, printed=None, name=lesson):
        cells = self.cells(name)
        (found,) = (cell for cell in cells if cell["id"] == key)
        found["source"] = source or found["source"]
        if printed:
            output = {"output_type": "stream", "name": "stdout", "text": [printed]}
            found.update(outputs=[output], execution_count=1)
        self.save(cells, name)

    def insert(self, after, new, name=lesson):
        cells = self.cells(name)
        cells.insert([cell["id"] for cell in cells].index(after) + 1, new)
        self.save(cells, name)

    def add_lesson(self, name, cells):
        self.save(cells, name)
        page = name.removesuffix(".ipynb")
        self.write("_toc.yml", self.read("_toc.yml") + f"      - file: {page}\n")

    def files(self, hidden=True):
        paths = (p.relative_to(self.path) for p in self.path.rglob("*") if p.is_file())
        return {
            path.as_posix(): (self / path).read_bytes()
            for path in paths
            if hidden or not any(part.startswith(".") for part in path.parts)
        }


@pytest.fixture
def folder_at():
    return Folder


@pytest.fixture
def course(tmp_path, monkeypatch):
    course = Folder(tmp_path.resolve() / "the course")
    for module in ("course", "workspace.folder"):
        target = f"jaxguide.{module}.course_folder"
        monkeypatch.setattr(target, lambda: course.path)
    course.write("_toc.yml", TOC)
    course.write("_config.yml", "title: A course\nauthor: Us\nlogo: a\nyear: 1\n")
    course.write("index.md", "# A course\n")
    course.write("notebooks/01_first/figures/a.svg", "<svg>one</svg>\n")
    for name in (line.split()[-1] for line in TOC.splitlines() if "file:" in line):
        slug = name.partition("/0")[2].partition("/0")[2][2:]
        call = f'check("compiling.{slug}", answer)'
        cells = [
            cell("m-title", f"# About {slug}"),
            cell("setup", "from math import tau\nx = 1"),
            cell("example", "print(x)"),
            cell("m-task", f"### 1. Do {slug}\n\n![A](figures/a.svg)"),
            cell("exercise", f"answer = ...\n{call}", "exercise"),
            cell("solution", f"# Solution\nanswer = 0\nassert {call}", "solution"),
        ]
        course.save(cells, f"{name}.ipynb")
    return course


@pytest.fixture
def run(capsys):
    """Run a command, hold it to an exit code, and return all that it printed."""

    def run(*words, code=0):
        capsys.readouterr()
        result = cli.main([str(word) for word in words])
        printed = "".join(capsys.readouterr())
        assert result == code, printed
        return printed

    return run


@pytest.fixture
def copy(course, run, tmp_path):
    run("new", tmp_path / "내 강의 copy")
    return Folder(tmp_path.resolve() / "내 강의 copy")
