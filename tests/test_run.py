"""run.py itself. tests/bootstrap has the set-up."""

import ast
import sys
from pathlib import Path

import pytest

import run


def test_gpu_fails_when_the_real_jax_is_on_the_cpu(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setattr(run, "cuda_for_driver", lambda with_torch: 13)
    monkeypatch.setattr(run, "set_up", lambda *args: None)
    monkeypatch.setattr(run, "venv_python", lambda venv: Path(sys.executable))
    monkeypatch.setattr(run, "hand_over", lambda *args: pytest.fail("it went on"))
    with pytest.raises(run.Problem, match="fell back to the CPU"):
        run.run(["test", "--gpu"])


def test_an_old_python_can_read_the_file_and_is_told(monkeypatch):
    for path in [Path(run.__file__), *run.ROOT.glob("bootstrap/*.py")]:
        ast.parse(path.read_text(encoding="utf-8"), feature_version=(3, 6))
    with monkeypatch.context() as patch, pytest.raises(run.Problem, match="3.9.*3.11"):
        patch.setattr(sys, "version_info", (3, 9, 18))
        run.run(["book"])


@pytest.mark.parametrize(
    "given, last",
    [
        ([], "--LabApp.default_url=/lab/tree/start_here.ipynb"),
        (["--no-browser"], "--no-browser"),
        (["notebooks/a/b.ipynb"], str(run.COPY / "notebooks/a/b.ipynb")),
    ],
)
def test_lab_prepares_the_copy_and_opens_there(monkeypatch, given, last):
    commands = []
    monkeypatch.setattr(run, "set_up", lambda *args: None)
    monkeypatch.setattr(run, "hand_over", lambda words, env: commands.append(words[2:]))
    run.run(["lab", *given])
    prepare, lab = commands
    assert prepare == ["jaxguide.workspace.new", str(run.COPY)]
    assert lab[:3] == ["jupyterlab", "--ServerApp.root_dir", str(run.COPY)]
    assert lab[-1] == last
