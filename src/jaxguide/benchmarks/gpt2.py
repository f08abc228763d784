"""Greedy decoding with GPT-2, with a key-value cache on both sides."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxguide.benchmarks import gpt2_torch
from jaxguide.benchmarks.contest import Contest, Entry

_PROMPT = [464, 1266, 835, 284, 2193, 318]  # any six of GPT-2's tokens would do


def _norm(p: dict, name: str, x: jax.Array) -> jax.Array:
    x = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
    return x * p[f"{name}.weight"] + p[f"{name}.bias"]


def _linear(p: dict, name: str, x: jax.Array) -> jax.Array:
    # Not `x @ weight.T`: on a CPU, that makes decoding three times as slow.
    return jnp.einsum("ti,oi->to", x, p[f"{name}.weight"]) + p[f"{name}.bias"]


def _next_token(p: dict, tokens: jax.Array, start: Any, cache: list) -> Any:
    """Run `tokens`, which begin at position `start`, and add them to the cache."""
    positions = start + jnp.arange(len(tokens))
    x = p["wte.weight"][tokens] + p["wpe.weight"][positions]
    new_cache = []
    for i, (keys, values) in enumerate(cache):
        heads, length, width = keys.shape
        qkv = _linear(p, f"h.{i}.attn.c_attn", _norm(p, f"h.{i}.ln_1", x))
        q, k, v = qkv.reshape(len(tokens), 3, heads, width).transpose(1, 2, 0, 3)
        keys = jax.lax.dynamic_update_slice(keys, k, (0, start, 0))
        values = jax.lax.dynamic_update_slice(values, v, (0, start, 0))
        new_cache.append((keys, values))
        scores = q @ keys.mT / width**0.5
        scores = jnp.where(jnp.arange(length) <= positions[:, None], scores, -jnp.inf)
        mixed = (jax.nn.softmax(scores) @ values).transpose(1, 0, 2).reshape(x.shape)
        x = x + _linear(p, f"h.{i}.attn.c_proj", mixed)
        hidden = jax.nn.gelu(_linear(p, f"h.{i}.mlp.c_fc", _norm(p, f"h.{i}.ln_2", x)))
        x = x + _linear(p, f"h.{i}.mlp.c_proj", hidden)
    return (p["wte.weight"] @ _norm(p, "ln_f", x[-1])).argmax(), new_cache


def _weights(model: Any) -> dict[str, np.ndarray]:
    """With each layer's matrix stored as (out, in), so that an output reads one row."""
    return {
        name: (
            tensor.T.contiguous() if ".c_" in name and tensor.ndim == 2 else tensor
        ).numpy()
        for name, tensor in model.transformer.state_dict().items()
    }


def decoding(model: Any, new_tokens: int) -> Contest:
    """Both sides start from the weights of `model`, a `GPT2LMHeadModel`."""
    config, length = model.config, len(_PROMPT) + new_tokens

    def generate(p: dict, prompt: jax.Array) -> jax.Array:
        empty = jnp.zeros((config.n_head, length, config.n_embd // config.n_head))
        first, cache = _next_token(p, prompt, 0, [(empty, empty)] * config.n_layer)

        def step(carry: Any, position: jax.Array) -> Any:
            token, cache = carry
            token, cache = _next_token(p, token[None], position, cache)
            return (token, cache), token

        _, rest = jax.lax.scan(
            step, (first, cache), jnp.arange(len(prompt), length - 1)
        )
        return jnp.append(first, rest)

    weights = _weights(model)

    def in_jax() -> Entry:
        p = {name: jnp.array(array) for name, array in weights.items()}
        return Entry(partial(jax.jit(generate), p, jnp.array(_PROMPT)))

    library = partial(gpt2_torch.in_transformers, model, _PROMPT, new_tokens)
    port = partial(gpt2_torch.port, config, weights, _PROMPT, new_tokens)
    return Contest(
        work=f"{new_tokens} greedy tokens from a {config.n_layer}-layer GPT-2",
        jax={"jit, scan": in_jax},
        baselines={
            "transformers": partial(library, compiled=False),
            "transformers, compiled": partial(library, compiled=True),
            "PyTorch port, compiled": partial(port, sums=False),
            "PyTorch port, compiled, sums": partial(port, sums=True),
        },
        tolerance=0,
    )


def gpt2_decode() -> Contest:
    """DistilGPT2's shapes. Random weights take the same time, and need no download."""
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    # With the default, smaller weights it repeats one token, which would test little.
    config = GPT2Config(n_layer=6, initializer_range=0.05)
    return decoding(GPT2LMHeadModel(config), new_tokens=64)
