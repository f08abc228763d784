"""The doctor with real processes: JAX itself, broken stand-ins, and nvidia-smi."""

import ast
import json
import os
import sys
import time
import venv
from pathlib import Path

import psutil
import pytest

from jaxguide.cli import main
from jaxguide.doctor import probe
from jaxguide.doctor.facts import Gpu
from jaxguide.doctor.gather import gather, probe_environment, read_nvidia_smi

posix = pytest.mark.skipif(
    sys.platform == "win32", reason="runs a script by its #! line"
)

# Answers any --query-gpu in the CSV form that nvidia-smi's manual describes.
NVIDIA_SMI = """
import sys
fields = sys.argv[1].removeprefix("--query-gpu=").split(",")
assert sys.argv[2:] == ["--format=csv,noheader,nounits"]
gpus = [("NVIDIA A100-SXM4-40GB", 40960, 4, 8.0), ("Tesla V100", "[N/A]", "[N/A]", 7.0)]
for index, (name, total, used, capability) in enumerate(gpus):
    row = {"index": index, "name": name, "driver_version": "580.65.06",
           "memory.total": total, "memory.used": used, "compute_cap": capability}
    print(*(row[field] for field in fields), sep=", ")
"""


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("JAX_", "XLA_", "CUDA_", "PYTHONPATH", "SHELL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def doctor(capsys):
    def run(*arguments):
        code = main(["doctor", "--json", "--timeout", "240", *map(str, arguments)])
        findings = json.loads(capsys.readouterr().out)["findings"]
        assert all(list(f) == ["severity", "title", "detail", "fix"] for f in findings)
        assert code == any(finding["severity"] == "error" for finding in findings)
        return findings

    return run


@pytest.fixture
def environment(tmp_path):
    """Make an environment without jaxguide, whose jax is the given source."""

    def make(source=None, **versions):
        folder = tmp_path / "내 env"
        venv.create(folder, symlinks=sys.platform != "win32")
        site = next(folder.rglob("site-packages"))
        if source is not None:
            (site / "jax.py").write_text(source, encoding="utf-8")
        for name, version in versions.items():
            info = site / f"{name}-{version}.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Version: {version}\n", encoding="utf-8")
        return folder

    return make


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def install(source):
        (tmp_path / "smi.py").write_text(source, encoding="utf-8")
        script = tmp_path / "nvidia-smi"
        line = f'exec "{sys.executable}" -S "{tmp_path}/smi.py" "$@"'
        script.write_text(f"#!/bin/sh\n{line}\n", encoding="utf-8")
        script.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return install


def test_real_jax_runs_and_nothing_is_written_or_leaked(doctor, monkeypatch, tmp_path):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "cache")
    monkeypatch.setenv("JAX_DUMP_IR_TO", "ir")
    monkeypatch.setenv("XLA_FLAGS", "--xla_dump_to=dump")
    monkeypatch.setenv("JAX_SERVICE_TOKEN", "hunter2")
    findings = doctor()
    assert "JAX compiles and runs on 1 x cpu" in [f["title"] for f in findings]
    working = next(f for f in findings if f["title"] == "These libraries load")
    assert all(name in working["detail"] for name in ("flax", "optax", "matplotlib"))
    assert not any(finding["severity"] == "error" for finding in findings)
    assert "hunter2" not in str(findings) and not list(tmp_path.iterdir())


def test_real_xla_dies_on_a_flag_and_the_fix_keeps_the_others(doctor, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_nonsense=1 --xla_cpu_enable_fast_math=false")
    first = doctor()[0]
    assert first["title"] == "XLA rejects --xla_nonsense=1 in XLA_FLAGS"
    assert "fast_math=false" in first["fix"] and "nonsense" not in first["fix"]


def test_an_environment_without_jax(doctor, environment):
    folder = environment()
    first = doctor("--python", folder)[0]
    assert "not installed" in first["title"] and str(folder) in first["fix"]


def test_versions_are_read_although_the_import_fails(doctor, environment):
    folder = environment("raise RuntimeError('한글')", jax="0.7.2", jaxlib="0.10.2")
    first = doctor("--python", folder)[0]
    assert first["title"] == "jaxlib 0.10.2 does not match jax 0.7.2"
    assert "RuntimeError: 한글" in first["detail"]
    assert not list(folder.rglob("__pycache__"))


@pytest.mark.parametrize(
    "source, words",
    [
        (
            "import os; os.write(2, b'\\xff Check failed\\n'); os.abort()",
            "Check failed",
        ),
        ("import os; os._exit(0)", "exit code 0"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("print('x' * 5_000_000); raise ImportError('noisy')", "ImportError: noisy"),
    ],
)
def test_survives_however_the_import_ends(doctor, environment, source, words):
    first = doctor("--python", environment(source))[0]
    assert first["severity"] == "error" and words in first["detail"]


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Put a library of this source ahead of the real one."""
    site = tmp_path / "site"
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(name, version, source):
        (site / f"{name}-{version}.dist-info").mkdir(parents=True)
        metadata = site / f"{name}-{version}.dist-info" / "METADATA"
        metadata.write_text(f"Version: {version}\n", encoding="utf-8")
        (site / f"{name}.py").write_text(source, encoding="utf-8")

    return install


def test_broken_libraries_are_named_once_each_with_a_fix(doctor, stand_in, tmp_path):
    stand_in("chex", "0.1.7", "import jax; jax.random.KeyArray")
    stand_in("optax", "0.1.7", "import chex")
    stand_in("flax", "0.8.5", "class linen:\n def Dense(n): raise KeyError('level')")
    stand_in("equinox", "0.9", "import os; os.abort()")
    (tmp_path / "optax.py").write_text("open('ran', 'w')", encoding="utf-8")
    errors = {f["title"]: f for f in doctor() if f["severity"] == "error"}
    chex, flax, *_ = errors.values()
    assert list(errors) == [
        "chex 0.1.7 fails when it is imported",
        "flax 0.8.5 fails when it is used",
        "equinox 0.9 fails when it is tried",
        "optax.py in the current folder hides the real optax",
    ]
    assert "KeyArray" in chex["detail"] and "also stops optax" in chex["detail"]
    assert "--upgrade flax" in flax["fix"] and "jax==" in flax["fix"]
    assert not (tmp_path / "ran").exists()


def test_a_flax_whose_nnx_does_not_import_is_an_error(doctor, monkeypatch, tmp_path):
    broken = "import sys; sys.modules['flax.nnx.graphlib'] = None"
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(broken, encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    first = doctor()[0]
    assert first["severity"] == "error" and "flax.nnx.graphlib" in first["detail"]


@posix
def test_a_hang_is_cut_short_and_leaves_no_process(doctor, environment, nvidia_smi):
    nvidia_smi("import time; time.sleep(600)")
    folder, began = environment("import time; time.sleep(600)"), time.monotonic()
    before = set(psutil.Process().children())
    findings = doctor("--python", folder, "--timeout", 1)
    assert time.monotonic() - began < 120
    assert any(f["fix"].endswith("--timeout 60") for f in findings)
    assert not psutil.wait_procs(set(psutil.Process().children()) - before, 120)[1]


@posix
def test_several_gpus_are_read_from_nvidia_smi(environment, nvidia_smi):
    nvidia_smi(NVIDIA_SMI)
    facts = gather(str(environment() / "bin/python"), 240, os.environ)
    assert facts.nvidia.gpus == [
        Gpu(0, "NVIDIA A100-SXM4-40GB", "580.65.06", 40960, 4, (8, 0)),
        Gpu(1, "Tesla V100", "580.65.06", None, None, (7, 0)),
    ]


@posix
def test_a_failing_driver(doctor, environment, nvidia_smi):
    message = "Failed to initialize NVML: Driver/library version mismatch"
    nvidia_smi(f"print({message!r}); raise SystemExit(18)")
    findings = doctor("--python", environment())
    assert any(message in f["detail"] and f["fix"] == "sudo reboot" for f in findings)


def test_a_driver_too_old_to_report_compute_capability():
    refusal = 'Field "compute_cap" is not a valid field to query.\n'
    nvidia = read_nvidia_smi(0, "0, Tesla K80, 470.256.02, 11441, 0\r\n", refusal)
    assert nvidia.gpus == [Gpu(0, "Tesla K80", "470.256.02", 11441, 0, None)]


def test_the_probe_reserves_no_gpu_and_starts_no_tpu(tmp_path):
    asked = {"XLA_PYTHON_CLIENT_PREALLOCATE": "true", "JAX_PLATFORMS": "tpu,cpu"}
    env = probe_environment({**asked, "TPU_LIBRARY_PATH": "x"}, tmp_path)
    assert env["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    assert env["JAX_PLATFORMS"] == "cpu" and "TPU_LIBRARY_PATH" not in env


def test_kernels_and_local_files_are_found_but_not_run(doctor, environment, tmp_path):
    other = json.dumps({"argv": [sys.executable, "-m", "ipykernel"]})
    for name, text in {"python3": other, "damaged": "{", "empty": "[]"}.items():
        folder = tmp_path / "jupyter/kernels" / name
        folder.mkdir(parents=True)
        (folder / "kernel.json").write_text(text, encoding="utf-8")
    (tmp_path / "jax.py").write_text("open('ran', 'w')", encoding="utf-8")
    titles = [finding["title"] for finding in doctor("--python", environment())]
    assert 'The Jupyter kernel "python3" runs another Python' in titles
    assert "jax.py in the current folder hides the real jax" in titles
    assert not (tmp_path / "ran").exists()


@posix
def test_a_program_that_is_not_python(doctor):
    assert "did not run as Python" in doctor("--python", "false")[0]["title"]


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--python", "nowhere/python"], "no Python at"),
        (["--python", "."], "no Python at"),
        (["--python", ""], "no Python at"),
        (["--timeout", "0"], "seconds"),
        (["--timeout", "nan"], "seconds"),
        (["--timeout", "soon"], "seconds"),
    ],
)
def test_a_bad_argument_gets_a_sentence(arguments, words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["doctor", *arguments])
    assert words in capsys.readouterr().err


def test_the_probe_suits_an_old_python_with_nothing_installed():
    tree = ast.parse(Path(probe.__file__).read_bytes(), feature_version=(3, 7))
    nodes = list(ast.walk(tree))
    imported = [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    imported += [n.names[0].name for n in nodes if isinstance(n, ast.Import)]
    outside = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    assert outside == {"jax", "numpy"}  # the subjects of the examination
