"""The row trains the lesson's own model, and every entry takes the same steps."""

import jax
import numpy as np
import pytest
from flax import nnx
from lesson_code import definitions

from jaxguide.benchmarks import pytorch, transformer

pytestmark = pytest.mark.usefixtures("quick_compiles")


def test_the_model_is_the_lessons():
    block = definitions("transformer", "Block")["Block"]
    in_the_lesson = definitions("transformer", "Model", Block=block)["Model"]

    def program(model_class):
        model = nnx.eval_shape(lambda: model_class(2, 8, 2, 4, nnx.Rngs(0)))
        forward = jax.jit(
            lambda model, tokens: model(tokens)
        )  # unused state is dropped
        return forward.lower(model, np.zeros((3, 4), np.int32)).as_text()

    assert program(transformer.Model) == program(in_the_lesson)


@pytest.mark.torch
def test_every_entry_gives_the_same_losses_each_time_it_runs(monkeypatch):
    monkeypatch.setattr(pytorch, "compiled", lambda function: function)  # or minutes
    contest = transformer.transformer_step(1, width=8, context=4, batch=2, steps=8)
    entries = [make() for make in (contest.jax | contest.baselines).values()]
    with jax.default_matmul_precision("highest"):
        runs = [e.run(*e.setup()).tolist() for e in entries for _ in range(2)]
    for losses in runs[1:]:
        np.testing.assert_allclose(losses, runs[0], rtol=1e-5)
