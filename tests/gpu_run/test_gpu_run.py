"""`.ci/gpu`: its jobs, what it keeps, and what it will record.

The GPU in these tests is made up. None of their figures is a measurement.
"""

import json
import os
import shutil
import subprocess
import sys
from threading import Event

import pytest
from gpu_run import ROOT, Refusal, jobs, record, running

from jaxguide.benchmarks import gpu_record, recorded_gpu_run
from jaxguide.benchmarks.results import ROWS
from jaxguide.book.gpu_status import render_gpu_status

MACHINE = {
    "date": "2000-01-01",
    "platform": "gpu",
    "device": "Made-up GPU",
    "processor": "x86",
    "cores": 16,
    "versions": {"jax": "0.11.2"},
}
STORED = json.loads((ROOT / "tests/benchmarks/run_from_0.1.0.json").read_bytes())
FOUND = {
    "bench": STORED["results"][0],
    "train": {"bfloat16": {"held_out_loss": 1.5}, "float32": {"held_out_loss": 1.4}},
    "memory": {"card": "H100", "predicted": 2 * 10**9, "peak": 21 * 10**8},
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run parts with stand-ins for their processes. Lesson 9.2 fails."""
    ran = []

    def call(*arguments):
        ran.append(arguments[-1].stem)
        if ran[-1] == run.stop_at:
            raise KeyboardInterrupt
        return ran[-1] != "02_profiling", "its log"

    def run(*parts, machine=MACHINE, again=False):
        ran.clear()
        running.run_jobs(jobs.choose(list(parts)), machine, tmp_path / "out", again)
        return ran

    run.stop_at = None
    monkeypatch.setattr(running, "_call", call)
    monkeypatch.setattr(running, "_measure", lambda kind, _: (True, "", FOUND[kind]))
    monkeypatch.setattr(running, "_stopping", Event())
    monkeypatch.setattr(gpu_record, "FILE", tmp_path / "record.json")
    monkeypatch.setattr(record, "README", tmp_path / "README.md")
    shutil.copy(ROOT / "README.md", tmp_path)
    return run


def test_the_readme_follows_from_the_record():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert record.readme_for(recorded_gpu_run()) == readme
    assert "has never run on a GPU" in " ".join(record.readme_for(None).split())
    assert "has never run on a GPU" in render_gpu_status(None)


def test_the_parts_hold_every_notebook_and_benchmark():
    names = {job.short_name for job in jobs.choose([])}
    assert {*ROWS, *(p.stem for p in ROOT.glob("notebooks/*/*.ipynb"))} <= names
    with pytest.raises(Refusal, match="No part or job is named lesons"):
        jobs.choose(["lesons"])


def test_a_stopped_part_keeps_its_results_and_carries_on(run):
    timed = [job.short_name for job in jobs.choose(["timed-lessons"])]
    run.stop_at = timed[2]
    with pytest.raises(KeyboardInterrupt):
        run("timed-lessons")
    run.stop_at = None
    assert run("timed-lessons")[0] == timed[2]
    assert run("timed-lessons") == ["02_profiling"]
    assert run("timed-lessons", again=True) == timed


def test_results_of_another_machine_are_kept(run, tmp_path):
    run("01_optax")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with pytest.raises(Refusal, match="another device"):
        run("01_optax", machine=MACHINE | {"platform": "cpu"}, again=True)
    assert before == {path: path.read_bytes() for path in before}


def test_the_record_reaches_the_readme_and_the_status_page(run, tmp_path):
    run("01_optax", "02_profiling", "train", "memory", "cube")
    record.write(tmp_path / "out")
    saved = recorded_gpu_run()
    assert saved["version"] == 1 and saved["machine"] == MACHINE
    readme = " ".join(record.README.read_text(encoding="utf-8").split())
    total = len(saved["lessons"])
    assert f"1 of {total} notebooks passed (1 failed, {total - 2} not run)" in readme
    assert "Made-up GPU" in readme and "never run on a GPU" not in readme
    page = render_gpu_status(saved)
    assert "| 09_performance/02_profiling | failed |" in page
    assert (
        "| H100 | 2.0 GB | 2.1 GB | passed |" in page and "| bfloat16 | 1.5 |" in page
    )
    assert f"{FOUND['bench']['speedup']:.2f}×" in page and "| selu | not run |" in page


def test_a_file_from_bench_still_serves_as_a_record():
    old = STORED | {"machine": STORED["machine"] | {"platform": "gpu"}}
    assert "notebooks were not run" in render_gpu_status(old)


def test_a_rehearsal_cannot_be_recorded_even_among_real_results(run, tmp_path):
    run("cube")
    run("01_optax", machine=MACHINE | {"platform": "cpu"})
    with pytest.raises(Refusal, match="rehearsal"):
        record.write(tmp_path / "out")
    assert recorded_gpu_run() is None


@pytest.mark.skipif(sys.platform == "win32", reason="JAX has no GPU build for Windows")
def test_the_script_refuses_a_cpu_unless_it_is_a_rehearsal(tmp_path):
    def script(*words):
        env = os.environ | {"PYTHON": sys.executable, "JAX_PLATFORMS": "cpu"}
        command = [ROOT / ".ci/gpu", "--out", tmp_path, *words]
        return subprocess.run(command, env=env, capture_output=True, encoding="utf-8")

    refused = script("01_install_and_verify")
    assert refused.returncode == 2 and "--rehearsal" in refused.stderr
    assert not list(tmp_path.iterdir())
    assert "1 passed, 0 failed" in script("--rehearsal", "01_install_and_verify").stdout
    assert "rehearsal, which cannot be recorded" in script("record").stderr
