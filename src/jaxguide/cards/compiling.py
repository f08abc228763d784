"""`compile_for`: live if the compiler is installed, and otherwise from a recording."""

from collections.abc import Callable
from typing import Any

from jaxguide.cards import CardError, installing
from jaxguide.cards.program import Program
from jaxguide.cards.specs import find_card


def compile_for(
    card: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Program:
    """Compile `function(*args, **kwargs)` for a "T4", an "A100" or an "H100".

    No GPU is needed, and nothing runs. The arguments may be arrays, pytrees, or
    `jax.ShapeDtypeStruct`s for arrays too big to make. If the function is jitted, its
    static and donated arguments are honoured.

        program = compile_for("A100", step, params, batch)
        program.fits, program.temporaries, program.hlo, program.label

    Your own functions need `jaxguide cards install`, or a CUDA build of JAX. The
    lessons' ones are recorded.
    """
    from jaxguide.cards import lookup
    from jaxguide.cards.live import compile_live
    from jaxguide.cards.lowering import Lowered

    target = find_card(card)
    lowered = Lowered(function, *args, **kwargs)
    if packages := installing.installed_packages():
        return compile_live(target, lowered, packages)
    if recorded := lookup.find(target, lowered):
        return recorded
    if installing.cuda_in_environment():
        return compile_live(target, lowered, None)
    how = "To compile it, run"
    if not installing.supported():
        how = "The compiler exists only for Linux: there, or in WSL2, run"
    raise CardError(
        f"There is no recording of {lowered.name} with these arguments for the "
        f"{target.name}. {how} `jaxguide cards install` once (830 MB)."
    )
