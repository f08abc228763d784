"""Lower a function for CUDA. This needs no plugin, so it works on every platform."""

import dataclasses
import hashlib
import math
import re
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.export

from jaxguide.cards import CardError


def _stand_in(leaf: Any) -> Any:
    """Forget an array's values and its device. Anything else may be static."""
    if isinstance(leaf, jax.Array | jax.ShapeDtypeStruct):
        weak = getattr(leaf, "weak_type", False)
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, weak_type=weak)
    return leaf


class Lowered:
    """`function(*args, **kwargs)`, as the StableHLO that a GPU's compiler is given."""

    def __init__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        jitted = isinstance(function, jax.stages.Wrapped)
        wrapped: Any = function if jitted else jax.jit(function)
        self._function = wrapped
        self._args, self._kwargs = jax.tree.map(_stand_in, (args, kwargs))
        self.name: str = getattr(function, "__name__", "the function")
        # A mistake in the function itself is raised here, in JAX's own words.
        traced = self._function.trace(*self._args, **self._kwargs)
        try:
            lowered = traced.lower(lowering_platforms=("cuda",))
        except Exception as error:
            raise self._refusal(error) from error
        self._text: str = lowered.as_text()
        arguments = jax.tree.leaves(lowered.args_info)
        self.donated = [i for i, argument in enumerate(arguments) if argument.donated]
        sizes = (math.prod(argument.shape) for argument in arguments)
        self.largest_argument: int = max(sizes, default=0)  # in elements

    @property
    def fingerprint(self) -> str:
        """Changes with any operation, constant, shape, dtype or donation.

        The text has no source locations, so it is the same on every machine.
        """
        parts = [self._text]
        if "jax.const" in self._text:  # arrays that it closes over became arguments
            parts += re.findall(r"dense<[^>]*>", self._export().mlir_module())
        return hashlib.sha256("".join(parts).encode()).hexdigest()

    def serialize(self) -> bytes:
        """The function in a form that a process without its code can compile."""
        exported = self._export()
        # Flat lists, because the child does not know the reader's pytree classes.
        flat = dataclasses.replace(
            exported,
            in_tree=jax.tree.structure(((0,) * len(exported.in_avals), {})),
            out_tree=jax.tree.structure([0] * len(exported.out_avals)),
        )
        return bytes(flat.serialize())

    def _export(self) -> jax.export.Exported:
        # Export refuses calls that a later JAX might not have. Ours is the same JAX.
        targets = set(re.findall(r'custom_call @"?([^"(]+)', self._text))
        allowed = [jax.export.DisabledSafetyCheck.custom_call(t) for t in targets]
        try:
            with warnings.catch_warnings(action="ignore"):  # lowering gave them once
                exported = jax.export.export(
                    self._function, platforms=["cuda"], disabled_checks=allowed
                )(*self._args, **self._kwargs)
        except Exception as error:
            raise self._refusal(error) from error
        if exported.nr_devices != 1:
            raise CardError(
                f"{self.name} is sharded over {exported.nr_devices} devices, and this "
                "compiles for one card. Give it one device's share, with no mesh."
            )
        return exported

    def _refusal(self, error: Exception) -> CardError:
        reason = str(error).partition("\n")[0]
        return CardError(
            f"JAX could not prepare {self.name} for a GPU that is not there: {reason}\n"
            "If it calls back into Python, as jax.debug.print and pure_callback do, "
            "take that call out and try again."
        )
