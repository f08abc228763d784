"""What the first release promised: its interface, and its readers' folders.

interface.json lists the names that its docs showed and today's still do. course.zip is
what its `jaxguide new` wrote, and is never edited.
"""

import json
import re
import zipfile
from html import escape
from pathlib import Path

import pytest

import jaxguide
from jaxguide import check, cli, run_python
from jaxguide.book.contents import table_of_contents
from jaxguide.book.lessons import read_lesson
from jaxguide.errors.catalogue import areas
from jaxguide.errors.index import CATALOGUE_SCRIPT

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASED = json.loads((HERE / "interface.json").read_bytes())


@pytest.fixture
def folder(tmp_path):
    with zipfile.ZipFile(HERE / "course.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_the_names_still_import():
    from jaxguide.benchmarks import recorded_gpu_run

    assert set(RELEASED["names"]) <= set(jaxguide.__all__) <= set(dir(jaxguide))
    assert callable(recorded_gpu_run) and callable(jaxguide.load_ipython_extension)


@pytest.mark.parametrize("command, flags", RELEASED["commands"].items())
def test_the_commands_keep_their_flags(capsys, command, flags):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    assert set(flags) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))


def test_the_exercises_still_give_a_verdict():
    verdicts = [check(name) for name in RELEASED["exercises"]]
    assert verdicts and not any(verdicts)


def test_pages_keep_their_addresses_and_exercises_their_cells(folder):
    def exercises(root, name):
        cells = read_lesson(root, name).notebook.cells
        return {c.id for c in cells if "exercise" in c.metadata.get("tags", [])}

    released = table_of_contents(folder)
    assert released.items() <= table_of_contents(ROOT).items()
    for name in (name for name in released if name.startswith("notebooks/")):
        assert exercises(folder, name) <= exercises(ROOT, name), name


def test_a_released_folder_builds(folder):
    """Two lessons run. To save minutes, the others keep only their prose."""
    running = {"02_jit_and_xla": "2 compilations", "04_broken_installs": "doctor"}
    for path in folder.glob("notebooks/*/*.ipynb"):
        if path.stem not in running:
            notebook = json.loads(path.read_bytes())
            notebook["cells"] = [c for c in notebook["cells"] if "outputs" not in c]
            path.write_text(json.dumps(notebook), encoding="utf-8")
    run_python("-m", "jaxguide", "build", folder, timeout=900, show=False)

    site = folder / "_build" / "html"
    for name, output in running.items():
        page = next(site.glob(f"notebooks/*/{name}.html")).read_text(encoding="utf-8")
        assert output in page and page.count("Correct.") >= 2
    index = (site / "reference" / "errors.html").read_text(encoding="utf-8")
    assert 'id="paste-box"' in index and (site / CATALOGUE_SCRIPT).is_file()

    for area in areas():
        address = f"errors/{area.name}.html"
        text = (site / "reference" / address).read_text(encoding="utf-8")
        for entry in area.entries:
            assert f'href="{address}#{entry.id}"' in index
            assert f'<section id="{entry.id}">\n<h2>{escape(entry.title)}<' in text
        for lesson in re.findall(r'See <a href="([^"]+)"', text):
            assert (site / "reference" / "errors" / lesson).is_file()
