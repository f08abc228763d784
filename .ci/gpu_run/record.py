"""Join the jobs' results into the one record that is committed."""

import json
import re
import textwrap
from pathlib import Path

from gpu_run import ROOT, VERSION, Refusal
from gpu_run.jobs import every_job
from gpu_run.running import Facts, read_result, same_machine
from jaxguide.benchmarks import gpu_record
from jaxguide.book.tidy import hide_paths

README = ROOT / "README.md"
_IN_README = re.compile(r"(?s)(?<=<!-- gpu -->\n).*?(?=  <!-- /gpu -->)")


def assemble(out: Path) -> Facts:
    """Every job is listed. One that has no result is recorded as not run."""
    paths = {job: out / f"{job.stem}.json" for job in every_job()}
    results = {job: read_result(path) for job, path in paths.items() if path.exists()}
    if not results:
        raise Refusal(f"There are no results in {out}. Run some parts first.")
    machines = [result["machine"] for result in results.values()]
    machine = max(machines, key=lambda facts: facts["date"])
    if any(facts["platform"] != "gpu" for facts in machines):
        raise Refusal(f"{out} holds results of a rehearsal, which cannot be recorded.")
    if not all(same_machine(machine, facts) for facts in machines):
        raise Refusal(f"{out} mixes results from several devices or library versions.")

    record: Facts = {"version": VERSION, "machine": machine, "results": []}
    for job in paths:
        row = {"name": job.name, "result": "not run"}
        if result := results.get(job):
            row["result"] = "passed" if result["passed"] else "failed"
            row |= {"seconds": result["seconds"], **result["found"]}
        if job.kind == "bench":  # under the names that `jaxguide bench --json` gives
            record["results"].append({"baseline": None, "speedup": None} | row)
        else:
            record.setdefault(job.kind, []).append(row)
    return record


def readme_for(record: Facts | None) -> str:
    lines = textwrap.indent(textwrap.fill(gpu_record.summary(record), 103), "  ")
    text = README.read_text(encoding="utf-8")
    return _IN_README.sub(lambda _: lines + "\n", text)


def write(out: Path) -> None:
    record = assemble(out)
    text = hide_paths(json.dumps(record, indent=1, ensure_ascii=False), ROOT)
    readme = readme_for(record)
    gpu_record.FILE.write_text(text + "\n", encoding="utf-8")
    README.write_text(readme, encoding="utf-8")
    print(gpu_record.summary(record))
    print(f"Commit {gpu_record.FILE} and {README}")
