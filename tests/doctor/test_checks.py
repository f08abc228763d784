"""Each kind of machine, described as facts, gets the right finding and fix."""

from dataclasses import replace

import pytest

from jaxguide import versions
from jaxguide.doctor.checks import diagnose
from jaxguide.doctor.command import render
from jaxguide.doctor.facts import (
    Facts,
    Gpu,
    Kernel,
    Nvidia,
    Package,
    Python,
    Start,
    Trial,
)

PIP = "/env/bin/python -m pip"
JAX = Package("jax", "0.10.2", ["jaxlib<=0.10.2,>=0.10.1", "numpy>=2.0"])
BASE = [
    JAX,
    Package("jaxlib", "0.10.2"),
    Package("numpy", "2.4.6"),
    Package("pip", "26"),
]
ON_CPU = Start("done", backend="cpu", devices=["cpu"], options=["jax_debug_nans"])
ON_GPU = Start("done", backend="gpu", devices=["NVIDIA A100"])
NO_LIBRARIES = replace(
    ON_CPU, log="RuntimeError: Unable to load CUDA. Is it installed?"
)


def machine(*packages, without=(), start=ON_CPU, gpus=(), python=None, **facts):
    """A healthy CPU install, with some packages added or replaced."""
    gone = {*without, *(package.name for package in packages)}
    installed = [*packages, *(p for p in BASE if p.name not in gone)]
    origins = {p.name: f"/env/site/{p.name}/__init__.py" for p in installed}
    described = Python(
        "/env/bin/python", "/env", "3.12.1", packages=installed, user_site="/home/site"
    )
    facts.setdefault("nvidia", Nvidia(list(gpus)))
    described = replace(described, **{"origins": origins, **(python or {})})
    return Facts(described, start, **facts)


def raises(error, stage="import"):
    return Start(stage, error=error)


def gpu(index=0, name="A100", driver="580.65.06", used=0, capability=(8, 0)):
    return Gpu(index, name, driver, 40000, used, capability)


def plugin(major, version="0.10.2", cudnn="9.20"):
    needs = f'nvidia-cudnn-cu{major}>=9.8; extra == "with-cuda"'
    return [
        Package(f"jax-cuda{major}-plugin", version, [needs]),
        Package(f"jax-cuda{major}-pjrt", version),
        *([Package(f"nvidia-cudnn-cu{major}", cudnn)] if cudnn else []),
    ]


def torch(major, cudnn):
    pin = f'nvidia-cudnn-cu{major}=={cudnn}; platform_system == "Linux"'
    return Package("torch", "2.13.0", [pin])


def stopped(cpu_seconds, place="/env/site/jax/x.py, line 1", loading=False):
    pulses = [(0, 0.1, 90, place), (3.5, 0.1 + cpu_seconds, 90 + loading, place)]
    return Start("import", exit_code=None, pulses=pulses)


def with_variables(*packages, start=ON_CPU, gpus=(), **variables):
    return machine(*packages, start=start, gpus=gpus, variables=variables)


def problems(facts):
    return [finding for finding in diagnose(facts) if finding.severity != "ok"]


HEALTHY = {
    "cpu": machine(),
    "older jaxlib that jax allows": machine(Package("jaxlib", "0.10.1")),
    "nightly": machine(Package("jaxlib", "0.10.2.dev20260101")),
    "gpu": machine(*plugin(13), gpus=[gpu(), gpu(1)], start=ON_GPU),
    "old card with the cuDNN for it": machine(
        *plugin(12, cudnn="9.10.2.21"), gpus=[gpu(capability=(7, 0))], start=ON_GPU
    ),
    "system CUDA": machine(
        *plugin(12, cudnn=None),
        gpus=[gpu()],
        start=ON_GPU,
        library_path={"/usr/local/cuda/lib64": ["libcudnn.so.9"]},
    ),
    "old driver with compatibility package": machine(
        *plugin(13), gpus=[gpu(driver="535.1")], start=ON_GPU
    ),
    "torch on the same CUDA": machine(
        *plugin(13), torch(13, "9.20"), gpus=[gpu()], start=ON_GPU
    ),
    "CPU torch that lists CUDA pins": machine(
        *plugin(12), torch(13, "9.20"), gpus=[gpu()], start=ON_GPU
    ),
    "GPU chosen by UUID": with_variables(
        *plugin(13), gpus=[gpu()], start=ON_GPU, CUDA_VISIBLE_DEVICES="GPU-8932f937"
    ),
    "login node": with_variables(*plugin(13), JAX_PLATFORMS="cpu"),
    "ordinary variables": with_variables(
        CUDA_HOME="/opt", JAX_DEBUG_NANS="1", XLA_PYTHON_CLIENT_MEM_FRACTION=".5"
    ),
    "conda's Python, pip's JAX": machine(python={"conda": {"python": "3.12.1"}}),
    "conda's JAX": machine(python={"conda": {"jax": "0.10.2", "jaxlib": "0.10.2"}}),
    "mac": machine(python={"system": "Darwin", "machine": "arm64"}),
    "registered kernel": machine(
        kernels=[
            Kernel("python3", "/x/python", False),
            Kernel("a", "/env/python", True),
        ]
    ),
}

# A machine with one problem; then its severity, part of its title, the end of its fix.
BROKEN = [
    # Python, the system and the processor
    (
        machine(
            without=["jax", "jaxlib"], start=raises("x"), python={"version": "3.8.18"}
        ),
        ("error", "3.8.18 is too old", "uv pip install --python jax-env jax"),
    ),
    (
        machine(python={"version": "3.10.1", "conda": {"python": "3.10.1"}}),
        (
            "warning",
            "too old",
            "conda create -n jax-env -c conda-forge python=3.13 jax",
        ),
    ),
    (
        machine(start=raises("AVX"), python={"system": "Darwin", "rosetta": True}),
        ("error", "Rosetta", "jax-env jax"),
    ),
    (machine(python={"system": "Darwin"}), ("warning", "macOS on x86_64", "")),
    (machine(start=raises("x"), python={"lacks_avx": True}), ("error", "AVX", "")),
    (
        machine(without=["jaxlib"], start=raises("x"), python={"bits": 32}),
        ("error", "32-bit", "jax-env jax"),
    ),
    (
        machine(without=["jaxlib"], start=raises("x"), python={"musl": True}),
        ("error", "musl", ""),
    ),
    (machine(python={"release": "4.4.0-19041-Microsoft"}), ("warning", "WSL1", "2")),
    (
        machine(
            python={"release": "6.6-microsoft-standard-WSL2", "prefix": "/mnt/c/e"}
        ),
        ("warning", "Windows drive", "jax-env jax"),
    ),
    (
        machine(python={"encoding": "cp949"}, shell="powershell"),
        ("warning", "cp949", "$env:PYTHONUTF8 = '1'"),
    ),
    # Packages
    (
        machine(without=["jax"], start=raises("x"), gpus=[gpu(driver="550.1")]),
        ("error", "JAX is not installed", f'{PIP} install "jax[cuda12]"'),
    ),
    (
        machine(without=["jax", "pip"], start=raises("x"), python={"made_by_uv": True}),
        ("error", "not installed", "uv pip install --python /env/bin/python jax"),
    ),
    (
        machine(without=["jax", "pip"], start=raises("x")),
        ("error", "not installed", f"-m ensurepip\n{PIP} install jax"),
    ),
    (
        machine(without=["jax"], start=raises("x"), python={"managed": True}),
        (
            "error",
            "not installed",
            "venv jax-env\njax-env/bin/python -m pip install jax",
        ),
    ),
    (
        machine(without=["jaxlib"], start=raises("x")),
        ("error", "jaxlib is not installed", '"jaxlib<=0.10.2,>=0.10.1"'),
    ),
    (
        machine(Package("jaxlib", "0.7.2"), start=raises("x")),
        (
            "error",
            "jaxlib 0.7.2 does not match",
            '"jax==0.10.2" "jaxlib<=0.10.2,>=0.10.1"',
        ),
    ),
    (
        machine(Package("jax", "0.4.1"), start=raises("x")),
        ("error", "does not match jax 0.4.1", "install --upgrade jax jaxlib"),
    ),
    (
        machine(Package("numpy", "1.26.4"), start=raises("SystemError")),
        ("error", "numpy 1.26.4", f'{PIP} install "jax==0.10.2" "numpy>=2.0"'),
    ),
    (
        machine(Package("flax", "0.13", ["jax>=0.12", "not a requirement!"])),
        ("warning", "flax 0.13", '"jax==0.10.2" flax'),
    ),
    (
        machine(Package("jax-metal", "0.1.1"), start=raises("x", "compute")),
        ("error", "jax-metal", "uninstall -y jax-metal"),
    ),
    (
        machine(python={"conda": {"jax": "0.10.2", "jaxlib": "0.9.0"}}),
        (
            "warning",
            "partly by conda",
            "create -n jax-env -c conda-forge python=3.12 jax",
        ),
    ),
    (
        machine(Package("numpy", "2.10.0"), Package("numpy", "2.9.0")),
        (
            "warning",
            "twice",
            f'-y numpy\n{PIP} uninstall -y numpy\n{PIP} install "numpy==2.10.0"',
        ),
    ),
    (
        machine(
            Package("jaxlib", "0.7.2"),
            start=raises("x"),
            python={"conda": {"jax": "0.10.2", "jaxlib": "0.7.2"}},
            variables={"MAMBA_EXE": "/bin/micromamba"},
        ),
        (
            "error",
            "does not match",
            "/bin/micromamba install -p /env -c conda-forge "
            '"jax==0.10.2" "jaxlib<=0.10.2,>=0.10.1"',
        ),
    ),
    (
        machine(
            Package("jaxlib", "0.10.2", installer="conda"),
            Package("jaxlib", "0.7.2"),
            start=raises("x"),
            python={"conda": {"jax": "0.10.2", "jaxlib": "0.10.2"}},
        ),
        ("error", "partly by conda", "python=3.12 jax"),
    ),
    (
        machine(
            Package("numpy", "1.26.4"),
            start=raises("x"),
            python={"conda": {"numpy": "1.26.4"}},
        ),
        ("error", "numpy 1.26.4", 'conda install -p /env -c conda-forge "numpy>=2.0"'),
    ),
    # GPUs
    (machine(gpus=[gpu()]), ("warning", "not using the A100", '"jax[cuda13]==0.10.2"')),
    (
        machine(gpus=[gpu(), gpu(1, "V100", capability=(7, 0))]),
        ("warning", "not using", '"jax[cuda12]==0.10.2" "nvidia-cudnn-cu12<9.11"'),
    ),
    (
        machine(*plugin(12), gpus=[gpu(0, "V100", capability=(7, 0))], start=ON_GPU),
        ("warning", "9.20 does not support the V100", '"nvidia-cudnn-cu12<9.11"'),
    ),
    (
        machine(torch(12, "9.10"), Package("nvidia-cudnn-cu12", "9.10"), gpus=[gpu()]),
        ("warning", "not using", '"jax[cuda12]==0.10.2"'),
    ),
    (
        machine(gpus=[gpu()], python={"system": "Windows", "machine": "AMD64"}),
        ("warning", "native Windows", "wsl --install"),
    ),
    (
        machine(*plugin(13), gpus=[gpu(driver="550.54")]),
        (
            "error",
            "550.54 is too old for CUDA 13",
            "uninstall -y jax-cuda13-plugin jax-cuda13-pjrt nvidia-cudnn-cu13\n"
            f'{PIP} install "jax[cuda12]==0.10.2"',
        ),
    ),
    (
        machine(*plugin(12), gpus=[gpu(driver="470.1")]),
        ("error", "470.1 is too old", ""),
    ),
    (
        machine(*plugin(12), gpus=[gpu(name="K80", capability=(3, 7))]),
        ("error", "K80 is too old", "JAX_PLATFORMS=cpu"),
    ),
    (
        machine(*plugin(12, cudnn=None), gpus=[gpu()], start=NO_LIBRARIES),
        ("error", "without the CUDA libraries", f'{PIP} install "jax[cuda12]==0.10.2"'),
    ),
    (
        machine(*plugin(12, "0.7.2"), gpus=[gpu()]),
        ("error", "jax-cuda12-plugin 0.7.2", '"jax[cuda12]==0.10.2"'),
    ),
    (
        machine(*plugin(12), *plugin(13), gpus=[gpu()], start=ON_GPU),
        (
            "error",
            "both",
            f'cudnn-cu12 nvidia-cudnn-cu13\n{PIP} install "jax[cuda13]==0.10.2"',
        ),
    ),
    (machine(*plugin(13)), ("warning", "no NVIDIA driver", "export JAX_PLATFORMS=cpu")),
    (machine(nvidia=Nvidia(on_pci_bus=True)), ("warning", "no driver", "")),
    (machine(nvidia=Nvidia(timed_out=True)), ("warning", "did not answer", "")),
    (
        machine(*plugin(13), nvidia=Nvidia(failure="Driver/library version mismatch")),
        ("error", "driver is not working", "sudo reboot"),
    ),
    (
        machine(nvidia=Nvidia(failure="x"), python={"release": "6-microsoft-WSL2"}),
        ("warning", "driver is not working", "`wsl --shutdown` in PowerShell."),
    ),
    (machine(*plugin(13), gpus=[gpu()]), ("error", "fell back", 'jax.devices()"')),
    (
        machine(*plugin(13), gpus=[gpu(used=39000), gpu(1)], start=ON_GPU),
        ("warning", "GPU 0 is nearly full", "export CUDA_VISIBLE_DEVICES=1"),
    ),
    (
        machine(
            *plugin(13),
            gpus=[gpu()],
            python={"wheel_libraries": ["/env/nvidia/lib/libcudnn.so.9"]},
            library_path={
                "/mpi": ["libmpi.so"],
                "/old": ["libcudnn.so.9"],
                "/older": ["libcudnn.so.8"],
                "/env/nvidia/lib": ["libcudnn.so.9"],
            },
        ),
        ("error", "LD_LIBRARY_PATH", "LD_LIBRARY_PATH=/mpi:/older:/env/nvidia/lib"),
    ),
    (
        machine(*plugin(12, cudnn="8.9"), torch(12, "8.9"), gpus=[gpu()]),
        (
            "error",
            "PyTorch pins",
            f'cpu "torch==2.13.0"\n{PIP} install "jax[cuda12]==0.10.2"',
        ),
    ),
    (
        machine(*plugin(12, cudnn="8.9"), gpus=[gpu()]),
        ("error", "do not fit", '"jax[cuda12]==0.10.2"'),
    ),
    (
        machine(
            *plugin(12),
            torch(13, "9.20"),
            Package("nvidia-cudnn-cu13", "9.20"),
            gpus=[gpu()],
        ),
        (
            "error",
            "PyTorch is built for CUDA 13",
            '"jax[cuda13]==0.10.2" "nvidia-cudnn-cu13==9.20"',
        ),
    ),
    # Variables
    (
        with_variables(*plugin(13), gpus=[gpu()], JAX_PLATFORMS="cpu"),
        ("warning", "keeps JAX off", "unset JAX_PLATFORMS"),
    ),
    (
        with_variables(*plugin(13), gpus=[gpu()], CUDA_VISIBLE_DEVICES=""),
        ("warning", "hides every GPU", "unset CUDA_VISIBLE_DEVICES"),
    ),
    (
        with_variables(
            *plugin(13),
            gpus=[gpu()],
            start=raises("x", "devices"),
            CUDA_VISIBLE_DEVICES="2,0",
        ),
        ("error", "hides every GPU", "unset CUDA_VISIBLE_DEVICES"),
    ),
    (
        with_variables(
            *plugin(13), gpus=[gpu()], start=ON_GPU, CUDA_VISIBLE_DEVICES="0,4"
        ),
        ("warning", "not there", "export CUDA_VISIBLE_DEVICES=0"),
    ),
    (
        with_variables(
            *plugin(13),
            gpus=[gpu(), gpu(1, "T4")],
            start=ON_GPU,
            CUDA_VISIBLE_DEVICES="1",
        ),
        ("warning", "may not be", "export CUDA_DEVICE_ORDER=PCI_BUS_ID"),
    ),
    (
        with_variables(start=raises("AssertionError", "devices"), JAX_PLATFORMS="cuda"),
        ("error", "JAX_PLATFORMS=cuda", "unset JAX_PLATFORMS"),
    ),
    (
        with_variables(
            *plugin(13), gpus=[gpu()], start=raises("x", "devices"), JAX_PLATFORMS="gpu"
        ),
        ("error", "JAX_PLATFORMS=gpu", "export JAX_PLATFORMS=cuda"),
    ),
    (
        with_variables(
            start=raises("Backend 'CPU' is not in", "devices"), JAX_PLATFORMS="CPU"
        ),
        ("error", "does not have", "unset JAX_PLATFORMS"),
    ),
    (
        with_variables(
            start=raises("Unknown backend cpuu. Available", "devices"),
            JAX_PLATFORM_NAME="cpuu",
        ),
        ("error", "does not have", "unset JAX_PLATFORM_NAME"),
    ),
    (with_variables(JAX_PLATFORMS="tpu"), ("error", "=tpu", "unset JAX_PLATFORMS")),
    (
        with_variables(
            start=raises(
                "ValueError: invalid truth value 'x' for environment 'JAX_ENABLE_X64'"
            ),
            JAX_ENABLE_X64="x",
        ),
        ("error", "rejects", "unset JAX_ENABLE_X64"),
    ),
    (
        with_variables(
            start=Start(
                "devices", exit_code=1, log="Unknown flags in XLA_FLAGS: --a=1 --c"
            ),
            XLA_FLAGS="--a=1 --ab=2 --c",
        ),
        ("error", "--a=1 --c in", "export XLA_FLAGS=--ab=2"),
    ),
    (
        with_variables(
            XLA_CLIENT_MEM_FRACTION=".5", XLA_PYTHON_CLIENT_MEM_FRACTION=".5"
        ),
        ("warning", "both set", "unset XLA_PYTHON_CLIENT_MEM_FRACTION"),
    ),
    (
        with_variables(*plugin(13), gpus=[gpu()], XLA_CLIENT_MEM_FRACTION="50%"),
        ("error", "not a fraction", "export XLA_CLIENT_MEM_FRACTION=0.50"),
    ),
    (
        with_variables(XLA_PYTHON_CLIENT_ALLOCATOR="x"),
        ("warning", "not an allocator", ""),
    ),
    (
        with_variables(XLA_PYTHON_CLIENT_PREALLOCATE="FALSE"),
        ("warning", "on", "=false"),
    ),
    (
        with_variables(CUDA_DEVICE_ORDER="pci"),
        ("warning", "not an order", "=PCI_BUS_ID"),
    ),
    (with_variables(JAX_DISABLE_JIT="True"), ("warning", "is on", "JAX_DISABLE_JIT")),
    (
        with_variables(JAX_DEBUG_NAN="1"),
        ("warning", "Nothing reads", "JAX_DEBUG_NANS=1"),
    ),
    (
        with_variables(XLA_CLIENT_PREALLOCATE="false"),
        ("warning", "Nothing reads", "export XLA_PYTHON_CLIENT_PREALLOCATE=false"),
    ),
    # The workspace
    (
        machine(local_modules=["jax.py", "train.py"]),
        ("error", "hides the real jax", "mv jax.py my_jax.py"),
    ),
    (
        machine(
            python={"origins": {"jax": "/x/jax.py"}}, variables={"PYTHONPATH": "/x"}
        ),
        ("warning", "PYTHONPATH hides", "unset PYTHONPATH"),
    ),
    (
        machine(
            Package("numpy", "2.4.6", folder="/home/site"),
            python={"conda": {"python": "3"}},
        ),
        ("warning", "outside the conda", "export PYTHONNOUSERSITE=1"),
    ),
    (
        machine(Package("ipykernel", "7"), kernels=[Kernel("jax", "/x/python", False)]),
        ("warning", "another Python", "-m ipykernel install --user --name jax-new"),
    ),
    # Failures that nothing above explains
    (
        machine(start=Start("import", exit_code=-11)),
        (
            "error",
            "crashes while importing",
            '--no-deps "jax==0.10.2" "jaxlib==0.10.2"',
        ),
    ),
    (machine(start=raises("ImportError: DLL load failed")), ("error", "fails", "x64")),
    (
        machine(start=raises("ValueError: numpy.dtype size changed")),
        ("error", "fails", "scipy ml_dtypes"),
    ),
    (machine(Package("libtpu", "0.0.42")), ("warning", "TPU was not tried", "")),
    # Asleep, spinning; then still loading, short of CPU, and waiting for a disk.
    (machine(start=stopped(0)), ("error", "hangs", "--timeout 60")),
    (machine(start=stopped(3.4)), ("error", "hangs", "--timeout 60")),
    (machine(start=stopped(0, loading=True)), ("warning", "timed out", "--timeout 60")),
    (machine(start=stopped(0.2)), ("warning", "timed out", "--timeout 60")),
    (machine(start=stopped(0, "<frozen importlib>")), ("warning", "timed out", "60")),
    (
        machine(start=Start("devices", exit_code=None), timeout=60),
        ("error", "hangs while looking for devices", "--timeout 120"),
    ),
]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_machine_gets_a_short_report(name):
    assert problems(HEALTHY[name]) == []
    report = render(diagnose(HEALTHY[name])).splitlines()
    assert len(report) <= 8 and report[-1] == "No problems found."


@pytest.mark.parametrize("facts, expected", BROKEN, ids=[e[1] for _, e in BROKEN])
def test_one_fault_gives_one_finding_with_its_fix(facts, expected):
    severity, title, fix = expected
    (finding,) = problems(facts)
    assert finding.severity == severity and title in finding.title
    assert finding.detail and finding.fix and finding.fix.endswith(fix)


def test_the_real_error_is_quoted_under_its_cause():
    (finding,) = problems(
        machine(Package("numpy", "1.26"), start=raises("SystemError: x"))
    )
    assert finding.detail.endswith("SystemError: x")


def test_a_failed_import_is_not_blamed_on_an_unrelated_gpu_problem():
    broken_driver = Nvidia(failure="no driver")
    facts = machine(*plugin(13), nvidia=broken_driver, start=raises("ImportError: x"))
    assert [f.title for f in problems(facts)] == [
        "The NVIDIA driver is not working",
        "Python fails while importing JAX",
    ]


def test_commands_are_never_wrapped():
    path = "/a long folder" * 9 + "/python"
    facts = machine(without=["jax"], start=raises("x"), python={"executable": path})
    assert f'Fix: "{path}" -m pip install jax\n' in render(diagnose(facts))


def too_new(*trials, flax):
    packages = [Package(name, "9.0.0") for name in ("jax", "jaxlib")]
    packages += [*plugin(13, "9.0.0"), Package("flax", flax)]
    start = replace(ON_GPU, trials=list(trials))
    return machine(*packages, start=start, gpus=[gpu()])


@pytest.mark.parametrize("flax", ["0.12.0", "9.0.0"])
def test_a_library_broken_by_a_newer_jax_gets_a_pair_that_works(flax):
    tested = versions.tested("3.12")
    (found,) = problems(too_new(Trial("flax", "used", "ImportError: x"), flax=flax))
    pair = f'"jax[cuda13]=={tested["jax"]}" "flax=={tested["flax"]}"'
    assert (found.severity, found.fix) == ("error", f"{PIP} install {pair}")


def test_a_jax_that_lacks_a_lessons_module_gets_a_warning():
    (found,) = problems(too_new(Trial("jax", "used", "No triton"), flax="9.0.0"))
    assert found.severity == "warning" and versions.tested("3.12")["jax"] in found.fix
