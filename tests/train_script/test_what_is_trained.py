"""train.py's gradients, held-out loss, frozen layers and pretrained weights."""

import contextlib
import json
import re
import shutil
from functools import partial

import grain
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import optax
import pytest
from flax import nnx
from safetensors.numpy import save_file
from train_runs import LESSON, SCRIPT, arrays, bits, flags, on_cpus, refusal

from jaxguide import run_python

RNG = partial(np.random.default_rng, 0)


def padded(lengths):
    x, y = RNG().integers(0, 16, (2, len(lengths), 32))
    real = np.arange(32) < np.array(lengths)[:, None]
    return {"inputs": x, "targets": np.where(real, y, -100)}


def table(opts=None, rngs=None):
    return nnx.Embed(16, 16, rngs=rngs or nnx.Rngs(0))


def gradient_of(script, model, batch, n):
    graphdef, params, rest = nnx.split(model, nnx.Param, ...)
    return jax.jit(lambda p: script.gradient(graphdef, p, rest, batch, n)), params


@pytest.mark.torch
@pytest.mark.parametrize("lengths", [[4, 30, 4, 18], [0, 30, 0, 18]])
@pytest.mark.parametrize("n", [1, 2, 4])
def test_the_loss_and_its_gradient_are_pytorchs(script, lengths, n):
    import torch

    batch, model = padded(lengths), table()
    step, params = gradient_of(script, model, batch, n)
    loss, _, grads = step(params)
    weight = torch.tensor(np.array(model.embedding[...]), requires_grad=True)
    x, y = (torch.tensor(batch[name]).flatten() for name in ("inputs", "targets"))
    expected = torch.nn.functional.cross_entropy(weight[x], y)
    expected.backward()
    np.testing.assert_allclose(loss, expected.item(), rtol=1e-5)
    np.testing.assert_allclose(grads["embedding"][...], weight.grad, atol=1e-7)


def test_a_batch_of_padding_alone_has_no_gradient(script):
    step, params = gradient_of(script, table(), padded([0, 0]), 2)
    loss, _, grads = step(params)
    assert loss == 0 and not grads["embedding"][...].any()


@pytest.mark.parametrize("label", [-1, 16, 156])
def test_a_label_that_is_no_class_stops_the_run(script, label):
    total, _ = script.cross_entropy(jnp.zeros((2, 16)), jnp.array([3, label]))
    with pytest.raises(script.Stop, match="a label or a token that is out of range"):
        script.report(None, 1, {"loss": float(total)})


@pytest.mark.parametrize(
    "result", [jnp.ones(()), (jnp.ones(2), 2), ((1.0, 2), {"accuracy": 1})]
)
def test_a_loss_that_is_not_a_sum_and_a_count_is_refused(script, result):
    script.loss_fn = lambda model, batch: result
    with pytest.raises(script.Stop, match="a sum of losses, and their count"):
        script.sums_of(table(), padded([1]))


@pytest.mark.parametrize("size, more", [(3, ""), (21, ""), (21, "--accumulate 4")])
def test_each_held_out_example_counts_once_from_step_0(script, capsys, size, more):
    rows = padded(RNG().integers(0, 33, size))
    examples = grain.MapDataset.range(size).map(
        lambda i: {name: x[i] for name, x in rows.items()}
    )
    script.Model, script.load_data = table, lambda opts: (examples, examples)
    plain_loss = script.loss_fn
    script.loss_fn = lambda m, b: (*plain_loss(m, b), {"rows": len(b["inputs"])})
    script.main(flags("run", f"--steps 1 {more}"))

    real = rows["targets"] >= 0
    losses = optax.softmax_cross_entropy_with_integer_labels(
        table()(rows["inputs"])[real], rows["targets"][real]
    )
    line = re.search(r"step +0 (.*)", capsys.readouterr().out)[1].split()
    said = dict(zip(line[::2], map(float, line[1::2]), strict=True))
    expected = {
        "held_out_loss": losses.mean().item(),
        "held_out_rows": size / real.sum(),
    }
    assert said == pytest.approx(expected, rel=1e-3)


class Tuned(nnx.Module):
    """A backbone in bfloat16, with batch norm and dropout, and a head of its own."""

    def __init__(self, opts, rngs):
        half = {"param_dtype": jnp.bfloat16, "rngs": rngs}
        self.backbone = nnx.Sequential(
            nnx.Embed(256, 64, **half),
            nnx.BatchNorm(64, use_scale=False, use_bias=False, rngs=rngs),
            nnx.Dropout(0.5, rngs=rngs),
            nnx.Linear(64, 8, **half),
        )
        self.norm = nnx.BatchNorm(8, rngs=rngs)
        self.head = nnx.Linear(8, 256, **half)

    def __call__(self, tokens):
        return self.head(self.norm(self.backbone(tokens)))


@pytest.fixture
def tuning(script):
    script.Model = Tuned
    script.trainable = lambda model, opts: nnx.Not(nnx.PathContains("backbone"))
    return script


def two_steps(script, **options):
    """The state before, and the names of the model's arrays that then moved."""
    opts = script.Options(steps=2, **options)
    graphdef, state = script.init_state(opts)
    before = jax.tree.map(jnp.copy, state)
    step = script.make_train_step(opts, graphdef)
    after = step(step(state, padded([9, 9]))[0], padded([9, 9]))[0]
    old, new = (script.by_name(s["model"], s["frozen"]) for s in (before, after))
    return before, {name for name in old if bits(old[name]) != bits(new[name])}


def test_a_frozen_backbone_stays_as_it_is_and_out_of_the_optimizer(tuning):
    state, moved = two_steps(tuning, learning_rate=1e-5)
    norm = {f"norm/{name}" for name in ("mean", "var", "scale", "bias")}
    assert moved == {"head/kernel", "head/bias", *norm}
    assert not any("backbone" in name for name in arrays(state["optimizer"]))
    assert state["model"]["head"]["kernel"].dtype == jnp.float32
    assert state["frozen"]["backbone"]["layers"][3]["kernel"].dtype == jnp.bfloat16


def test_a_layer_that_was_put_in_eval_mode_stays_there(script):
    class Held(Tuned):
        def __init__(self, opts, rngs):
            super().__init__(opts, rngs)
            self.norm.eval()

    script.Model = Held
    _, moved = two_steps(script)
    assert {
        "backbone/layers/1/mean",
        "norm/scale",
    } <= moved and "norm/mean" not in moved


def test_only_the_adapters_of_a_lora_model_train(script):
    script.Model = lambda opts, rngs: nnx.Sequential(
        table(), nnx.LoRALinear(16, 16, lora_rank=2, rngs=rngs)
    )
    assert two_steps(script)[1] == {"layers/1/lora/lora_a", "layers/1/lora/lora_b"}


def test_a_filter_that_matches_nothing_is_refused(script, folder):
    script.trainable = lambda model, opts: nnx.PathContains("haed")
    assert "nothing to train" in refusal(script, flags("run"), folder)


def pretrained(script, name, change=lambda weights: None):
    frozen = script.by_name(script.abstract_state(script.Options())[1]["frozen"])
    weights = {
        k: RNG().uniform(0.5, 1, x.shape).astype(x.dtype) for k, x in frozen.items()
    }
    weights["head/bias"] = np.full(256, 3, ml_dtypes.bfloat16)
    change(weights)
    save_file(weights, name)
    return weights


def test_pretrained_weights_load_once_and_are_not_saved(tuning, folder):
    weights, loads, load = pretrained(tuning, "base"), [], tuning.load_weights
    tuning.load_weights = lambda opts: loads.append(opts) or load(opts)
    argv = flags("run", "--weights base --steps 4 --save-every 2")
    unbroken = tuning.train(tuning.parse_options(argv))
    assert len(loads) == 1
    assert not list(folder.glob("run/checkpoints/*/frozen"))
    assert abs(unbroken["model"]["head"]["bias"][...] - 3).max() < 0.1

    shutil.rmtree("run/checkpoints/4")
    assert bits(tuning.train(tuning.parse_options(argv))) == bits(unbroken)
    with contextlib.chdir("run"):
        tuning.load_model(".")
    (folder / "base").rename("moved")
    loaded = tuning.by_name(nnx.state(tuning.load_model("run", weights="moved")))
    del weights["head/bias"]
    assert bits(tuning.pick(loaded, weights)) == bits(weights)

    pretrained(tuning, "base", lambda w: w["backbone/layers/1/var"].put(63, 2))
    assert "other pretrained weights" in refusal(tuning, argv, folder)
    with pytest.raises(tuning.Stop, match="other pretrained weights"):
        tuning.load_model("run")


def test_a_frozen_backbone_is_never_left_random(tuning, folder):
    assert "would stay random. Pass --weights" in refusal(tuning, flags("run"), folder)


@pytest.mark.torch
def test_the_pages_conversion_gives_pytorchs_backbone(script):
    import torch

    page = json.loads(next(SCRIPT.parent.glob(f"*{LESSON}.ipynb")).read_bytes())
    prose = "".join("".join(cell["source"]) for cell in page["cells"])
    exec(
        re.search(r"```python\n(def load_weights.*?)```", prose, re.S)[1], vars(script)
    )

    torch.manual_seed(0)
    theirs = torch.nn.Sequential()
    theirs.embed, theirs.proj = torch.nn.Embedding(16, 4), torch.nn.Linear(4, 4)
    theirs.norm = torch.nn.BatchNorm1d(4)
    theirs(torch.arange(16))  # so that the statistics are not the first ones
    save_file({k: x.numpy() for k, x in theirs.state_dict().items()}, "base")

    def build(opts, rngs):
        layers = {
            "embed": nnx.Embed(16, 4, rngs=rngs),
            "norm": nnx.BatchNorm(4, rngs=rngs),
        }
        backbone = nnx.Dict(layers, proj=nnx.Linear(4, 4, rngs=rngs))
        return nnx.Dict(backbone=backbone, head=nnx.Linear(4, 2, rngs=rngs))

    script.Model, script.trainable = build, lambda *_: nnx.PathContains("head")
    opts = script.Options(weights="base")
    graphdef, state = script.init_state(opts)
    weights, _ = script.place_weights(
        opts, script.abstract_state(opts, jnp.ones(1).sharding)[1]
    )
    frozen = script.with_weights(state["frozen"], weights)
    ours = nnx.merge(graphdef, state["model"], frozen).backbone
    found = ours.norm(ours.proj(ours.embed(np.arange(16))))
    np.testing.assert_allclose(
        found, theirs.eval()(torch.arange(16)).detach(), atol=1e-5
    )


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda w: w.pop("backbone/layers/1/var"), "backbone/layers/1/var is frozen"),
        (lambda w: w.update(other=np.ones(1)), "has no other, but has"),
        (
            lambda w: w.update({"head/bias": np.ones(9)}),
            "(9,) in the weights, not (256,)",
        ),
    ],
)
def test_weights_that_do_not_fit_get_a_sentence(tuning, folder, change, words):
    pretrained(tuning, "base", change)
    assert words in refusal(tuning, flags("run", "--weights base"), folder)


SHARDED = """
import json, runpy, sys
import jax
script = runpy.run_path(sys.argv[1])
for flags in json.loads(sys.argv[2]):
    state = script["train"](script["parse_options"](flags))
    leaves = [x for x in jax.tree.leaves(state) if x.ndim]
    print("share", max(x.addressable_data(0).size / x.size for x in leaves))
"""


def test_sharding_divides_the_state_and_keeps_the_losses():
    same = "--steps 6 --log-every 1 --accumulate 2"
    runs = flags("copied", same), flags("split", f"{same} --shard")
    said = run_python("-c", SHARDED, SCRIPT, json.dumps(runs), env=on_cpus(4)).stdout
    assert re.findall(r"share (\S+)", said) == ["1.0", "0.25"]
    copied, split = np.array(re.findall(r"loss (\S+)", said), float).reshape(2, -1)
    np.testing.assert_allclose(split, copied, atol=2e-3)


@pytest.mark.parametrize("n", [1, 4])
def test_on_a_cpu_no_convolution_is_left_in_a_loop(script, n):
    script.loss_fn = lambda model, x: ((model(x) ** 2).sum(), len(x))
    conv, images = nnx.Conv(2, 2, (3, 3), rngs=nnx.Rngs(0)), np.ones((4, 5, 5, 2))
    step, params = gradient_of(script, conv, images, n)
    with jax.default_device(jax.devices("cpu")[0]):
        program = step.trace(params).lower(lowering_platforms=("cpu",)).as_text()
    assert "convolution" in program and "stablehlo.while" not in program


def test_accumulating_saves_a_convolutions_memory_and_keeps_its_gradient(script):
    script.loss_fn = lambda model, x: ((model(x) ** 2).sum(), len(x))
    rngs, images = nnx.Rngs(0), RNG().random((16, 32, 32, 4), "float32")
    model = nnx.Sequential(*(nnx.Conv(4, 4, (3, 3), rngs=rngs) for _ in range(4)))
    graphdef, params, rest = nnx.split(model, nnx.Param, ...)
    found = []
    for n in (1, 8):
        step = jax.jit(partial(script.gradient, graphdef, n=n))
        step = step.lower(params, rest, images).compile()
        grads = jax.tree.leaves(step(params, rest, images)[2])
        found.append((step.memory_analysis().temp_size_in_bytes, grads[0]))
    assert found[1][0] < found[0][0] / 2
    np.testing.assert_allclose(found[1][1], found[0][1], rtol=1e-4)
