"""Updating the folders of releases 0.1 and 0.2, which hold no text to merge against.

The archives are what each release's `jaxguide new` wrote. They are never edited.
"""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

from jaxguide import run_python
from jaxguide.course.notebooks import stamped

RELEASED = Path(__file__).parents[1] / "released"
LESSON = "notebooks/02_basics_xla/02_jit_and_xla.ipynb"
SCRIPT = "notebooks/08_training/train.py"


@pytest.fixture(params=["course.zip", "course-0.2.zip"])
def old(request, tmp_path, folder_at):
    with zipfile.ZipFile(RELEASED / request.param) as archive:
        archive.extractall(tmp_path / "old")
    return folder_at(tmp_path / "old")


def test_untouched_it_becomes_todays_course_without_jax(old, run, tmp_path, folder_at):
    script = (
        "import sys; from jaxguide.cli import main; main(['update', sys.argv[1]]); "
        "main(['progress', sys.argv[1]]); "
        "assert not {'jax', 'numpy', 'nbformat', 'IPython'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, str(old)])
    assert b"is up to date" in printed and b"Please look" not in printed
    run("new", tmp_path / "new")
    ours, new = old.files(hidden=False), folder_at(tmp_path / "new").files(hidden=False)
    del ours["start_here.ipynb"], new["start_here.ipynb"]
    for name, content in new.items():  # a notebook with no change is not rewritten
        assert content in (ours[name], stamped(name, ours[name])), name


@pytest.mark.parametrize("old", ["course-0.2.zip"], indirect=True)
def test_progress_an_edited_script_and_backups_come_through(old, run):
    old.replace(SCRIPT, "option(600,", "option(900,")
    old.write(".jaxguide/before/old.ipynb", "a token")
    assert "look" not in run("update", old)
    assert "option(900," in old.read(SCRIPT) and "jax==" in old.read(SCRIPT)
    assert "Solved 1 of" in run("progress", old)
    assert old.read(".jaxguide/before/.gitignore") == "*\n"


def test_every_answer_note_and_edit_survives(old, run):
    typed = {}
    for name in (
        name for name in old.files() if name.endswith(".ipynb") and "/" in name
    ):
        cells = old.cells(name)
        for number, cell in enumerate(cells):
            if number % 7 == 1 or cell["metadata"].get("tags") == ["exercise"]:
                cell["source"] = "".join(cell["source"]) + f"\n# mine {number}"
        cells.insert(5, old.cell("m-own", "My note: # mine"))
        old.save(cells, name)
        typed[name] = {text for text in old.sources(name) if "# mine" in text}
    assert "you and the course both changed" in run("update", old)
    for name, texts in typed.items():
        assert texts <= set(old.sources(name))
        nbformat.validate(json.loads((old / name).read_bytes()))


@pytest.mark.parametrize("old", ["course.zip"], indirect=True)
def test_a_worked_in_folder_still_builds(old, run):
    """One lesson runs. To save minutes, the others keep only their prose."""
    answer = "def f(x, k, scale):\n    return scale * jnp.sort(x)[-k:].mean()\n"
    answer += 'f = jax.jit(f, static_argnames="k")'
    answer += '\nprint("mine:", check("compiling.top_mean", f).passed)'
    old.edit("cd5578f6", answer, printed="saved\n", name=LESSON)
    old.edit("ba34dc07", "raise ValueError('my old imports')", name=LESSON)
    old.write("notes.md", "# My notes\n")
    old.write("_toc.yml", old.read("_toc.yml") + "      - file: notes\n")
    old.replace("_config.yml", "JAX Field Guide\n", "My Field Guide\n")
    (old / "notebooks/04_optimizers/02_schedules.ipynb").unlink()
    run("update", old)
    for name in old.files(hidden=False):
        if name.endswith(".ipynb") and name != LESSON:
            old.save([c for c in old.cells(name) if "outputs" not in c], name)
    run_python("-m", "jaxguide", "build", old, timeout=900, show=False)
    page = old.read(f"_build/html/{LESSON.removesuffix('.ipynb')}.html")
    for text in ("mine: True", "my old imports", "My Field Guide", "My notes"):
        assert text in page
    assert not (old / ".jaxguide/solved").exists()  # a build solves nothing
