"""What lessons import from jaxguide."""

import base64
import subprocess
import sys
import time
import warnings

import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
import psutil
import pytest

import jaxguide as guide
from jaxguide.helpers.timing import Compiles, format_seconds


def python(code, cwd=None):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=cwd, encoding="utf-8").strip()


def test_importing_the_package_loads_no_numerical_library():
    code = "import sys, jaxguide.cli; print({'jax', 'numpy'} & set(sys.modules))"
    assert python(code) == "set()"


class TestMeasure:
    def test_waits_for_every_result_and_leaves_out_the_warm_up(self):
        waits = []

        class Pending:
            def block_until_ready(self):
                time.sleep(0.005 if waits else 0.05)
                waits.append(self)

        timing = guide.measure(lambda: {"nested": [Pending()]}, repeats=3)
        assert len(waits) == 4 and len(timing.samples) == 3
        assert timing.first_call >= 0.05
        assert 0.005 <= timing.spread[0] <= timing.median <= timing.spread[1]

    def test_reports_compile_time_once_and_names_the_device(self):
        f, x = jax.jit(lambda x: x * 3), jnp.ones(3)
        cold, warm = guide.measure(f, x, label="triple"), guide.measure(f, x)
        assert cold.compile_time > 0 and warm.compile_time == 0
        assert cold.device == jax.devices()[0].device_kind
        assert repr(cold).startswith("triple: ") and "compiling" in repr(cold)
        assert guide.measure(np.negative, np.ones(3)).device == "cpu"

    def test_setup_feeds_a_function_that_donates(self):
        f = jax.jit(lambda x: x * 2, donate_argnums=0)
        assert len(guide.measure(f, setup=lambda: (jnp.ones(4),)).samples) == 7

    @pytest.mark.parametrize("options", [{"repeats": 0}, {"setup": tuple}])
    def test_rejects_bad_options(self, options):
        with pytest.raises(ValueError, match=next(iter(options))):
            guide.measure(abs, 1, **options)

    def test_nested_compile_time_counts_once(self):
        assert Compiles([], [(0, 10), (2, 3), (9, 12), (20, 21)]).seconds == 13

    def test_units(self):
        seconds = [12.34, 0.99996, 0.25, 8.1e-4, 5e-8]
        expected = ["12.3 s", "1 s", "250 ms", "810 µs", "50 ns"]
        assert [format_seconds(s) for s in seconds] == expected


def test_watch_compiles_sees_only_its_own_block():
    f = jax.jit(lambda x: x + 2)
    with guide.watch_compiles() as compiles:
        f(np.ones(2)), f(np.zeros(2)), f(np.ones(3))
    f(np.ones(4))
    assert compiles.count == 2


class TestExpect:
    def test_prints_the_trimmed_error(self, capsys):
        with guide.expect_error(ValueError, "two", lines=2):
            raise ValueError("one\n\ntwo\nthree")
        assert capsys.readouterr().out == "ValueError: one\ntwo\n[...]\n"

    def test_skips_a_stack_that_ends_in_the_errors_own_full_name(self, capsys):
        class SolverError(RuntimeError):
            pass

        with guide.expect_error(RuntimeError, "steps", lines=1):
            raise SolverError("A stack:\n  f()\nlib.SolverError: too many steps\nHelp")
        assert capsys.readouterr().out == "SolverError: too many steps\n[...]\n"

    @pytest.mark.parametrize("last", ["ValueError: a", "lib.OtherError: a"])
    def test_keeps_the_start_of_a_message_that_quotes_an_error(self, capsys, last):
        with guide.expect_error(ValueError):
            raise ValueError(f"In a worker:\n{last}")
        assert capsys.readouterr().out == f"ValueError: In a worker:\n{last}\n"

    def test_fails_when_nothing_is_raised(self):
        with (
            pytest.raises(AssertionError, match="nothing"),
            guide.expect_error(OSError),
        ):
            pass

    def test_fails_on_another_message(self):
        with pytest.raises(AssertionError), guide.expect_error(ValueError, "wanted"):
            raise ValueError("other")

    def test_lets_another_error_through(self):
        with pytest.raises(KeyError), guide.expect_error(ValueError):
            raise KeyError

    def test_prints_the_warning_and_passes_others_on(self, capsys):
        with pytest.warns(UserWarning, match="b"), guide.expect_warning(FutureWarning):
            warnings.warn("a", FutureWarning, stacklevel=1)
            warnings.warn("b", UserWarning, stacklevel=1)
        assert capsys.readouterr().out == "FutureWarning: a\n"

    def test_fails_when_there_is_no_warning(self):
        with pytest.raises(AssertionError), guide.expect_warning(UserWarning):
            pass


class TestChild:
    def test_passes_arguments_environment_and_unicode(self, tmp_path, monkeypatch):
        monkeypatch.setenv("GONE", "1")
        script = tmp_path / "내 스크립트.py"
        script.write_text(
            "import os, sys; print(sys.argv[1], os.getenv('A'), os.getenv('GONE'))",
            encoding="utf-8",
        )
        result = guide.run_python(script, 3, env={"A": "한글", "GONE": None})
        assert result.stdout == "3 한글 None\n"

    def test_a_failure_is_an_error_unless_expected(self):
        with pytest.raises(ChildProcessError, match="ZeroDivisionError"):
            guide.run_python("-c", "1 / 0")
        assert guide.run_python("-c", "exit(7)", check=False).returncode == 7

    def test_time_limit(self):
        with pytest.raises(TimeoutError, match="0.2 s"):
            guide.run_python("-c", "import time; time.sleep(60)", timeout=0.2)

    def test_an_interrupt_kills_grandchildren_too(self):
        code = (
            "import subprocess, sys\n"
            "sleep = 'import time; time.sleep(99)'\n"
            "p = subprocess.Popen([sys.executable, '-c', sleep])\n"
            "print(p.pid); p.wait()"
        )
        with pytest.raises(KeyboardInterrupt), guide.start_python("-c", code) as child:
            while not child.output.endswith("\n"):
                time.sleep(0.02)
            grandchild = psutil.Process(int(child.output))
            raise KeyboardInterrupt
        assert child.process.poll() is not None
        gone, alive = psutil.wait_procs([grandchild], timeout=3)
        assert gone or alive[0].status() == psutil.STATUS_ZOMBIE


def test_digits_are_scaled_disjoint_and_repeatable():
    data = guide.load_digits()
    assert data.x_train.shape == (1437, 64) and data.x_test.shape == (360, 64)
    assert (data.x_train.dtype, data.y_test.dtype) == ("float32", "int32")
    assert (data.x_train.min(), data.x_train.max()) == (0, 1)
    assert not set(map(bytes, data.x_train)) & set(map(bytes, data.x_test))
    np.testing.assert_array_equal(data.y_test, guide.load_digits().y_test)


def test_a_timing_plot_has_medians_and_alt_text(monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda *a, **k: shown.append((a, k)))
    matplotlib.use("Agg")
    ax = guide.plot_timings([guide.Timing("a", "cpu", 9, 0, (1.0, 2.0, 6.0))])
    assert [bar.get_width() for bar in ax.patches] == [2.0]
    guide.show_plot("One bar.")
    (((data,), options),) = shown
    assert options["metadata"]["image/png"]["alt"] == "One bar."
    assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")


def test_require_says_how_to_install(monkeypatch):
    guide.require("json")
    monkeypatch.setattr("jaxguide.helpers.require.find_spec", lambda name: None)
    with pytest.raises(ModuleNotFoundError, match="%pip install torch"):
        guide.require("torch")


@pytest.mark.parametrize("name", ["", "nope.x", "arrays.nope", "arrays.close", "a/b.c"])
def test_check_rejects_an_unknown_exercise(name):
    with pytest.raises(LookupError, match="no exercise"):
        guide.check(name, abs)


def test_check_reports_an_answer_that_raises(capsys):
    assert not guide.check("arrays.zero_border", lambda image: 1 / 0)
    assert "Not yet. It raised ZeroDivisionError" in capsys.readouterr().out


def test_check_reports_the_cause_of_a_failed_callback():
    def answer(image):
        return jax.jit(lambda x: jax.pure_callback(lambda _: 1 / 0, x, x))(
            image
        ).tolist()

    assert "division by zero" in guide.check("arrays.zero_border", answer).message


ABANDONING = """
import asyncio, gc, logging, warnings

async def read():
    raise OSError("a second read failed")

class Finalized:
    def __init__(self, last_words): self.last_words = last_words
    def __del__(self): self.last_words()

loop = asyncio.new_event_loop()
loop.create_future().set_exception(OSError())
loop.create_task(read())
loop.close()
Finalized(lambda: loop.call_soon_threadsafe(print))
gc.collect()

warnings.warn("another warning", RuntimeWarning)
logging.getLogger("asyncio").error("another log line")
Finalized(lambda: 1 / 0)
"""


@pytest.mark.parametrize("ignoring", [False, True])
def test_only_abandoned_reads_are_ignored(ignoring):
    first = "import jaxguide; jaxguide.ignore_abandoned_reads()" * ignoring
    printed = guide.run_python("-c", first + ABANDONING, show=False).stdout
    for remains in ("never awaited", "never retrieved", "destroyed", "loop is closed"):
        assert (remains in printed) != ignoring, remains
    for other in ("another warning", "another log line", "ZeroDivisionError"):
        assert other in printed
