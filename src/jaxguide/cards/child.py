"""The one process that loads the CUDA plugin. It is run as a script, never imported.

It reads `job.json` and `function.bin` from a folder, and writes `result.json` there.
"""

import json
import sys
from importlib import metadata
from pathlib import Path
from typing import Any


def compile_job(job: dict[str, Any], function: bytes) -> dict[str, Any]:
    import jax
    from jax.experimental import topologies

    topology = topologies.get_topology_desc(
        platform="cuda", target_config=job["target_config"], topology="1x1x1"
    )
    on_card = jax.sharding.make_single_device_sharding(topology.devices[0])
    exported = jax.export.deserialize(bytearray(function))
    kept = list(exported.module_kept_var_idx)

    def call(*arrays: Any) -> Any:
        # jit drops the arguments that a function never reads, but `call` wants them.
        given = dict(zip(kept, arrays, strict=True))
        return exported.call(
            *(
                given[i] if i in given else jax.numpy.zeros(aval.shape, aval.dtype)
                for i, aval in enumerate(exported.in_avals)
            )
        )

    avals = [exported.in_avals[i] for i in kept]
    jitted = jax.jit(
        call,
        donate_argnums=[n for n, i in enumerate(kept) if i in job["donated"]],
        keep_unused=True,
        out_shardings=on_card,  # names the card even if there are no arguments
    )
    compiled = jitted.lower(
        *(jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=on_card) for a in avals)
    ).compile()
    memory: Any = compiled.memory_analysis()
    return {
        "arguments": memory.argument_size_in_bytes,
        "outputs": memory.output_size_in_bytes - memory.alias_size_in_bytes,
        "temporaries": memory.temp_size_in_bytes,
        "hlo": compiled.as_text(),
        "jax_version": jax.__version__,
    }


def main(packages: str, folder: Path) -> None:
    cuda = ""
    if packages:
        sys.path.insert(0, packages)
        # The environment may have CUDA 12's plugin, which also claims the name "cuda".
        sys.modules["jax_plugins.xla_cuda12"] = None  # type: ignore[assignment]
        cuda = ".".join(metadata.version("nvidia-cuda-nvcc").split(".")[:2])
    job = json.loads((folder / "job.json").read_text(encoding="utf-8"))
    try:
        result = compile_job(job, (folder / "function.bin").read_bytes())
        result["cuda_version"] = cuda
    except Exception as error:
        result = {"error": f"{type(error).__name__}: {error}"}
    (folder / "result.json").write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
