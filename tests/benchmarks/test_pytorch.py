"""Telling a tool that is not installed from one that is broken."""

import sys

import numpy as np
import pytest

from jaxguide.benchmarks import pytorch
from jaxguide.benchmarks.contest import Unavailable


def test_no_pytorch_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(Unavailable, match="PyTorch is not installed"):
        pytorch.import_torch()


def test_a_broken_pytorch_is_not_missing(monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text("import its_dependency", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    with pytest.raises(ModuleNotFoundError, match="its_dependency"):
        pytorch.import_torch()


def test_no_compiler_is_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", str(tmp_path / "g++"))
    with pytest.raises(Unavailable, match="needs a C\\+\\+ compiler"):
        pytorch.require_compiler()


def test_no_python_headers_is_missing(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", sys.executable)
    monkeypatch.setattr("sysconfig.get_path", lambda name: str(tmp_path))
    with pytest.raises(Unavailable, match="C headers"):
        pytorch.require_compiler()


@pytest.mark.torch
def test_a_really_compiled_function_works_in_place():
    try:
        cube = pytorch.compiled(lambda x: x.copy_(x * x * x))
    except Unavailable as reason:
        pytest.skip(str(reason))
    x = pytorch.to_torch(np.arange(3, dtype=np.float32))
    cube(x)
    assert x.tolist() == [0, 1, 8]


@pytest.mark.torch
@pytest.mark.skipif(sys.platform == "win32", reason="there, PyTorch quotes its folders")
def test_a_folder_that_cannot_be_linked_from_is_named_as_the_cause(monkeypatch):
    def fail():
        raise RuntimeError("ld: cannot find Courses/lib")

    monkeypatch.setattr("torch.__file__", "/My Courses/torch/__init__.py")
    monkeypatch.setattr(pytorch, "_pass_folders_by_variable", fail)
    problem = pytorch._linking_problem.__wrapped__()
    assert "a space" in problem and "/My Courses/torch" in problem
    monkeypatch.setattr(pytorch, "_linking_problem", lambda: problem)
    monkeypatch.setenv("CXX", sys.executable)
    with pytest.raises(Unavailable, match="cannot link"):
        pytorch.require_compiler()
