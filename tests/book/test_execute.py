"""Running one lesson in a real kernel."""

from pathlib import Path

import pytest
from notebook_factory import lesson

from jaxguide.book import BookError
from jaxguide.book.cache import Cache
from jaxguide.book.execute import execute


def run(root, name, *code, **options):
    return execute(lesson(root, name, *code), root, Cache(root, []), **options)


@pytest.mark.parametrize(
    "code, why",
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("import warnings; warnings.warn('odd')", "Warnings are errors: UserWarning"),
        ("import os; os._exit(1)", "The kernel died"),
    ],
)
def test_a_failure_names_the_lesson_the_cell_and_the_error(tmp_path, code, why):
    with pytest.raises(BookError) as failure:
        run(tmp_path, "bad", "x = 1", code)
    assert str(failure.value).startswith(
        f"bad.ipynb failed in cell 3:\n    {code}\n{why}"
    )


def test_a_cell_has_a_time_limit(tmp_path):
    with pytest.raises(BookError, match="still running after 1 s"):
        run(tmp_path, "slow", "import time; time.sleep(60)", timeout=1)


def test_a_kernel_cleans_up_and_leaves_quietly(tmp_path, capfd):
    code = """
import asyncio, builtins, jaxguide
print(jaxguide.scratch_folder(), end="")
loop = asyncio.new_event_loop()
builtins.unfinished = loop.create_task(asyncio.sleep(60))
"""
    executed = run(tmp_path, "a", code)
    scratch = Path(executed.cells[1].outputs[0].text)
    assert scratch.name.startswith("jaxguide-") and not scratch.exists()
    assert "Task was destroyed" not in capfd.readouterr().err


def test_a_kernel_that_dies_while_starting_is_named(tmp_path):
    (tmp_path / "ipykernel_launcher.py").write_text(
        "raise SystemExit", encoding="utf-8"
    )
    with pytest.raises(BookError, match="a.ipynb died or hung while starting"):
        run(tmp_path, "a", "1")
