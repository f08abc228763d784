"""The part of the status page that reports the recorded run on a GPU."""

from collections.abc import Iterable

from jaxguide.benchmarks.gpu_record import Record, summary
from jaxguide.cards.program import format_bytes
from jaxguide.helpers.timing import format_seconds


def _table(title: str, heads: str, rows: Iterable[Iterable[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    rule = "|---" * (heads.count("|") + 1) + "|"
    return "\n".join([f"### {title}\n", f"| {heads} |", rule, *lines]) if lines else ""


def _benchmark(row: Record) -> list[object]:
    if not row["speedup"]:
        return [row["name"], row.get("result", "not run"), "", ""]
    medians = {t["label"]: format_seconds(t["median"]) for t in row["timings"]}
    baseline = f"{row['baseline']}, {medians[row['baseline']]}"
    baseline += f" ({len(row['missing'])} missing)" if row["missing"] else ""
    return [row["name"], medians[row["jax"]], baseline, f"{row['speedup']:.2f}×"]


def _memory(row: Record) -> list[object]:
    sizes = [format_bytes(row[k]) if k in row else "" for k in ("predicted", "peak")]
    return [row["name"], row.get("card", ""), *sizes, row["result"]]


def _training(row: Record) -> Iterable[list[object]]:
    for dtype in (row["name"], "float32"):
        last = row.get(dtype, {})
        figures = last.get("held_out_loss", ""), last.get("steps_per_s", "")
        yield [dtype, *figures, row["result"]]


def render_gpu_status(run: Record | None) -> str:
    parts = ["## On a GPU", summary(run)]
    if run:
        machine = run["machine"]
        libraries = ", ".join(map(" ".join, machine["versions"].items()))
        parts += [
            f"The host had {machine['cores']} cores ({machine['processor']}), and "
            f"{libraries}.",
            _table(
                "Benchmarks",
                "Row | JAX | Fastest baseline | Speed-up",
                map(_benchmark, run["results"]),
            ),
            _table(
                "Predicted and measured memory",
                "Program | Compiled for | `compile_for` | Peak on the GPU | Result",
                map(_memory, run.get("memory", [])),
            ),
            _table(
                "The training script",
                "Type | Held-out loss | Steps a second | Result",
                (line for row in run.get("train", []) for line in _training(row)),
            ),
            _table(
                "Notebooks on the GPU",
                "Notebook | Result | Seconds",
                (
                    [
                        row["name"].partition("/")[2],
                        row["result"],
                        row.get("seconds", ""),
                    ]
                    for row in run.get("lessons", [])
                ),
            ),
        ]
    return "\n\n".join(filter(None, parts))
