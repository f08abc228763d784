"""The record of the book's run on a real GPU. docs/gpu-runner.md gives its fields."""

import json
from pathlib import Path
from typing import Any

FILE = Path(__file__).with_name("recorded_gpu.json")
Record = dict[str, Any]


def recorded_gpu_run() -> Record | None:
    """What `.ci/gpu` recorded, or None if the book has never run on a GPU.

    It has the fields of `jaxguide bench --json`, and a file from that is read too.
    """
    if not FILE.exists():
        return None
    run: Record = json.loads(FILE.read_text(encoding="utf-8-sig"))
    if run["machine"]["platform"] != "gpu":
        raise ValueError(f"{FILE.name} was not recorded on a GPU. Delete it.")
    return run


def _tally(rows: list[Record], what: str) -> str:
    results = [row["result"] for row in rows]
    if set(results) <= {"not run"}:
        return f"{what} were not run"
    rest = [f"{results.count(r)} {r}" for r in ("failed", "not run") if r in results]
    others = f" ({', '.join(rest)})" if rest else ""
    return f"{results.count('passed')} of {len(rows)} {what} passed{others}"


def summary(run: Record | None) -> str:
    """The README and the status page both say this."""
    if run is None:
        return (
            "**The book has never run on a GPU**, and nothing in it was timed on one."
        )
    machine, rows = run["machine"], run["results"]
    timed = sum(bool(row["speedup"]) for row in rows)
    parts = [
        _tally(run.get("lessons", []), "notebooks"),
        _tally(run.get("train", []), "checks of `train.py` in bfloat16"),
        _tally(run.get("memory", []), "checks of `compile_for` against the device"),
        f"{timed} of {len(rows)} benchmarks were timed",
    ]
    return (
        f"**The book last ran on a GPU on {machine['date']}**: {machine['device']}, "
        f"with JAX {machine['versions']['jax']}. There, {'; '.join(parts)}."
    )
