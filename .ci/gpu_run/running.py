"""Run jobs, and write each one's result as soon as it ends."""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from threading import Event
from typing import Any

from gpu_run import ROOT, VERSION, Refusal
from gpu_run.jobs import Job
from jaxguide import start_python
from jaxguide.book.schedule import worker_count
from jaxguide.helpers.files import write

Facts = dict[str, Any]
JOB_SECONDS = 540
_stopping = Event()


def _call(*arguments: object) -> tuple[bool, str]:
    """Whether a Python process succeeds in time, and what it prints."""
    deadline = time.monotonic() + JOB_SECONDS
    with start_python(*arguments) as child:
        while child.process.poll() is None:
            if _stopping.wait(0.1):
                raise KeyboardInterrupt
            if time.monotonic() > deadline:
                return False, f"{child.output}\nStopped after {JOB_SECONDS} s."
        return child.process.returncode == 0, child.output


def _measure(kind: str, name: str = "") -> tuple[bool, str, Facts]:
    with tempfile.TemporaryDirectory() as folder:
        found = Path(folder, "found.json")
        passed, log = _call("-P", "-m", "gpu_run.measuring", kind, name, found)
        return passed, log, json.loads(found.read_bytes()) if found.exists() else {}


def start_machine(rehearsal: bool) -> Facts:
    """Describe the machine, and hold every job to its kind of device."""
    if rehearsal:
        os.environ["JAX_PLATFORMS"] = "cpu"
    started, log, machine = _measure("machine")
    if not started:
        raise Refusal(f"JAX does not start. Try `jaxguide doctor`.\n{log[-1000:]}")
    if not rehearsal:
        if machine["platform"] != "gpu":
            raise Refusal(
                f"JAX is on the {machine['platform'].upper()}, and this needs a GPU. "
                "If there is one, `jaxguide doctor` says why JAX does not use it. To "
                "try the script itself on a CPU, add --rehearsal."
            )
        os.environ["JAX_PLATFORMS"] = "cuda,cpu"  # so that falling back is an error
    path = [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    os.environ.update(PATH=os.pathsep.join(path), JUPYTER_PREFER_ENV_PATH="1")
    print(f"On {machine['device']}, with JAX {machine['versions']['jax']}.", flush=True)
    return machine


def same_machine(one: Facts, other: Facts) -> bool:
    """A run may span several days, and several hosts with the same GPU."""
    return all(one[key] == other[key] for key in ("platform", "device", "versions"))


def read_result(path: Path) -> Facts:
    try:
        result: Facts = json.loads(path.read_bytes())
        if result["version"] == VERSION:
            return result
    except (ValueError, LookupError, TypeError):
        pass
    raise Refusal(f"{path} is not a result that this script can read. Move it away.")


def _has_passed(job: Job, machine: Facts, out: Path) -> bool:
    path = out / f"{job.stem}.json"
    if not path.exists():
        return False
    result = read_result(path)
    if not same_machine(result["machine"], machine):
        raise Refusal(
            f"{out} holds results from another device or other library versions, and "
            "they have been kept. Name another folder with --out."
        )
    return bool(result["passed"] and result["digest"] == job.digest)


def _run(job: Job, machine: Facts, out: Path) -> bool:
    start, digest = time.monotonic(), job.digest
    if job.kind == "lessons":
        pytest = ["-m", "pytest", "--nbmake", "-q", "-p", "no:cacheprovider"]
        passed, log = _call(*pytest, "--color=no", ROOT / f"{job.name}.ipynb")
        found: Facts = {}
    else:
        passed, log, found = _measure(job.kind, job.name)
    seconds = round(time.monotonic() - start, 1)
    result = {"version": VERSION, "machine": machine, "digest": digest}
    result |= {"passed": passed, "seconds": seconds, "found": found}
    (out / f"{job.stem}.log").write_text(log, encoding="utf-8")
    write(out / f"{job.stem}.json", json.dumps(result, indent=1).encode())
    ending = "" if passed else "\n" + "\n".join(log.splitlines()[-25:])
    verdict = "passed" if passed else "FAILED"
    print(f"{verdict} {seconds:6.1f} s  {job.stem}{ending}", flush=True)
    return passed


def run_jobs(jobs: list[Job], machine: Facts, out: Path, again: bool) -> bool:
    """Return whether all of them have passed, now or before."""
    waiting = [job for job in jobs if not _has_passed(job, machine, out) or again]
    out.mkdir(parents=True, exist_ok=True)
    print(f"{len(waiting)} to run, {len(jobs) - len(waiting)} passed before.")
    verdicts: list[bool] = []
    for part, group in groupby(waiting, lambda job: job.part):
        pool = ThreadPoolExecutor(worker_count() if part == "lessons" else 1)
        try:
            verdicts += pool.map(lambda job: _run(job, machine, out), group)
        except BaseException:
            _stopping.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed")
    print(f"The results and logs are in {out}")
    return all(verdicts)
