"""The page that says what this copy of the book ran on."""

import platform
from importlib import metadata

from jaxguide.benchmarks import recorded_gpu_run
from jaxguide.book.gpu_status import render_gpu_status
from jaxguide.book.lessons import Lesson
from jaxguide.helpers.machine import usable_cores

_LIBRARIES = (
    "jax jaxlib numpy scipy optax jaxopt orbax-checkpoint flax safetensors torch "
    "grain tensorboardX equinox diffrax optimistix numpyro transformers "
    "scikit-learn matplotlib"
)


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "not installed"


def render_status(devices: str, runs: list[tuple[Lesson, float]]) -> str:
    """Markdown tables of the machine, the libraries and each lesson's seconds."""
    lines = [
        "## Machine\n\n| Part | This build |\n|---|---|",
        f"| JAX devices | {devices} |",
        f"| System | {platform.system()}, {platform.machine()} |",
        f"| CPU cores | {usable_cores()} |",
        f"| Python | {platform.python_version()} |",
        "\n" + render_gpu_status(recorded_gpu_run()),
        "\n## Libraries of this build\n\n| Library | Version |\n|---|---|",
        *(f"| {name} | {_version(name)} |" for name in _LIBRARIES.split()),
        "\n## Lessons of this build\n\n| Lesson | Seconds | Ran alone |\n|---|--:|---|",
    ]
    for lesson, seconds in runs:
        link = f"[{lesson.title}](/{lesson.name}.ipynb)"
        lines.append(f"| {link} | {seconds:.1f} | {'yes' * lesson.needs.alone} |")
    lines.append(f"| Total | {sum(seconds for _, seconds in runs):.1f} | |")
    return "\n".join(lines)
