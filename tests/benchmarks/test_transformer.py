"""Every entry takes the same steps as train.py."""

import jax
import numpy as np
import pytest

from jaxguide.benchmarks import pytorch, transformer

pytestmark = pytest.mark.usefixtures("quick_compiles")


@pytest.mark.torch
def test_every_entry_gives_the_same_losses_each_time_it_runs(monkeypatch):
    monkeypatch.setattr(pytorch, "compiled", lambda function: function)  # or minutes
    contest = transformer.transformer_step(20, layers=1, width=8, context=4, batch=2)
    entries = [make() for make in (contest.jax | contest.baselines).values()]
    with jax.default_matmul_precision("highest"):
        runs = [e.run(*e.setup()).tolist() for e in entries for _ in range(2)]
    for losses in runs[1:]:
        np.testing.assert_allclose(losses, runs[0], rtol=1e-5)
