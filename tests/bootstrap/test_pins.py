"""Choosing builds, with a stand-in for nvidia-smi."""

import sys

import pytest

from bootstrap import Problem, pins


@pytest.fixture
def machine(monkeypatch):
    def fit(driver, cards="8.0", platform="linux"):
        answers = {
            "--query-gpu=driver_version": driver,
            "--query-gpu=compute_cap": cards,
        }
        monkeypatch.setattr(pins, "output_of", lambda *command: answers[command[1]])
        monkeypatch.setattr(sys, "platform", platform)

    return fit


@pytest.mark.parametrize(
    "driver, cards, cuda, old_cudnn",
    [
        ("580.65.06\n580.65.06", "7.5\n12.0", 13, False),
        ("580.65", "[N/A]", 13, False),
        ("580.65", None, 13, False),
        ("580.65", "8.0\n7.0", 12, True),
        ("579.1", "9.0", 12, False),
        ("525.60.13", "8.0", 12, False),
    ],
)
def test_cuda_follows_the_driver_and_the_cards(machine, driver, cards, cuda, old_cudnn):
    machine(driver, cards)
    assert pins.cuda_for_driver() == cuda
    arguments = " ".join(pins.left_to_pip(cuda, True))
    assert f"jax[cuda{cuda}]==" in arguments and "torch==" in arguments
    assert ("+cu126" in arguments) == (cuda == 12)
    assert ("nvidia-cudnn-cu12<9.11" in arguments) == old_cudnn


@pytest.mark.parametrize(
    "driver, cards, platform, words",
    [
        ("470.256.02", "8.0", "linux", "too old"),
        (None, None, "linux", "nvidia-smi is missing or failed"),
        ("580.1", "8.0", "win32", "WSL2"),
        ("575.57", "12.0", "linux", "from 575 to 580"),
        ("570.1", "8.6\n10.0", "linux", "from 570 to 580"),
        ("580.1", "7.0\n12.0", "linux", "oldest card"),
    ],
)
def test_a_machine_that_no_build_fits_is_told(machine, driver, cards, platform, words):
    machine(driver, cards, platform)
    with pytest.raises(Problem, match=words):
        pins.cuda_for_driver()


def test_blackwell_needs_no_new_driver_without_pytorch(machine):
    machine("575.57", "12.0")
    assert pins.cuda_for_driver(with_torch=False) == 12
