"""Whether the libraries installed beside a working JAX work too."""

from collections.abc import Iterator

from jaxguide import versions
from jaxguide.doctor import fixes
from jaxguide.doctor.checks.startup import last_words
from jaxguide.doctor.facts import Facts, Finding, release
from jaxguide.doctor.trials import TRIALS


def _label(facts: Facts, name: str) -> str:
    package = facts.python.package(name)
    return f"{name} {package.version}" if package else name


def _remedy(facts: Facts, name: str) -> tuple[str, str]:
    """An explanation and a command. Upgrading helps only a library that is behind."""
    python = facts.python
    tested, jax = versions.tested(python.version), python.package("jax")
    library = python.package(name)
    if not (jax and library and name in tested and release(python.version) >= (3, 11)):
        behind = True
    elif release(jax.version) > release(tested["jax"]):
        behind = False
    else:
        behind = release(library.version) < release(tested[name])
    if name == "torch":  # its build suits the machine, and it does not depend on JAX
        return "Its files may be damaged.", "Install PyTorch again, as you did before."
    if behind:
        return (
            f"The usual cause is a {name} that is older than this JAX or NumPy. The "
            "fix changes it, and keeps this JAX.",
            fixes.upgrade(facts, name),
        )
    pair = f"{name} {tested[name]} works with jax {tested['jax']}"
    if (
        jax
        and library
        and (jax.version, library.version) == (tested["jax"], tested[name])
    ):
        return (
            f"{pair}, so its files may be damaged. If the fix does not help, one of "
            "its dependencies is at fault, and the error names it.",
            fixes.reinstall(facts, name),
        )
    return (
        f"Upgrading {name} may not help, as a library can lag behind a new JAX. "
        f"{pair}, and the fix installs that pair.",
        fixes.tested_pair(facts, name),
    )


def _failure(facts: Facts, name: str, doing: str, error: str, also: str) -> Finding:
    why, fix = _remedy(facts, name)
    return Finding(
        "error",
        f"{_label(facts, name)} fails when it is {doing}",
        f"It ends in: {' '.join(error.split())[:400]}\n{also}JAX itself works. {why}",
        fix,
    )


def _lacking(facts: Facts, error: str) -> Finding:
    """Only a warning: a JAX that the lessons cannot use may suit its owner's work."""
    tested = versions.tested(facts.python.version)
    present = [name for name in ("flax", "optax") if facts.python.package(name)]
    return Finding(
        "warning",
        f"{_label(facts, 'jax')} lacks a module that the lessons import",
        f"It ends in: {error[:400]}\nThe lessons are tested with jax {tested['jax']}. "
        "If you do not run them here, you can ignore this.",
        fixes.tested_pair(facts, *present),
    )


def check(facts: Facts) -> Iterator[Finding]:
    start = facts.start
    libraries = [trial for trial in start.trials if trial.name != "jax"]
    failed = [trial for trial in libraries if trial.error]
    # A library that fails inside another broken one needs no fix of its own.
    blamed = {
        trial.name: next(
            (t for t in failed if TRIALS[t.name][0].partition(".")[0] in trial.through),
            trial,
        )
        for trial in failed
    }
    for trial in failed:
        if blamed[trial.name] is trial:
            others = [n for n, t in blamed.items() if t is trial and n != trial.name]
            also = f"That also stops {', '.join(others)}. " * bool(others)
            yield _failure(facts, trial.name, trial.doing, trial.error, also)
    for trial in start.trials:
        if trial.name == "jax" and trial.error:
            yield _lacking(facts, trial.error)
    if start.trying and start.exit_code is not None:
        yield _failure(facts, start.trying, "tried", last_words(start), "")
    elif start.trying:
        module = TRIALS[start.trying][0]
        yield Finding(
            "warning",
            f"The check timed out while trying {_label(facts, start.trying)}",
            "That may be only a busy machine or a slow disk. See whether it imports.",
            fixes.run(facts, facts.python.executable, "-c", f"import {module}"),
        )
    if working := [trial.name for trial in libraries if not trial.error]:
        labels = ", ".join(_label(facts, name) for name in working)
        yield Finding("ok", "These libraries load", labels)
