"""For tests that compile many small programs, and run each only a few times.

They check what a program computes, not how fast its machine code is. XLA still fuses
and plans memory as usual. Lessons never get these settings.
"""

import os
from importlib.metadata import version

import pytest


def quick_settings():
    settings = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}  # LLVM's
    if version("jaxlib").startswith("0.10."):  # later ones abort on this flag
        older_generator = "--xla_cpu_use_fusion_emitters=false"
        settings["XLA_FLAGS"] = f"{older_generator} {os.environ.get('XLA_FLAGS', '')}"
    return settings


def pytest_sessionstart():
    """XLA reads its flags once, so they hold for the whole of pytest's own process."""
    import jax.extend.backend

    with pytest.MonkeyPatch.context() as patch:
        for name, value in quick_settings().items():
            patch.setenv(name, value)
        jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)


@pytest.fixture
def quick_compiles(monkeypatch):
    """Compile quickly in this test, and in the processes that it starts."""
    import jax

    for name, value in quick_settings().items():
        monkeypatch.setenv(name, value)
    flag = "jax_disable_most_optimizations"
    before = jax.config.read(flag)
    jax.config.update(flag, True)
    yield
    jax.config.update(flag, before)
