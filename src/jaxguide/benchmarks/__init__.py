"""`jaxguide bench`: the same work in JAX and in NumPy or PyTorch, checked and timed."""

from jaxguide.benchmarks.gpu_record import recorded_gpu_run

__all__ = ["recorded_gpu_run"]
