"""Send a function to the CUDA compiler in a child process, and read its answer."""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from jaxguide.cards import CardError
from jaxguide.cards.installing import cuda_in_environment
from jaxguide.cards.lowering import Lowered
from jaxguide.cards.program import Program
from jaxguide.cards.specs import Card

# Each of these ends an instruction's line, and they come after all that says what it
# computes. The settings are defaults: a real card tunes its own.
_ANNOTATIONS = re.compile(
    r", (sharding|frontend_attributes|metadata|backend_config)=.*"
)


def readable(hlo: str) -> str:
    """The computations alone, without the header, source files and kernel settings."""
    start = re.search(r"^(%|ENTRY )", hlo, re.MULTILINE)
    return _ANNOTATIONS.sub("", hlo[start.start() if start else 0 :]).strip()


def constant_bytes(hlo: str) -> int:
    """The size of a program's built-in arrays, which `memory_analysis` leaves out."""
    large = re.findall(r"= (\w+)\[([\d,]+)\]\S* constant\(\{\.\.\.\}\)", hlo)
    total = 0
    for dtype, shape in large:
        bits = re.search(r"\d+", dtype)  # f32, bf16, f8e5m2; a pred takes one byte
        count = math.prod(map(int, shape.split(",")))
        total += count * int(bits[0] if bits else 8) // 8
    return total


def compile_live(card: Card, lowered: Lowered, packages: Path | None) -> Program:
    """Compile with the compiler in the folder `packages`, or with this JAX's own."""
    environment = {
        # The same function must give the same figures in every notebook.
        **{k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "XLA_"))},
        "CUDA_VISIBLE_DEVICES": "",
        "JAX_PLATFORMS": "cpu",
        "JAX_ENABLE_X64": "1",  # the types are settled already: change none of them
    }
    if packages:  # relative, because XLA splits its flags at spaces
        environment["XLA_FLAGS"] = "--xla_gpu_cuda_data_dir=nvidia/cu13"
    job = {"target_config": card.target_config(), "donated": lowered.donated}
    script = Path(__file__).with_name("child.py")
    with tempfile.TemporaryDirectory(prefix="jaxguide-") as name:
        folder = Path(name).resolve()
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        (folder / "function.bin").write_bytes(lowered.serialize())
        child = subprocess.run(
            [sys.executable, "-P", script, packages or "", folder],
            cwd=packages,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if child.returncode:
            log = "\n".join(child.stderr.splitlines()[-5:])
            result = {"error": f"it stopped with exit code {child.returncode}.\n{log}"}
        else:
            result = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    if "error" in result:
        raise CardError(
            f"XLA could not compile {lowered.name} for the {card.name}: "
            f"{result['error'].strip()[:1000]}\n"
            "If a simple function fails too, `jaxguide cards install` tests the "
            "compiler and repairs it."
        )
    return Program(
        name=lowered.name,
        card=card,
        arguments=int(result["arguments"]),
        outputs=int(result["outputs"]),
        temporaries=int(result["temporaries"]),
        constants=constant_bytes(result["hlo"]),
        hlo=readable(result["hlo"]),
        jax_version=result["jax_version"],
        cuda_version=result["cuda_version"] or str(cuda_in_environment()),
        live=True,
    )
