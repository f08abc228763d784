"""A download's first cell, with a stand-in for pip. tests/colab uses the real one."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from jaxguide import versions
from jaxguide.versions import prepare as module
from jaxguide.versions.prepare import NotReady, prepare

TESTED = versions.tested()


@pytest.fixture
def python(monkeypatch):
    """An environment with the tested versions, which a test then changes."""
    state = SimpleNamespace(has=dict(TESTED), asked=[], limits=[], trial_error="")

    def run(command, **options):
        if "pip" not in command:
            return SimpleNamespace(
                returncode=bool(state.trial_error), stderr=state.trial_error
            )
        address, *state.asked = command[command.index("--constraint") + 1 :]
        limits = Path(url2pathname(urlparse(address).path))
        state.limits = limits.read_text(encoding="utf-8").splitlines()
        for wanted in state.asked:
            name = wanted.partition("==")[0].partition("[")[0]
            state.has[name] = TESTED[name]
        return SimpleNamespace(returncode=0)

    def with_dependencies(names, installed):
        return {*names, "psutil"} & set(installed)

    monkeypatch.delenv("COLAB_RELEASE_TAG", raising=False)
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(module, "_installed", lambda: dict(state.has))
    monkeypatch.setattr(module, "_with_dependencies", with_dependencies)
    monkeypatch.setattr(module, "_replaced_while_loaded", set())
    owners = {"old_module": ["optax"]}
    monkeypatch.setattr(module.metadata, "packages_distributions", lambda: owners)
    return state


@pytest.fixture
def colab(python, monkeypatch):
    monkeypatch.setenv("COLAB_RELEASE_TAG", "release")
    python.has |= {"jax": "0.7.2", "jaxlib": "0.7.2", "optax": "0.2.0"}
    python.has |= {"ipython": "7.34.0", "torch": "2.11.0+cu128", "psutil": "5.9.5"}
    return python


@pytest.mark.parametrize("tag", [True, False])
def test_the_tested_versions_need_nothing(python, monkeypatch, capsys, tag):
    if tag:
        monkeypatch.setenv("COLAB_RELEASE_TAG", "release")
    prepare("optax", "tensorboardX")
    assert not python.asked and capsys.readouterr().out == "Ready.\n"


@pytest.mark.parametrize(
    "plugin, extra", [("jax-cuda12-plugin", "cuda12"), ("libtpu", "tpu")]
)
def test_colab_gets_the_tested_jax_with_its_plugin(colab, plugin, extra):
    colab.has[plugin] = "0.7.2"
    prepare("optax")
    assert {f"jax[{extra}]=={TESTED['jax']}", versions.pin("optax")} <= {*colab.asked}
    assert versions.pin("ml-dtypes") in colab.limits


def test_colab_keeps_its_kernel_and_pytorch(colab):
    prepare()
    assert {"ipython==7.34.0", "torch==2.11.0+cu128"} <= set(colab.limits)
    assert f"psutil>=5.9.5,<={TESTED['psutil']}" in colab.limits
    assert not [x for x in colab.asked if x.startswith(("ipy", "torch", "psutil"))]


def test_a_restart_is_asked_for_until_it_happens(colab, monkeypatch):
    monkeypatch.setitem(sys.modules, "old_module", SimpleNamespace(__file__="old.py"))
    for _ in range(2):
        with pytest.raises(NotReady, match="loaded the old optax.*Restart session"):
            prepare("optax")


@pytest.mark.parametrize(
    "name, version", [("jax", "0.7.2"), ("jax", "9.0.0"), ("flax", "0.11.2")]
)
def test_elsewhere_nothing_is_replaced_and_the_command_is_given(python, name, version):
    python.has |= {name: version, "jax-cuda13-plugin": "0.7.2"}
    del python.has["optax"]
    with pytest.raises(NotReady, match=f"has {name} {version}") as stopped:
        prepare("flax", "optax")
    command = stopped.value._render_traceback_()[-1]
    assert command.startswith(f'    %pip install "jax[cuda13]=={TESTED["jax"]}"')
    assert versions.pin("flax") in command and not python.asked


def test_a_supported_jax_is_held_while_the_rest_is_added(python):
    python.has |= {"jax": "0.11.2", "jaxlib": "0.11.2"}
    del python.has["optax"]
    prepare("optax")
    assert python.asked == ["optax"]
    assert {"jax==0.11.2", f"optax<={TESTED['optax']}"} <= set(python.limits)


def test_an_untested_mix_is_tried_before_it_is_called_ready(python):
    python.has["flax"], python.trial_error = "9.0.0", "Traceback\nImportError: no"
    with pytest.raises(NotReady, match="do not work together: ImportError: no"):
        prepare("flax")


def test_it_does_not_import_jax():
    code = "import sys, jaxguide.versions.prepare; assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
