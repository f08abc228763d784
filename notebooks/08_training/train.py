"""Train a model with JAX. The same command starts a run and resumes it.

    pip install jax==0.12.1 flax==0.12.12 numpy==2.5.5 optax==0.2.9 grain==0.2.19 \
        orbax-checkpoint==0.12.13 tensorboardX==2.6.5
    python train.py --data book.txt --out runs/book

On Python 3.11, use jax==0.10.2, flax==0.12.8 and numpy==2.4.6.

As written, it trains a small language model on the bytes of a text file. For another
job, change parts 1 to 4: the options, the model and the data. `export` also needs the
packages flatbuffers==26.12.11 and safetensors==0.8.0.
"""

import argparse
import dataclasses
import hashlib
import json
import os
import sys
import time
from functools import partial
from pathlib import Path

import grain
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from orbax.checkpoint import v1 as ocp


class Stop(Exception):
    """A problem that the user can fix. It is shown without a traceback."""


# Part 1: the options.
def option(default, help: str, *, may_change: bool = False):
    """`may_change` allows another value when a run is resumed."""
    metadata = {"help": help, "may_change": may_change}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Options:
    # For the model and the data:
    data: str = option("input.txt", "the text to learn", may_change=True)
    layers: int = option(2, "transformer blocks")
    width: int = option(64, "numbers that stand for each byte")
    heads: int = option(4, "attention heads")
    context: int = option(32, "bytes that the model sees at once")
    dropout: float = option(0.0, "share of activations to drop")
    dtype: str = option("float32", "float32 or bfloat16, for the matrix products")
    remat: bool = option(False, "recompute activations to save memory", may_change=True)
    # For the loop:
    out: str = option("runs/first", "this run's own folder", may_change=True)
    steps: int = option(600, "updates in the whole run")
    batch: int = option(32, "examples in one update, over all devices")
    accumulate: int = option(1, "micro-batches to cut a batch into", may_change=True)
    learning_rate: float = option(1e-2, "the peak of the schedule")
    weight_decay: float = option(0.1, "AdamW's decay, for matrices only")
    seed: int = option(0, "for the weights, the dropout and the shuffle")
    eval_batches: int = option(16, "held-out batches in each evaluation")
    log_every: int = option(50, "steps between progress lines", may_change=True)
    save_every: int = option(200, "steps between checkpoints", may_change=True)
    new_schedule: bool = option(
        False, "resume with other --steps or --learning-rate", may_change=True
    )


# Part 2: one block of the model.
class Block(nnx.Module):
    def __init__(self, opts: Options, rngs: nnx.Rngs):
        linear = partial(nnx.Linear, dtype=opts.dtype, rngs=rngs)
        self.heads = opts.heads
        self.norm1 = nnx.LayerNorm(opts.width, rngs=rngs)
        self.qkv = linear(opts.width, 3 * opts.width)
        self.out = linear(opts.width, opts.width)
        self.norm2 = nnx.LayerNorm(opts.width, rngs=rngs)
        self.up = linear(opts.width, 4 * opts.width)
        self.down = linear(4 * opts.width, opts.width)
        self.dropout = nnx.Dropout(opts.dropout, rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:  # (batch, time, width)
        qkv = self.qkv(self.norm1(x)).reshape(*x.shape[:2], 3 * self.heads, -1)
        q, k, v = jnp.split(qkv, 3, axis=2)
        mixed = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        x = x + self.dropout(self.out(mixed.reshape(x.shape)))
        return x + self.dropout(self.down(jax.nn.gelu(self.up(self.norm2(x)))))


# Part 3: the model and its loss.
class Model(nnx.Module):
    """Bytes (batch, time) in, scores for each next byte (batch, time, 256) out."""

    def __init__(self, opts: Options, rngs: nnx.Rngs):
        if opts.width % opts.heads:
            raise Stop(f"--width {opts.width} must divide by --heads {opts.heads}.")
        if opts.dtype not in ("float32", "bfloat16"):  # float16 needs loss scaling
            raise Stop(f"--dtype must be float32 or bfloat16, not {opts.dtype}.")
        if opts.dropout >= 1:
            raise Stop(f"--dropout must be less than 1, not {opts.dropout}.")
        self.remat = opts.remat
        self.embed = nnx.Embed(256, opts.width, rngs=rngs)
        self.position = nnx.Embed(opts.context, opts.width, rngs=rngs)
        self.blocks = nnx.List([Block(opts, rngs) for _ in range(opts.layers)])
        self.norm = nnx.LayerNorm(opts.width, rngs=rngs)
        self.head = nnx.Linear(opts.width, 256, dtype=opts.dtype, rngs=rngs)

    def __call__(self, tokens: jax.Array) -> jax.Array:
        x = self.embed(tokens) + self.position(jnp.arange(tokens.shape[1]))
        apply = nnx.remat(Block.__call__) if self.remat else Block.__call__
        for block in self.blocks:
            x = apply(block, x)
        return self.head(self.norm(x)).astype(jnp.float32)


def loss_fn(model: Model, batch: dict) -> jax.Array:
    """The mean loss of a batch, in which every example counts equally."""
    logits, targets = model(batch["inputs"]), batch["targets"]
    return optax.softmax_cross_entropy_with_integer_labels(logits, targets).mean()


# Part 4: the data.
def load_data(opts: Options) -> tuple[grain.MapDataset, grain.MapDataset]:
    """The training and the held-out examples, each a dictionary of NumPy arrays."""
    path, needed = Path(opts.data), 10 * (opts.context + 1)
    if not path.is_file():
        raise Stop(f"There is no file {path}. Name your text with --data.")
    if (size := path.stat().st_size) < needed:
        problem = f"has only {size} bytes" if size else "is empty"
        raise Stop(f"{path} {problem}. --context {opts.context} needs {needed} bytes.")

    def to_example(window):
        window = np.array(window, np.int32)
        return {"inputs": window[:-1], "targets": window[1:]}

    def examples(part):  # a window starts at every byte; this copies nothing
        windows = np.lib.stride_tricks.sliding_window_view(part, opts.context + 1)
        return grain.MapDataset.source(windows).map(to_example)

    text = np.memmap(path, np.uint8, mode="r")  # read from the disk as it is needed
    cut = size - size // 10
    return examples(text[:cut]), examples(text[cut:])


# Part 5: devices and batches.
def join_devices() -> jax.sharding.Mesh:
    """Join the other processes, if there are any. Return a mesh of all the devices."""
    env = os.environ
    if int(env.get("WORLD_SIZE", 1)) > 1 and not jax.distributed.is_initialized():
        if missing := {"MASTER_ADDR", "MASTER_PORT", "RANK", "LOCAL_RANK"} - set(env):
            raise Stop(f"WORLD_SIZE is set, but not {', '.join(sorted(missing))}.")
        jax.distributed.initialize(
            coordinator_address=f"{env['MASTER_ADDR']}:{env['MASTER_PORT']}",
            num_processes=int(env["WORLD_SIZE"]),
            process_id=int(env["RANK"]),
            local_device_ids=[int(env["LOCAL_RANK"])],  # which GPU is ours, if any
            cluster_detection_method="deactivate",
        )
    return jax.sharding.Mesh(jax.devices(), ("data",))


def batches(examples: grain.MapDataset, opts: Options, mesh, start: int, stop: int):
    """Yield batches `start` to `stop - 1` of an endless shuffle, split over `mesh`."""
    rank, processes = jax.process_index(), jax.process_count()
    stream = examples.shuffle(seed=opts.seed).repeat()
    mine = stream[start * opts.batch + rank : stop * opts.batch : processes]
    ahead = grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)
    by_rows = jax.NamedSharding(mesh, jax.P("data"))
    for rows in mine.batch(opts.batch // processes).to_iter_dataset(ahead):
        yield jax.make_array_from_process_local_data(by_rows, rows)


# Part 6: the optimizer and the state.
def make_optimizer(opts: Options) -> optax.GradientTransformation:
    peak, steps = opts.learning_rate, opts.steps
    rate = optax.warmup_cosine_decay_schedule(0.0, peak, steps // 10, steps, peak / 10)
    matrices = partial(jax.tree.map, lambda p: p.ndim > 1)  # not biases or norms
    adamw = optax.adamw(rate, b2=0.95, weight_decay=opts.weight_decay, mask=matrices)
    return optax.chain(optax.clip_by_global_norm(1.0), adamw)


def init_state(opts: Options) -> tuple[nnx.GraphDef, dict]:
    """The model's structure, and a dictionary of every array that training changes."""
    model = Model(opts, nnx.Rngs(opts.seed))
    graphdef, variables = nnx.split(model)
    opt_state = make_optimizer(opts).init(nnx.state(model, nnx.Param))
    return graphdef, {"model": variables, "optimizer": opt_state}


def abstract_state(opts: Options, sharding=None) -> tuple[nnx.GraphDef, dict]:
    """Like `init_state`, but with only shapes and dtypes, so it takes no memory."""
    graphdef, state = jax.eval_shape(partial(init_state, opts))
    placed = partial(jax.ShapeDtypeStruct, sharding=sharding)
    return graphdef, jax.tree.map(lambda x: placed(x.shape, x.dtype), state)


# Part 7: the gradient, from micro-batches.
def micro_batches(batch: dict, n: int) -> dict:
    """(rows, ...) to (n, rows / n, ...), with every row staying on its device."""
    return jax.tree.map(lambda x: x.reshape(-1, n, *x.shape[1:]).swapaxes(0, 1), batch)


def gradient(graphdef, params, rest, batch: dict, n: int):
    """The batch's loss, the new `rest` and the gradient, from `n` micro-batches."""

    def forward(params, rest, part):
        model = nnx.merge(graphdef, params, rest, copy=True)
        model.train()
        return loss_fn(model, part) / n, nnx.state(model, nnx.Not(nnx.Param))

    def add(carry, part):
        rest, total = carry
        backward = jax.value_and_grad(forward, has_aux=True)
        (loss, rest), grads = backward(params, rest, part)
        return (rest, jax.tree.map(jnp.add, total, grads)), loss

    zeros = jax.tree.map(jnp.zeros_like, params)
    (rest, grads), losses = jax.lax.scan(add, (rest, zeros), micro_batches(batch, n))
    return losses.sum(), rest, grads


# Part 8: the training step and the evaluation step.
def make_train_step(opts: Options, graphdef: nnx.GraphDef, sharding=None):
    optimizer = make_optimizer(opts)

    @partial(jax.jit, donate_argnums=0, out_shardings=sharding)
    def train_step(state: dict, batch: dict) -> tuple[dict, dict]:
        params, rest = nnx.split_state(state["model"], nnx.Param, ...)
        loss, rest, grads = gradient(graphdef, params, rest, batch, opts.accumulate)
        updates, opt_state = optimizer.update(grads, state["optimizer"], params)
        variables = nnx.merge_state(optax.apply_updates(params, updates), rest)
        metrics = {"loss": loss, "grad_norm": optax.tree.norm(grads)}
        return {"model": variables, "optimizer": opt_state}, metrics

    return train_step


def make_eval_step(opts: Options, graphdef: nnx.GraphDef):
    @jax.jit
    def eval_step(variables: nnx.State, batch: dict) -> dict:
        def one(part):
            model = nnx.merge(graphdef, variables, copy=True)
            model.eval()
            return {"held_out_loss": loss_fn(model, part)}  # add accuracy here

        metrics = jax.lax.map(one, micro_batches(batch, opts.accumulate))
        return jax.tree.map(jnp.mean, metrics)

    return eval_step


# Part 9: checkpoints.
def open_checkpoints(out: Path, *, clean: bool = False) -> ocp.training.Checkpointer:
    """`clean` deletes unfinished saves. Only the job that trains may do that."""
    keep = ocp.training.preservation_policies
    best = keep.BestN(n=1, get_metric_fn=lambda m: m["held_out_loss"], reverse=True)
    return ocp.training.Checkpointer(
        out.resolve() / "checkpoints",
        preservation_policy=keep.AnyPreservationPolicy([keep.LatestN(2), best]),
        cleanup_tmp_directories=clean,
    )


def save(checkpoints: ocp.training.Checkpointer, step: int, state: dict, values: dict):
    parts = dict(state)  # a copy, because Orbax adds a "metrics" entry to what it gets
    checkpoints.save_checkpointables_async(step, parts, metrics=values, force=True)


def restore(checkpoints: ocp.training.Checkpointer, step: int, template: dict) -> dict:
    try:
        return checkpoints.load_checkpointables(step, template)
    except Exception as error:  # Orbax has no narrower type for a failed read
        raise Stop(
            f"Cannot load {checkpoints.directory / str(step)}. If the model's code has "
            "changed, change it back. If the files are damaged, move that folder away "
            f"to use an older one. Orbax said: {str(error)[:500]}"
        ) from error


# Part 10: the record of a run's options and data.
FORMAT = "train.py, version 1"  # change it when old runs can no longer be read


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def fingerprint(examples: grain.MapDataset) -> str:
    """A hash of the number of examples, and of about 200 of them."""
    digest = hashlib.sha256(str(len(examples)).encode())
    for i in range(0, len(examples), len(examples) // 200 + 1):
        for x in jax.tree.leaves(examples[i]):
            digest.update(np.asarray(x).tobytes())
    return digest.hexdigest()[:16]


def write_record(out: Path, opts: Options, data: str) -> None:
    record = {"format": FORMAT, "options": dataclasses.asdict(opts), "data": data}
    draft = out / "options.json.tmp"
    draft.write_text(json.dumps(record, indent=2), encoding="utf-8")
    draft.replace(out / "options.json")  # all or nothing


def read_record(out: Path) -> dict:
    path = out / "options.json"
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise Stop(f"{out} is not a run that this script can read: {error}") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise Stop(f"{path} is not in this script's format, '{FORMAT}'.")
    return record


def check_folder(out: Path, opts: Options, data: str) -> None:
    """Refuse a folder whose checkpoints came from anything but this same run."""
    names = [path.name for path in out.glob("checkpoints/*")]
    if not names and not (out / "options.json").exists():
        return
    record = read_record(out)
    done = max((int(name) for name in names if name.isdigit()), default=0)
    if not done:
        return  # an earlier try stopped before its first checkpoint
    changes = {
        field.name: f"{flag(field.name)} {old} (not {new})"
        for field in dataclasses.fields(opts)
        for old in [record["options"].get(field.name, field.default)]
        if (new := getattr(opts, field.name)) != old
        and not field.metadata.get("may_change")
    }
    if record["data"] != data and not changes.keys() - {"steps", "learning_rate"}:
        changes["data"] = "other data"
    only_schedule = changes.keys() <= {"steps", "learning_rate"}
    if changes and not (only_schedule and opts.new_schedule):
        how = "Add --new-schedule" if only_schedule else "Use the same"
        raise Stop(
            f"{out} was trained with {', '.join(changes.values())}. "
            f"{how} to resume it, or start a new run with another --out."
        )
    if done > opts.steps:
        raise Stop(f"{out} has done {done} steps, more than --steps {opts.steps}.")


# Part 11: progress, TensorBoard and the check for NaN.
def say(text: str) -> None:
    if jax.process_index() == 0:
        print(text, flush=True)


def open_log(out: Path, start: int):
    """A TensorBoard writer. It hides what a killed run logged after step `start`."""
    # tensorboardX spends seconds importing PyTorch if it finds it, so we hide that.
    sys.modules.setdefault("torch", None)
    try:
        from tensorboardX import SummaryWriter
    finally:
        if sys.modules["torch"] is None:
            del sys.modules["torch"]
    first = jax.process_index() == 0
    folder = str(out / "tensorboard")
    return SummaryWriter(
        folder, purge_step=start + 1, flush_secs=5, write_to_disk=first
    )


def average(metrics: list[dict]) -> dict[str, float]:
    """Wait for the device, and return the mean of each metric."""
    return jax.tree.map(lambda *xs: float(np.mean(xs)), *jax.device_get(metrics))


def report(log, step: int, values: dict[str, float]) -> None:
    say(f"step {step:5}  " + "  ".join(f"{k} {v:#.4g}" for k, v in values.items()))
    for name, value in values.items():
        if not np.isfinite(value):
            raise Stop(
                f"Stopped at step {step}, without saving, because {name} is {value}. "
                "Any earlier checkpoints are safe. Check the data, or run again with "
                "a lower --learning-rate and --new-schedule."
            )
        log.add_scalar(name, value, step)


# Part 12: the loop.
def loop(opts: Options, mesh, data, checkpoints, log, start: int) -> dict:
    copied = jax.NamedSharding(mesh, jax.P())  # every device has the whole state
    graphdef, template = abstract_state(opts, copied)
    if start:
        state = restore(checkpoints, start, template)
    else:
        state = jax.jit(lambda: init_state(opts)[1], out_shardings=copied)()
    train_step = make_train_step(opts, graphdef, copied)
    eval_step = make_eval_step(opts, graphdef)
    training = batches(data[0], opts, mesh, start, opts.steps)

    recent, since = [], time.perf_counter()
    for step, batch in enumerate(training, start + 1):
        state, metrics = train_step(state, batch)
        recent.append(metrics)  # still on the device: Python does not wait here
        saving = step % opts.save_every == 0 or step == opts.steps
        if saving or step % opts.log_every == 0 or step == start + 1:
            values = average(recent)
            values["steps_per_s"] = len(recent) / (time.perf_counter() - since)
            if saving:  # always on the same held-out batches
                held_out = batches(data[1], opts, mesh, 0, opts.eval_batches)
                values |= average([eval_step(state["model"], b) for b in held_out])
            report(log, step, values)  # raises on a NaN, so it goes before the save
            if saving:
                save(checkpoints, step, state, values)
            recent, since = [], time.perf_counter()
    return state


# Part 13: check, then train.
def check_options(opts: Options, devices: int) -> None:
    for field in dataclasses.fields(opts):
        value, kind = getattr(opts, field.name), type(field.default)
        least = 1 if kind is int and field.default > 0 else 0
        if kind in (int, float) and not least <= value < 2**32:
            raise Stop(f"{flag(field.name)} must be {least} to 2**32 - 1, not {value}.")
    if opts.batch % (parts := devices * opts.accumulate):
        raise Stop(
            f"--batch {opts.batch} does not divide among {devices} device(s) with "
            f"--accumulate {opts.accumulate}. Make it a multiple of {parts}."
        )


def train(opts: Options) -> dict:
    """Train to `opts.steps`, from the latest checkpoint if there is one."""
    mesh, out = join_devices(), Path(opts.out)
    check_options(opts, mesh.size)
    params = nnx.filter_state(abstract_state(opts)[1]["model"], nnx.Param)
    size = sum(p.size for p in jax.tree.leaves(params))
    data = load_data(opts)
    data_id = fingerprint(data[0])
    check_folder(out, opts, data_id)  # up to here, nothing has been written

    with open_checkpoints(out, clean=True) as checkpoints:  # waits for the last save
        if jax.process_index() == 0:
            write_record(out, opts, data_id)
        start = checkpoints.latest.step if checkpoints.latest else 0
        say(
            f"{size:,} parameters, {len(data[0]):,} examples, "
            f"{mesh.size} {jax.default_backend()} device(s), "
            f"{start} of {opts.steps} steps done"
        )
        with open_log(out, start) as log:
            return loop(opts, mesh, data, checkpoints, log, start)


# Part 14: load the model alone.
def load_model(out: str | Path, step: int | None = None) -> Model:
    """The model alone, on one device, in eval mode. By default, the best one."""
    opts = Options(**read_record(Path(out))["options"])
    device = jnp.zeros(()).sharding  # wherever a new array goes
    graphdef, template = abstract_state(opts, device)
    with open_checkpoints(Path(out)) as checkpoints:
        losses = {c.step: c.metrics["held_out_loss"] for c in checkpoints.checkpoints}
        if step is None and losses:
            step = min(losses, key=losses.get)
        if step not in losses:
            raise Stop(f"{out} has no such checkpoint. It has steps {list(losses)}.")
        loaded = restore(checkpoints, step, {"model": template["model"]})
    model = nnx.merge(graphdef, loaded["model"])
    model.eval()
    return model


# Part 15: export the model.
def export(model: Model, inputs: np.ndarray | tuple, folder: str | Path) -> None:
    """Write the program and its weights, for any number of rows like `inputs`."""
    import safetensors.numpy

    arguments = inputs if isinstance(inputs, tuple) else (inputs,)
    graphdef, random_state, variables = nnx.split(model, nnx.RngState, ...)
    name_of = partial(jax.tree_util.keystr, simple=True, separator="/")
    leaves = jax.tree.leaves_with_path(variables)
    weights = {name_of(path): np.asarray(x, order="C") for path, x in leaves}

    @jax.jit
    def predict(weights, *arguments):
        by_name = jax.tree.map_with_path(lambda p, _: weights[name_of(p)], variables)
        return nnx.merge(graphdef, random_state, by_name, copy=True)(*arguments)

    shapes = jax.export.symbolic_args_specs(arguments, "batch, ...")
    exported = jax.export.export(predict, platforms=["cpu", "cuda"])(weights, *shapes)
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "model.jax").write_bytes(exported.serialize())
    safetensors.numpy.save_file(weights, Path(folder, "weights.safetensors"))


# Part 16: the command line.
def parse_options(argv: list[str] | None = None) -> Options:
    parser = argparse.ArgumentParser(description="Start a training run, or resume it.")
    for field in dataclasses.fields(Options):
        kind = {"type": type(field.default)}
        if isinstance(field.default, bool):
            kind = {"action": argparse.BooleanOptionalAction}
        text = f"{field.metadata['help']} (default: {field.default})"
        parser.add_argument(flag(field.name), default=field.default, help=text, **kind)
    return Options(**vars(parser.parse_args(argv)))


def main(argv: list[str] | None = None) -> None:
    try:
        train(parse_options(argv))
    except (Stop, OSError) as problem:
        sys.exit(f"train.py: {problem}")
    except KeyboardInterrupt:
        sys.exit("train.py: Interrupted. The same command resumes the run.")


if __name__ == "__main__":
    main()
