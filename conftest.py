"""Which tests run, and in what order. tests/lesson_runs.py has how lessons run."""

import gc
import os
from contextlib import suppress

import pytest

from jaxguide.book import SHARING_CORES, SHARING_GPU, BookError

pytest_plugins = ["lesson_runs", "quick_compiles"]

for name, value in (SHARING_GPU | SHARING_CORES).items():
    os.environ.setdefault(name, value)
gc.set_threshold(20_000)  # tracing makes many objects and few cycles


def pytest_addoption(parser):
    parser.addoption(
        "--no-torch", action="store_true", help="leave out what needs PyTorch"
    )


def pytest_xdist_auto_num_workers():
    from jaxguide.book.schedule import worker_count

    return worker_count()


@pytest.fixture(autouse=True, scope="module")
def small_heap():
    """Hide earlier modules' objects from the collector, and from JAX's leak check."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    from lesson_runs import lesson_of

    for item in items:
        with suppress(BookError):  # a damaged notebook fails when its turn comes
            lesson = lesson_of(item)
            for marker in ("torch", "alone"):
                if lesson and getattr(lesson.needs, marker):
                    item.add_marker(marker)
    items.sort(key=lambda item: bool(item.get_closest_marker("alone")))
    unwanted = ["torch"] * config.getoption("--no-torch")
    on_request = ("browser", "again", "cards", "colab")
    unwanted += [name for name in on_request if name not in config.getoption("-m")]
    left_out = [i for i in items if any(map(i.get_closest_marker, unwanted))]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
