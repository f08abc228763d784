"""Lesson 8.4's train.py, run as a reader would run it.

Compiling takes most of the time, so one test follows a run through its whole life.
"""

import json
import os
import re
import runpy
import shutil
import socket
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from lesson_code import NOTEBOOKS, cells, definitions

from jaxguide import load_digits, run_python, start_python, watch_compiles

LESSON = "a_complete_training_run"
SCRIPT = NOTEBOOKS / "08_training" / "train.py"
TEXT = "".join(f"{n}번째 줄: 다람쥐 헌 쳇바퀴에 타고파.\r\n" for n in range(60))
TINY = "--layers 1 --width 8 --heads 2 --context 8 --batch 8 --eval-batches 1"

# Runs the script once for each list of flags, and prints every batch that it makes.
WATCHER = """
import json, os, runpy, sys, zlib
from functools import partial

import jax
from jaxlib import _jax

if "WORLD_SIZE" in os.environ:  # stay on the loopback address, as lesson 6.8 does
    make = _jax.make_gloo_tcp_collectives
    _jax.make_gloo_tcp_collectives = partial(make, hostname="127.0.0.1")

def print_batch(sharding, rows, join=jax.make_array_from_process_local_data):
    print("batch", zlib.crc32(rows["inputs"].tobytes()))
    return join(sharding, rows)

def kill_during_save(event, args):
    path = str(args[0]).replace(os.sep, "/") if event == "open" else ""
    if "doomed/checkpoints/6." in path and path.endswith("/_METADATA"):
        os.kill(os.getpid(), 9)

jax.make_array_from_process_local_data = print_batch
sys.addaudithook(kill_during_save)
script, runs = sys.argv[1], json.loads(sys.argv[2])
for flags in runs:
    print("new run")
    sys.argv = [script, *flags]
    runpy.run_path(script, run_name="__main__")
"""

SERVICE = """
import sys
from pathlib import Path

import jax, numpy as np, safetensors.numpy

program = jax.export.deserialize(bytearray(Path("shipped/model.jax").read_bytes()))
weights = safetensors.numpy.load_file("shipped/weights.safetensors")
np.save("scores.npy", program.call(weights, np.load("request.npy")))
assert not {"flax", "orbax", "train"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT), run_name=__name__))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work in a folder that holds the user's text, with Hangul in both names."""
    here = tmp_path / "내 실험"
    here.mkdir()
    (here / "우리 글.txt").write_bytes(TEXT.encode())
    monkeypatch.chdir(here)
    monkeypatch.delenv("WORLD_SIZE", raising=False)
    with jax.default_matmul_precision("highest"):
        yield here


def flags(out, more=""):
    return ["--data", "우리 글.txt", "--out", out, *f"{TINY} {more}".split()]


def on_cpus(count, **more):
    return {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count), **more}


def watched(*runs):
    return "-c", WATCHER, SCRIPT, json.dumps(runs)


def steps_in(out):
    return sorted(path.name for path in out.glob("checkpoints/*"))


def contents(folder):
    return {p: p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def arrays(tree):
    def plain(x):
        is_key = jnp.issubdtype(x.dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(x) if is_key else x)

    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path): plain(x) for path, x in leaves}


def bits(tree):
    return {name: (x.dtype, x.tobytes()) for name, x in arrays(tree).items()}


def refusal(script, argv, folder):
    """The sentence that the script exits with. It must have changed no file."""
    before = contents(folder)
    with pytest.raises(SystemExit) as stopped:
        script.main(argv)
    assert contents(folder) == before
    return stopped.value.code


def test_the_file_is_the_page_and_needs_nothing_from_the_book():
    join_parts = definitions(LESSON, "join_parts")["join_parts"]
    source = SCRIPT.read_text(encoding="utf-8")
    assert join_parts(cells(LESSON)) == source
    assert "jaxguide" not in source


def test_twelve_layers_on_four_devices_are_killed_resumed_and_exported(script, folder):
    deep = "--layers 12 --accumulate 2 --dtype bfloat16 --dropout 0.1 --steps 8"
    env = on_cpus(
        4,
        JAX_COMPILATION_CACHE_DIR=str(folder.parent / "cache"),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    )
    both = watched(flags("끊김 없이", deep), flags("doomed", f"{deep} --save-every 3"))
    first = run_python(*both, env=env, timeout=600, check=False)
    assert abs(first.returncode) == 9
    assert "4 cpu device(s), 0 of 8 steps done" in first.stdout
    assert steps_in(folder / "doomed") == ["3", "6.orbax-checkpoint-tmp"]

    (folder / "doomed").rename("다시")
    second = run_python(*watched(flags("다시", deep)), env=env, timeout=600)
    assert "4 cpu device(s), 3 of 8 steps done" in second.stdout
    assert not any("tmp" in name for name in steps_in(folder / "다시"))

    unbroken_batches = re.findall(r"batch (\d+)", first.stdout.split("new run")[1])
    assert len(set(unbroken_batches)) == 8 + 1  # the last is held out
    assert re.findall(r"batch (\d+)", second.stdout) == unbroken_batches[3:]

    # A finished run is only restored: here, in a new process, on its own devices.
    unbroken, resumed = (
        script.train(script.parse_options(flags(out, deep)))
        for out in ("끊김 없이", "다시")
    )
    assert bits(resumed) == bits(unbroken)
    assert jax.tree.leaves(resumed)[0].devices() == set(jax.devices())
    counts = [x for name, x in arrays(resumed["model"]).items() if "count" in name]
    assert counts == [8 * 2 * 2] * 12  # new dropout masks for every micro-batch
    assert {x.dtype.name for x in arrays(resumed).values()} == {
        "float32",
        "int32",
        "uint32",
    }

    shutil.rmtree(folder / "다시/checkpoints/8/optimizer")
    model = script.load_model("다시", 8)
    assert bits(nnx.state(model)) == bits(unbroken["model"])

    request = np.frombuffer(TEXT.encode()[:24], "uint8").reshape(3, 8).astype("int32")
    np.save("request.npy", request)
    script.export(model, request[:1], "shipped")
    run_python("-c", SERVICE)
    forward = nnx.jit(type(model).__call__)
    assert "bf16" in forward.lower(model, request).as_text()
    # bfloat16 has two or three digits, and two programs may round in different places.
    np.testing.assert_allclose(np.load("scores.npy"), forward(model, request), atol=0.1)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no collectives")
def test_two_processes_start_and_resume_a_run_as_one_process_does(script, folder):
    short = "--steps 4 --save-every 2"
    with watch_compiles() as compiles:
        alone = script.train(script.parse_options(flags("alone", short)))
    assert sum("train_step" in name for name in compiles.names) == 1
    shutil.copytree("alone", "handed over", ignore=shutil.ignore_patterns("4"))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = on_cpus(
        1,
        WORLD_SIZE="2",
        MASTER_ADDR="127.0.0.1",
        MASTER_PORT=str(port),
        JAX_COORDINATOR_BIND_ADDRESS=f"127.0.0.1:{port}",
        **{name: None for name in os.environ if "_proxy" in name.lower()},
    )
    both = watched(
        flags("together", short),
        flags("handed over", f"{short} --accumulate 2 --remat"),
    )
    with ExitStack() as stack:
        job = [
            stack.enter_context(
                start_python(*both, env={**env, "RANK": rank, "LOCAL_RANK": rank})
            )
            for rank in "01"
        ]
        for child in job:
            child.wait(600)
        said = [child.output for child in job]

    assert "2 cpu device(s), 0 of 4" in said[0] and "2 cpu device(s), 2 of 4" in said[0]
    assert "steps done" not in said[1] and "held_out_loss" not in said[1]
    mine, yours = (set(re.findall(r"batch (\d+)", text)) for text in said)
    assert len(mine) == len(yours) == 4 + 1 and not mine & yours
    assert len(list(folder.glob("together/tensorboard/*"))) == 1

    for out in ("together", "handed over"):
        found = arrays(script.train(script.parse_options(flags(out, short))))
        for name, expected in arrays(alone).items():
            # Attention ignores the keys' bias. Adam scales its rounding noise up.
            if not re.search(r"^\['model'\].*qkv.*bias", name):
                np.testing.assert_allclose(
                    found[name], expected, atol=1e-4, err_msg=name
                )


@pytest.mark.parametrize(
    "more, words",
    [
        ("--data 없음.txt", "no file 없음.txt"),
        ("--data .", "no file"),
        ("--data empty.txt", "is empty"),
        ("--context 1000", "--context 1000 needs 10010 bytes"),
        ("--accumulate 3", "--batch 8 does not divide among"),
        ("--heads 3", "must divide by --heads 3"),
        ("--dtype float16", "float32 or bfloat16"),
        ("--dropout 1", "less than 1"),
        ("--steps 0", "--steps must be 1 to"),
        ("--seed -1", "--seed must be 0 to"),
        ("--learning-rate nan", "--learning-rate must be"),
        ("--out empty.txt", "empty.txt"),
        ("--out theirs", "not a run that this script can read"),
        ("--out foreign", "not in this script's format"),
    ],
)
def test_bad_input_gets_a_sentence_and_changes_nothing(script, folder, more, words):
    (folder / "empty.txt").touch()
    (folder / "theirs/checkpoints/5.orbax-checkpoint-tmp").mkdir(parents=True)
    (folder / "foreign").mkdir()
    (folder / "foreign/options.json").write_text('{"mine": 1}', encoding="utf-8")
    assert words in refusal(script, flags("run", more), folder)


def test_a_model_with_several_arguments_is_exported(script, folder):
    from safetensors.numpy import load_file

    class MaskedSum(nnx.Module):
        def __init__(self):
            self.scale = nnx.Param(jnp.full(1, 2.0))

        def __call__(self, x, mask, offset):
            return self.scale[...] * (x * mask).sum(axis=1) + offset

    x = np.arange(12.0).reshape(3, 4)  # float64, as NumPy's data often is
    request = x, x % 3 > 0, np.arange(3)
    script.export(MaskedSum(), tuple(a[:1] for a in request), "shipped")

    saved = bytearray((folder / "shipped/model.jax").read_bytes())
    predict = jax.jit(jax.export.deserialize(saved).call)
    found = predict(load_file("shipped/weights.safetensors"), *request)
    assert found.tolist() == [6, 33, 60]


def test_half_of_a_clusters_variables_get_a_sentence(script, folder, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.delenv("MASTER_ADDR", raising=False)
    assert "MASTER_ADDR" in refusal(script, flags("run"), folder)


def test_a_batch_that_does_not_divide_among_the_devices_ends_the_command(folder):
    ended = run_python(SCRIPT, *flags("run", "--batch 6"), env=on_cpus(4), check=False)
    assert ended.returncode == 1 and "Traceback" not in ended.stdout
    assert "among 4 device(s)" in ended.stdout and "multiple of 4" in ended.stdout
    assert not (folder / "run").exists()


def test_the_pages_classifier_learns_and_survives_mistakes(folder, capsys):
    page = next(SCRIPT.parent.glob(f"*{LESSON}.ipynb")).read_text(encoding="utf-8")
    prose = "".join("".join(cell["source"]) for cell in json.loads(page)["cells"])
    (own,) = re.findall(r"```python\n(.*?)```", prose, re.DOTALL)
    source = SCRIPT.read_text(encoding="utf-8")
    source = re.sub(r"# Part 2:.*(?=# Part 5:)", lambda _: own, source, flags=re.DOTALL)
    (folder / "mine.py").write_text(source, encoding="utf-8")
    script = SimpleNamespace(**runpy.run_path("mine.py", run_name=__name__))
    x, y, x_test, y_test = load_digits()
    np.savez("digits.npz", x=x, y=y)
    np.savez("other.npz", x=x[::-1], y=y[::-1])

    def argv(more=""):
        usual = (
            "--data digits.npz --out run --steps 90 --save-every 30 --eval-batches 2"
        )
        return f"{usual} {more}".split()

    script.main(argv())
    assert re.search(r"step +50 .* loss \d", capsys.readouterr().out)
    model = script.load_model("run")
    right = nnx.jit(type(model).__call__)(model, x_test).argmax(-1) == y_test
    assert right.mean() > 0.9

    for more, words in {
        "--width 32": "--width 64 (not 32)",
        "--width 32 --new-schedule": "--width 64 (not 32)",
        "--steps 200": "Add --new-schedule",
        "--steps 60 --new-schedule": "has done 90 steps",
        "--data other.npz": "other data",
        "--data other.npz --steps 200 --new-schedule": "other data",
    }.items():
        assert words in refusal(script, argv(more), folder)

    saved = contents(folder / "run/checkpoints")
    with pytest.raises(
        SystemExit, match=r"step \d+, without saving, because .* is nan"
    ):
        script.main(argv("--steps 200 --learning-rate 1e9 --new-schedule"))
    assert contents(folder / "run/checkpoints") == saved

    files = [p for p in folder.glob("run/checkpoints/90/model/**/d/*") if p.is_file()]
    max(files, key=lambda path: path.stat().st_size).write_bytes(b"cut short")
    recover = argv("--steps 120 --new-schedule")
    # In a child, because a failed load leaves unfinished reads in its process.
    failed = run_python("mine.py", *recover, check=False)
    assert failed.returncode == 1
    assert re.search("Cannot load .*90.* move that folder away", failed.stdout)
    (folder / "run/checkpoints/90").rename("damaged")
    capsys.readouterr()
    script.main(recover)
    assert "60 of 120 steps done" in capsys.readouterr().out
    assert "120" in steps_in(folder / "run")
