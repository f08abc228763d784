"""Say how to get a library that a lesson needs."""

from importlib.util import find_spec

_CPU_BUILD = " --index-url https://download.pytorch.org/whl/cpu"


def require(*modules: str) -> None:
    """Stop with install instructions unless each of `modules` can be imported."""
    for module in modules:
        if find_spec(module) is None:
            from jaxguide.versions import pin

            wanted = pin(module) + _CPU_BUILD * (module == "torch")
            raise ModuleNotFoundError(
                f"This lesson needs {module}, which is not installed. "
                f"Run `%pip install {wanted}` in a cell, then restart the kernel.",
                name=module,
            )
