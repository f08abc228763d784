"""The rules that lessons run under really fail the lessons that break them."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from notebook_factory import write_lesson

ROOT = Path(__file__).parents[1]
WARN = "warnings.warn('old', DeprecationWarning)"
USUAL_COMPILER = """import os
assert "JAX_DISABLE_MOST_OPTIMIZATIONS" not in os.environ
assert "fusion_emitters" not in os.environ.get("XLA_FLAGS", "")"""


def test_deprecations_and_solved_starting_points_fail(tmp_path):
    (tmp_path / "tests").mkdir()
    shutil.copy(ROOT / "conftest.py", tmp_path)
    for name in ("kernel_rules.py", "lesson_runs.py", "quick_compiles.py"):
        shutil.copy(ROOT / "tests" / name, tmp_path / "tests")
    imports = "import warnings\nfrom jaxguide import expect_warning"
    solved = "def check(): return True\ncheck()"
    write_lesson(tmp_path / "deprecated.ipynb", imports, WARN)
    write_lesson(tmp_path / "solved.ipynb", solved)
    about_it = f"with expect_warning(DeprecationWarning): {WARN}"
    cells = USUAL_COMPILER, imports, about_it, solved
    readers = write_lesson(tmp_path / "readers.ipynb", *cells)
    readers.cells[-1].execution_count = 3
    nbformat.write(readers, tmp_path / "readers.ipynb")

    command = [sys.executable, "-m", "pytest", "--nbmake", "-rA", "--color=no"]
    command += ["-o", "pythonpath=tests"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    report = result.stdout.decode("utf-8", "replace")
    assert "FAILED deprecated.ipynb" in report and "DeprecationWarning" in report
    assert "FAILED solved.ipynb" in report and "already passes" in report
    assert "PASSED readers.ipynb" in report
    kept = [path.name for path in (tmp_path / "_build" / "lessons").iterdir()]
    assert kept == ["readers.ipynb"], "only what passed is kept for the build"
