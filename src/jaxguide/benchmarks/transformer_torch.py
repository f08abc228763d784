"""The decoder's training step in PyTorch, with fused attention and fused AdamW."""

from functools import partial
from typing import Any

import jax
import numpy as np

from jaxguide.benchmarks import pytorch
from jaxguide.benchmarks.contest import Entry

Weights = dict[str, Any]  # by Flax's paths, such as "blocks/0/qkv/kernel"
B1, B2, EPS, DECAY = 0.9, 0.95, 1e-8, 0.1


def _loss(
    torch: Any, heads: int, fused: bool, p: Weights, inputs: Any, targets: Any
) -> Any:
    F = torch.nn.functional

    def linear(name: str, x: Any) -> Any:
        return F.linear(x, p[f"{name}/kernel"], p[f"{name}/bias"])

    def norm(name: str, x: Any) -> Any:
        scale, bias = p[f"{name}/scale"], p[f"{name}/bias"]
        return F.layer_norm(x, x.shape[-1:], scale, bias, eps=1e-6)

    def attend(q: Any, k: Any, v: Any) -> Any:
        if fused:
            return F.scaled_dot_product_attention(q, k, v, is_causal=True)
        scores = q @ k.mT / q.shape[-1] ** 0.5
        times = torch.arange(q.shape[2], device=q.device)
        return scores.masked_fill(times > times[:, None], -np.inf).softmax(-1) @ v

    x = F.embedding(inputs, p["embed/embedding"]) + p["position/embedding"]
    for block in [name.removesuffix("/qkv/bias") for name in p if "qkv/bias" in name]:
        qkv = linear(f"{block}/qkv", norm(f"{block}/norm1", x))
        q, k, v = qkv.unflatten(2, (3 * heads, -1)).transpose(1, 2).chunk(3, dim=1)
        x = x + linear(f"{block}/out", attend(q, k, v).transpose(1, 2).reshape(x.shape))
        hidden = linear(f"{block}/up", norm(f"{block}/norm2", x))
        x = x + linear(f"{block}/down", F.gelu(hidden, approximate="tanh"))
    logits = linear("head", norm("norm", x))
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


def _tensors(weights: Weights) -> Weights:
    """Copies, with each kernel stored as (out, in), as `nn.Linear` has it."""
    return {
        name: pytorch.to_torch(np.array(w.T if "kernel" in name else w, order="C"))
        for name, w in weights.items()
    }


def _batches(windows: np.ndarray) -> list[tuple[Any, Any]]:
    rows = pytorch.to_torch(windows).long()
    return [(r[:, :-1].contiguous(), r[:, 1:].contiguous()) for r in rows]


def with_fused_adamw(
    start: Weights, heads: int, windows: np.ndarray, rates: list[float], compiled: bool
) -> Entry:
    """The usual PyTorch loop, with or without a compiled forward and backward pass."""
    torch, batches = pytorch.import_torch(), _batches(windows)
    objective = partial(_loss, torch, heads, True)
    loss_of = pytorch.compiled(objective) if compiled else objective

    def setup() -> tuple[Weights, Any]:
        p = {name: w.requires_grad_() for name, w in _tensors(start).items()}
        groups = [
            {"params": [w for w in p.values() if w.ndim == ndim], "weight_decay": decay}
            for ndim, decay in ((1, 0.0), (2, DECAY))
        ]
        return p, torch.optim.AdamW(groups, betas=(B1, B2), eps=EPS, fused=True)

    def train(p: Weights, optimizer: Any) -> Any:
        losses = []
        for batch, rate in zip(batches, rates, strict=True):
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.zero_grad()
            loss = loss_of(p, *batch)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(p.values(), 1.0, foreach=True)
            optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses)

    return Entry(train, setup)


def with_whole_steps(
    start: Weights, heads: int, windows: np.ndarray, rates: list[float], fused: bool
) -> Entry:
    """The loss, its gradient, clipping and AdamW in one graph, as JAX has them.

    On short sequences, attention written out can beat the fused kernel, so both race.
    """
    torch, batches = pytorch.import_torch(), _batches(windows)
    work = list(zip(batches, pytorch.to_torch(np.array(rates, "f4")), strict=True))
    grad_and_loss = torch.func.grad_and_value(
        lambda *args: _loss(torch, heads, fused, *args)
    )

    @pytorch.compiled
    def step(
        p: Weights, means: Weights, squares: Weights, count: Any, batch: Any, rate: Any
    ) -> Any:
        grads, loss = grad_and_loss(p, *batch)
        length = torch.stack([g.square().sum() for g in grads.values()]).sum().sqrt()
        count += 1
        size, correction = rate / (1 - B1**count), 1 - B2**count
        for name, weight in p.items():
            grad = grads[name] / length.clamp(min=1.0)
            mean = means[name].lerp_(grad, 1 - B1)
            square = squares[name].lerp_(grad * grad, 1 - B2)
            if weight.ndim > 1:
                weight *= 1 - rate * DECAY
            weight -= size * mean / ((square / correction).sqrt() + EPS)
        return loss

    def setup() -> tuple[Any, ...]:
        zeros = jax.tree.map(np.zeros_like, start)
        count = pytorch.to_torch(np.zeros((), np.float32))
        return _tensors(start), _tensors(zeros), _tensors(zeros), count

    return Entry(lambda *state: torch.stack([step(*state, *w) for w in work]), setup)
