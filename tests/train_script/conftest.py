import sys
from importlib import util

import jax
import pytest
from train_runs import SCRIPT, TEXT


@pytest.fixture
def script(monkeypatch):
    """A new copy of the module, in which a test may replace parts as a reader does."""
    spec = util.spec_from_file_location("train_under_test", SCRIPT)
    module = util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, module)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, quick_compiles):
    """Work in a folder that holds the user's text, with Hangul in both names."""
    here = tmp_path / "내 실험"
    here.mkdir()
    (here / "우리 글.txt").write_bytes(TEXT.encode())
    monkeypatch.chdir(here)
    for name in ("WORLD_SIZE", "SLURM_STEP_NODELIST"):
        monkeypatch.delenv(name, raising=False)
    with jax.default_matmul_precision("highest"):
        yield here
