"""What set-up installs, keeps and redoes, with a stand-in for the installers."""

import shutil

import pytest

from bootstrap import Problem, pins, set_up
from bootstrap.environment import installed, venv_python


class Machine:
    def __init__(self, monkeypatch, venv):
        self.venv, self.packages = venv, venv / "Lib" / "site-packages"
        self.pin, self.torch_cuda, self.stop, self.installs = "2.13.0", "None", None, 0
        venv_python(venv).parent.mkdir(parents=True)
        venv_python(venv).touch()
        monkeypatch.setattr(pins, "requirements", lambda: [f"torch=={self.pin}"])
        monkeypatch.setattr(pins, "has_old_card", lambda: False)
        monkeypatch.setattr(set_up, "require_long_paths", lambda venv: None)
        monkeypatch.setattr(set_up, "create_venv", lambda venv: None)
        monkeypatch.setattr(set_up, "output_of", lambda *command: self.torch_cuda)
        monkeypatch.setattr(set_up, "succeeds", lambda *words: self.remove(words[-1]))
        monkeypatch.setattr(set_up, "install", self.install)

    def add(self, name, version, files=("RECORD", "INSTALLER")):
        self.remove(name)
        (info := self.packages / f"{name}-{version}.dist-info").mkdir(parents=True)
        for file in files:
            (info / file).touch()

    def remove(self, name):
        for info in self.packages.glob(f"{name}-*"):
            shutil.rmtree(info)

    def install(self, venv, for_pip):
        self.installs += 1
        self.add("optax", "1")
        if self.stop:
            self.add("half", "1", ["RECORD"])
            raise self.stop
        if for_pip:
            self.add(*for_pip[0].split("=="))

    def set_up(self, cuda=None, torch=True):
        set_up.set_up(self.venv, cuda, torch)
        return installed(self.venv)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    return Machine(monkeypatch, tmp_path / "venv")


def test_a_finished_set_up_is_repeated_only_for_a_missing_package(machine):
    assert machine.set_up() == machine.set_up() == {"optax": "1", "torch": "2.13.0"}
    assert machine.installs == 1
    for name in ("optax", "torch"):
        machine.remove(name)
        assert name in machine.set_up()


@pytest.mark.parametrize("stop", [Problem(), KeyboardInterrupt()])
def test_only_what_a_stopped_install_left_half_done_is_removed(machine, stop):
    machine.add("theirs", "1", files=["METADATA"])
    machine.stop = stop
    with pytest.raises(type(stop)):
        machine.set_up()
    machine.stop = None
    assert set(machine.set_up()) == {"theirs", "optax", "torch"}


def test_a_changed_pin_takes_effect_even_after_a_run_without_pytorch(machine):
    machine.set_up()
    machine.set_up(torch=False)
    machine.pin = "2.14.0"
    assert machine.set_up()["torch"] == "2.14.0"


@pytest.mark.parametrize("ours_first", [False, True])
def test_a_build_that_the_user_chose_is_kept(machine, ours_first):
    if ours_first:
        machine.set_up()
    machine.add("torch", "2.13.0+rocm")
    for machine.pin in ("2.13.0", "2.14.0", "2.15.0"):
        assert machine.set_up()["torch"] == "2.13.0+rocm"
    assert machine.set_up(cuda=13)["torch"] == "2.13.0+rocm"


def test_a_clash_of_cudas_replaces_our_pytorch_and_never_the_users(machine):
    machine.set_up()
    machine.torch_cuda = "13.0"
    assert machine.set_up(cuda=12)["torch"] == "2.13.0+cu126"
    machine.add("torch", "2.12.0+cu128")
    machine.torch_cuda = "12.8"
    with pytest.raises(Problem, match="pip uninstall torch"):
        machine.set_up(cuda=13)
    assert installed(machine.venv)["torch"] == "2.12.0+cu128"


def test_a_stamp_that_cannot_be_read_means_setting_up_again(machine):
    machine.add("torch", "2.12.0+cpu")
    (machine.venv / "jaxguide-ready").write_text("9f" * 32, encoding="utf-8")
    assert machine.set_up()["torch"] == "2.12.0+cpu" and machine.installs == 1
