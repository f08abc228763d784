"""Running the lessons and building the site."""

from jaxguide.helpers.sentences import Sentence

# Several kernels, and the children they start, share one GPU.
SHARING_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# PyTorch's idle threads spin by default, which is many times slower on shared cores.
SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}


class BookError(Sentence):
    """The book cannot be read or built."""
