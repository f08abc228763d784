"""Downloads, in an environment with Colab's library versions. It is not Colab itself.

Run it with `pytest -m colab`, on Python 3.13. It installs about a gigabyte.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from bootstrap.environment import installed, venv_python
from bootstrap.installers import pip_settings, uv_settings
from jaxguide import versions
from jaxguide.book.downloads import standalone
from jaxguide.book.lessons import read_lesson
from jaxguide.book.wheel import write_wheel

pytestmark = pytest.mark.colab
HERE = Path(__file__).parent
RUN = """
import sys, nbformat
from nbclient import NotebookClient
notebook = nbformat.read(sys.argv[1], 4)
try:
    NotebookClient(notebook, timeout=900).execute()
finally:
    nbformat.write(notebook, sys.argv[1])
"""


@pytest.fixture(scope="module")
def colab(tmp_path_factory):
    """Run a lesson's download there, and return its outputs."""
    folder = tmp_path_factory.mktemp("colab")
    python = venv_python(folder / "env")
    env = uv_settings(pip_settings(Path(sys.executable))) | dict(os.environ)
    env |= {"COLAB_RELEASE_TAG": "test", "JUPYTER_PREFER_ENV_PATH": "1"}
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    wanted = ["-r", HERE / "versions.txt", "nbclient==0.10.2"]
    command = [*uv, "pip", "install", "--python", python, *wanted]
    subprocess.run(command, env=env, check=True)
    write_wheel(folder)

    def run(name):
        lesson = read_lesson(HERE.parents[1], f"notebooks/{name}")
        nbformat.write(standalone(lesson, folder.as_uri() + "/"), folder / "x.ipynb")
        done = subprocess.run([python, "-c", RUN, "x.ipynb"], cwd=folder, env=env)
        assert done.returncode == 0
        cells = json.loads((folder / "x.ipynb").read_bytes())["cells"]
        return [output for cell in cells for output in cell.get("outputs", [])]

    run.versions = lambda: installed(folder / "env")
    return run


@pytest.mark.parametrize(
    "name, has_plot",
    [
        ("02_basics_xla/02_jit_and_xla", False),
        ("04_optimizers/02_schedules", True),
        ("05_checkpointing/04_other_devices_and_export", False),
        ("09_performance/03_will_it_fit", True),
    ],
)
def test_a_download_runs(colab, name, has_plot):
    outputs = colab(name)
    assert "Correct." in "".join("".join(out.get("text", "")) for out in outputs)
    plots = [out for out in outputs if "image/png" in out.get("data", {})]
    assert not has_plot or plots[0]["metadata"]["image/png"]["alt"]
    now = colab.versions()
    assert now["jax"] == now["jaxlib"] == versions.tested()["jax"]
    assert (now["ipython"], now["ipykernel"]) == ("7.34.0", "6.17.1")
