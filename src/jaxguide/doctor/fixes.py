"""Commands that repair the examined environment, whichever tool manages it."""

from packaging.requirements import Requirement

from jaxguide import versions
from jaxguide.doctor import shell
from jaxguide.doctor.facts import Facts, Gpu, release

# For each major version of CUDA: the oldest driver, and the oldest compute capability.
CUDA_NEEDS = {13: (580, (7, 5)), 12: (525, (5, 2))}
# jax[cuda12] takes the newest cuDNN, and since 9.11 that needs capability 7.5.
CUDNN_FOR_OLD_CARDS = Requirement("nvidia-cudnn-cu12<9.11")
# Before this, jax did not depend on jaxlib, so pinning it repairs nothing.
_OLDEST_PINNABLE = (0, 4, 30)
# jax 0.7.0 already names a cuda13 extra, but no plugin was published before this.
_FIRST_WITH_CUDA13 = (0, 7, 2)
# NVIDIA's wheels for CUDA 12 and for 13 put these libraries in the same files.
_SHARED_FILES = ("cudnn", "nccl", "nvshmem")


def lines(*commands: str) -> str:
    """Commands to run in order, each only once."""
    return "\n".join(dict.fromkeys("\n".join(filter(None, commands)).splitlines()))


def run(facts: Facts, *words: str) -> str:
    return shell.command(facts.shell, *words)


def set_variable(facts: Facts, name: str, value: str) -> str:
    """An empty value removes the variable."""
    if value:
        return shell.set_variable(facts.shell, name, value)
    return shell.unset_variable(facts.shell, name)


def pip(facts: Facts, action: str, *arguments: str) -> str:
    """Run pip for this interpreter: a bare `pip` may belong to another."""
    python = facts.python
    executable, has_pip = python.executable, python.package("pip") is not None
    if python.made_by_uv and not has_pip:
        return run(facts, "uv", "pip", action, "--python", executable, *arguments)
    first = "" if has_pip else run(facts, executable, "-m", "ensurepip")
    if python.managed:
        if action == "uninstall":
            return ""
        first = run(facts, executable, "-m", "venv", "jax-env")
        executable = "jax-env/bin/python"
    flags = ["-y"] if action == "uninstall" else []
    return lines(first, run(facts, executable, "-m", "pip", action, *flags, *arguments))


def _conda_tool(facts: Facts) -> str:
    """Someone who uses micromamba may have no `conda` command."""
    if "CONDA_EXE" in facts.variables:
        return "conda"
    return facts.variables.get("MAMBA_EXE") or "conda"


def conda(facts: Facts, *arguments: str, action: str = "install") -> str:
    target = ["-p", facts.python.prefix, "-c", "conda-forge"]
    return run(facts, _conda_tool(facts), action, *target, *arguments)


def _conda_build(cuda: int | None) -> list[str]:
    return ["jaxlib=*=*cuda*", f"cuda-version={cuda}"] if cuda else []


def new_environment(facts: Facts, version: str = "3.13") -> str:
    """A new environment with JAX, on a Python that need not be installed yet."""
    if facts.python.conda:
        packages = ["-c", "conda-forge", f"python={version}", "jax"]
        packages += _conda_build(best_cuda(facts))
        return run(facts, _conda_tool(facts), "create", "-n", "jax-env", *packages)
    wanted = _jax(facts, best_cuda(facts))
    return lines(
        run(facts, "uv", "venv", "--python", version, "jax-env"),
        run(facts, "uv", "pip", "install", "--python", "jax-env", *wanted),
    )


def torch_cuda(facts: Facts) -> int | None:
    """The major version of CUDA whose libraries the installed PyTorch asks for."""
    python = facts.python
    for name in python.requirements("torch"):
        # Some CPU builds list the libraries without needing them.
        if name.startswith("nvidia-cudnn-cu") and python.package(name):
            return release(name.removeprefix("nvidia-cudnn-cu"))[0]
    return None


def usable_cudas(facts: Facts) -> list[int]:
    """The versions of CUDA that the driver and every GPU can run, newest first."""
    gpus = facts.nvidia.gpus if facts.python.system == "Linux" else []
    return [
        major
        for major, (driver, capability) in CUDA_NEEDS.items()
        if gpus
        and all(release(gpu.driver)[0] >= driver for gpu in gpus)
        and all((gpu.capability or capability) >= capability for gpu in gpus)
    ]


def best_cuda(facts: Facts) -> int | None:
    """The CUDA build to install: one that runs here, and disturbs the least."""
    usable, installed = usable_cudas(facts), sorted(facts.python.cuda_plugins)
    if not facts.nvidia.gpus:
        return installed[-1] if installed else None
    jax = facts.python.package("jax")
    if jax and release(jax.version) < _FIRST_WITH_CUDA13:
        usable = [major for major in usable if major < 13]
    choices = [torch_cuda(facts), *reversed(installed), *usable]
    return next((major for major in choices if major in usable), None)


def old_cards(gpus: list[Gpu]) -> list[Gpu]:
    """The cards that CUDA 13 and current releases of cuDNN have dropped."""
    return [g for g in gpus if g.capability and g.capability < CUDA_NEEDS[13][1]]


def _jax(facts: Facts, cuda: int | None, pin: str = "") -> list[str]:
    """What to ask pip for."""
    if cuda == 12 and old_cards(facts.nvidia.gpus):
        return [f"jax[cuda12]{pin}", str(CUDNN_FOR_OLD_CARDS)]
    return [f"jax[cuda{cuda}]{pin}" if cuda else f"jax{pin}"]


def install_jax(facts: Facts, *also: str, cuda: int | None = None) -> str:
    """Install what the present jax needs, keeping its version where that can work."""
    jax = facts.python.package("jax")
    pinned = jax is not None and release(jax.version) >= _OLDEST_PINNABLE
    pin = f"=={jax.version}" if jax and pinned else ""
    if facts.python.from_conda("jax") or facts.python.from_conda("jaxlib"):
        return conda(facts, f"jax{pin}", *_conda_build(cuda), *also)
    if jax and not pinned:
        return pip(facts, "install", "--upgrade", *_jax(facts, cuda), "jaxlib")
    return pip(facts, "install", *_jax(facts, cuda, pin), *also)


def upgrade(facts: Facts, name: str) -> str:
    """The newest release of a library that suits the present jax."""
    python, jax = facts.python, facts.python.package("jax")
    if python.from_conda(name):
        return conda(facts, name, action="update")
    pin = [f"jax=={jax.version}"] if jax else []
    return pip(facts, "install", "--upgrade", name, *pin)


def tested_pair(facts: Facts, *names: str) -> str:
    """JAX and these libraries, in the versions that the book tests together."""
    python = facts.python
    pins = [versions.pin(name, python.version) for name in names]
    if python.from_conda("jax"):
        return conda(facts, versions.pin("jax", python.version), *pins)
    jax = versions.jax_with_plugin(package.name for package in python.packages)
    return pip(facts, "install", versions.pin(jax, python.version), *pins)


def use_cuda(facts: Facts, major: int) -> str:
    """Install the build for one version of CUDA, and remove the other's."""
    python, other = facts.python, 12 if major == 13 else 13
    if python.from_conda("jaxlib"):
        return install_jax(facts, cuda=major)
    remove = [f"jax-cuda{other}-plugin", f"jax-cuda{other}-pjrt"]
    restore, pins = [], python.requirements("torch")
    for library in _SHARED_FILES:
        ours, theirs = (f"nvidia-{library}-cu{n}" for n in (major, other))
        if python.package(theirs) and theirs not in pins:
            remove += [theirs, ours]  # removing one deletes the files of both
            restore += [f"{ours}{pins[ours].specifier}"] if ours in pins else []
    remove = [name for name in remove if python.package(name)]
    return lines(
        pip(facts, "uninstall", *remove) if remove else "",
        install_jax(facts, *restore, cuda=major),
    )


def reinstall(facts: Facts, *names: str) -> str:
    """Replace the files of these packages, and change no version."""
    found = [facts.python.package(name) for name in names]
    pins = [f"{package.name}=={package.version}" for package in found if package]
    if not pins:
        return install_jax(facts)
    if all(map(facts.python.from_conda, names)):
        return conda(facts, "--force-reinstall", *pins)
    if facts.python.managed:
        return install_jax(facts)
    return pip(facts, "install", "--force-reinstall", "--no-deps", *pins)
