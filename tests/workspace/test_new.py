"""`jaxguide new`."""

import shutil
import subprocess
import zipfile
from pathlib import Path

from jaxguide import cli, run_python
from jaxguide.course import IN_THE_WHEEL, read_course
from jaxguide.course.reference import PLACE

ROOT = Path(__file__).parents[2]


def test_new_copies_the_course_and_never_overwrites(tmp_path, capsys):
    (tmp_path / "index.md").write_text("mine", encoding="utf-8")
    assert cli.main(["new", str(tmp_path)]) == 0
    assert (tmp_path / "index.md").read_text(encoding="utf-8") == "mine"
    lessons = "notebooks/0*/*.ipynb"
    assert len(list(tmp_path.glob(lessons))) == len(list(ROOT.glob(lessons)))
    assert cli.main(["new", str(tmp_path / "index.md")]) == 1
    assert "is a file" in capsys.readouterr().err


def test_the_reference_pages_can_be_read_without_a_build(tmp_path):
    cli.main(["new", str(tmp_path)])
    for page, words in {
        "errors": "Array boolean indices must be concrete",
        "phrasebook": "**Trap:**",
        "status": "on a GPU",
    }.items():
        text = (tmp_path / f"reference/{page}.md").read_text(encoding="utf-8")
        assert words in text and "<div" not in text
        assert PLACE.findall(text) == [page] and words not in PLACE.sub("", text)


def test_every_tracked_file_of_the_course_is_listed():
    command = ["git", "ls-files", "notebooks", "reference", "_static"]
    tracked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert set(tracked.split()) <= set(read_course()) >= {"index.md", "_toc.yml"}


def test_a_wheel_holds_the_course_and_none_of_a_readers_files(tmp_path):
    clone, course = tmp_path / "clone", read_course()
    shutil.copytree(ROOT / "src", clone / "src", ignore=lambda *_: ["__pycache__"])
    for name in ["pyproject.toml", "hatch_build.py", "README.md", *course]:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    for folder in ("notebooks/08_training", "reference", "_static"):
        (clone / folder / "input.txt").write_text("private", encoding="utf-8")
    build = ["-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, clone]
    run_python(*build, timeout=300, show=False)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = [name for name in wheel.namelist() if name.startswith(IN_THE_WHEEL)]
        assert not [name for name in wheel.namelist() if "input.txt" in name]
    assert set(names) == {f"{IN_THE_WHEEL}/{name}" for name in course}
