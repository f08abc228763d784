"""Compile a function for a GPU that this machine does not have.

`compiling` holds `compile_for`. It hands the function to `child`, the only process that
loads the compiler which `installing` fetches, or else has `lookup` find its recording.
Nothing here imports JAX until it is called.
"""

from jaxguide.helpers.sentences import Sentence


class CardError(Sentence):
    """A function could not be compiled for a card."""
