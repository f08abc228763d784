"""With the real compiler: `jaxguide cards install`, then `pytest -m cards`."""

import json
import os
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxguide import compile_for
from jaxguide.book.lessons import read_lesson
from jaxguide.cards import CardError
from jaxguide.cli import main

pytestmark = [pytest.mark.cards, pytest.mark.usefixtures("packages")]
DIRECT = Path(__file__).with_name("direct.py")


def test_the_lessons_recordings_match_a_live_compile(monkeypatch):
    """Where PyTorch is not installed, that is all but lesson 6.1's."""
    root = Path(__file__).parents[2]
    monkeypatch.chdir(root)
    paths = [] if find_spec("torch") else Path().glob("notebooks/*/*.ipynb")
    names = [path.with_suffix("").as_posix() for path in paths]
    chosen = [f"{n}.ipynb" for n in names if not read_lesson(root, n).needs.torch]
    assert main(["cards", "check", *chosen]) == 0


def test_a_cuda_build_of_jax_needs_no_other_compiler(packages, tmp_path):
    code = "import jaxguide; print(jaxguide.compile_for('T4', lambda x: x + 1, 2.0))"
    as_if_installed = {"PYTHONPATH": str(packages), "JAX_PLATFORMS": "cpu"}
    env = os.environ | as_if_installed | {"JAXGUIDE_CARDS_DIR": str(tmp_path)}
    said = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert f"live: compiled for the T4 with JAX {jax.__version__} and CUDA 13" in said


def test_figures_equal_those_of_compiling_with_the_plugin_loaded(packages):
    """With donation, a static argument, an unused one, a pytree class and a key."""
    case = runpy.run_path(str(DIRECT))
    program = compile_for("H100", case["STEP"], *case["ARGUMENTS"], rate=0.1)
    settings = {
        "PYTHONPATH": str(packages),
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": "--xla_gpu_cuda_data_dir=nvidia/cu13",
    }
    direct = subprocess.check_output(
        [sys.executable, DIRECT, "H100"], cwd=packages, env=os.environ | settings
    )
    assert [program.arguments, program.outputs, program.temporaries] == json.loads(
        direct
    )
    assert program.outputs < 1000 < program.temporaries
    assert program.label.startswith("live") and "direct.py" not in program.hlo
    assert not any(str(packages) in entry for entry in sys.path)


def test_a_function_with_no_arguments_is_compiled_for_the_card_and_may_not_fit():
    program = compile_for("T4", lambda: jnp.ones((100_000, 50_000)))
    assert program.outputs == 20 * 10**9 and not program.fits
    assert "loop_broadcast_fusion" in program.hlo or "wrapped_broadcast" in program.hlo


def test_closed_over_arrays_and_float64_are_counted():
    table = np.random.default_rng(0).random((500, 500))
    with jax.enable_x64():
        scale = jax.jit(lambda x: x * table, donate_argnums=0)
        program = compile_for("A100", scale, np.ones((500, 500)))
    assert program.arguments == program.constants == table.nbytes
    assert program.outputs == 0


def test_a_failed_compile_gives_xlas_reason():
    def wrong(x):  # cuBLAS is reached by this name, which takes two matrices
        return jax.ffi.ffi_call("__cublas$gemm", jax.typeof(x))(x)

    with pytest.raises(CardError, match="could not compile wrong for the A100: .+"):
        compile_for("A100", wrong, jnp.ones(3))
