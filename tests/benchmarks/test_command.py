"""`jaxguide bench`: its output, its exit codes, and the JSON that it has stored."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jaxguide import benchmarks, cli
from jaxguide.benchmarks import elementwise, report, results
from jaxguide.benchmarks.contest import Entry


@pytest.fixture
def stored():
    """What version 0.1.0 printed with no C++ compiler and no network."""
    path = Path(__file__).with_name("run_from_0.1.0.json")
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.fixture
def small_cube(monkeypatch, tmp_path):
    """A quick `cube` row, on a machine with no PyTorch. Gives its baselines."""
    small = elementwise.cube(50)
    baselines = dict(small.baselines)
    monkeypatch.setattr(
        elementwise, "cube", lambda: replace(small, baselines=baselines)
    )
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.chdir(tmp_path)
    return baselines


def test_json_keeps_the_fields_of_the_first_release(
    small_cube, stored, capsys, tmp_path
):
    assert cli.main(["bench", "cube", "--json"]) == 0
    run = json.loads(capsys.readouterr().out)
    (row,), old_row = run["results"], stored["results"][0]
    assert row["name"] == "cube" and row["baseline"].startswith("NumPy")
    assert min(row["speedup"], row["gb_per_s"], row["copy_gb_per_s"]) > 0
    assert run["machine"]["versions"]["jax"] and not list(tmp_path.iterdir())
    for new, old in [
        (run, stored),
        (run["machine"], stored["machine"]),
        (row, old_row),
        (row["timings"][0], old_row["timings"][0]),
    ]:
        assert {k: type(new[k]) for k in old} == {k: type(v) for k, v in old.items()}


def test_table_and_a_chart_that_overwrites_nothing(small_cube, capsys, tmp_path):
    (tmp_path / "jaxguide-bench.png").write_bytes(b"mine")
    assert cli.main(["bench", "cube"]) == 0
    out = capsys.readouterr().out
    assert "NumPy, in place" in out and "missing: PyTorch is not installed" in out
    assert "2 missing, which may be faster" in out
    assert (tmp_path / "jaxguide-bench.png").read_bytes() == b"mine"
    assert (tmp_path / "jaxguide-bench-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: np.zeros((50, 50)), "theirs differs"),
        (lambda: 1 / 0, "theirs crashed with ZeroDivisionError"),
    ],
)
def test_a_bad_baseline_fails_its_row(small_cube, capsys, run, message):
    small_cube["theirs"] = lambda: Entry(run)
    assert cli.main(["bench", "cube"]) == 1
    assert f"cube: FAILED: {message}" in capsys.readouterr().out
    assert cli.main(["bench", "cube", "--json"]) == 1
    (row,) = json.loads(capsys.readouterr().out)["results"]
    assert row["speedup"] is None and message in row["error"]


def test_a_row_that_needs_pytorch_for_its_weights_is_skipped(small_cube, capsys):
    assert cli.main(["bench", "gpt2_decode"]) == 0
    assert "gpt2_decode: not run: torch is not installed" in capsys.readouterr().out


def test_an_unknown_name_lists_the_known_ones(capsys):
    with pytest.raises(SystemExit) as stop:
        cli.main(["bench", "qube"])
    assert stop.value.code == 2
    assert "choose from cube, selu" in capsys.readouterr().err


def test_cores_are_those_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {4, 5, 6}, raising=False)
    assert results.describe_machine()["cores"] == 3


@pytest.mark.parametrize(
    ("speedup", "target", "verdict"),
    [
        (0.89, 1, "missed"),
        (0.9, 1, "tie"),
        (1.05, 1, "tie"),
        (1.5, 1, "met"),
        (1.1, 1.2, "missed"),
        (2, 2, "met"),
    ],
)
def test_verdicts(stored, speedup, target, verdict):
    stored["results"] = [stored["results"][0] | {"speedup": speedup, "target": target}]
    assert verdict in report.table(stored).splitlines()[-2].split()


def test_a_run_stored_by_the_first_release_gives_a_table_and_a_chart(stored, tmp_path):
    table = report.table(stored)
    assert "3.88x" in table and "gpt2_decode: not run" in table
    report.chart(stored, tmp_path / "old.png")
    assert (tmp_path / "old.png").read_bytes().startswith(b"\x89PNG")


def test_only_a_gpu_run_counts_as_recorded(stored, monkeypatch, tmp_path):
    recording = tmp_path / "run.json"
    monkeypatch.setattr(benchmarks.gpu_record, "FILE", recording)
    assert benchmarks.recorded_gpu_run() is None
    recording.write_text(json.dumps(stored), encoding="utf-8")
    with pytest.raises(ValueError, match="not recorded on a GPU"):
        benchmarks.recorded_gpu_run()
    stored["machine"]["platform"] = "gpu"
    recording.write_text(json.dumps(stored), encoding="utf-8-sig")
    assert benchmarks.recorded_gpu_run() == stored
