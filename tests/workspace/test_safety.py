"""An update touches only a copy, goes only forward, and exposes nothing."""

import shutil
import stat
import subprocess
import sys

import pytest

from jaxguide.workspace import origin, start

ANSWER = 'answer = 42\ncheck("compiling.retraces", answer)'
SCRIPT = "notebooks/01_first/train.py"


def git(folder, *words):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    command = ["git", *who, "-c", "commit.gpgsign=false", *words]
    return subprocess.check_output(command, cwd=folder.path, encoding="utf-8")


def commit(folder):
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Save"]):
        git(folder, *words)


def test_an_unrelated_project_with_a_chapters_name_is_refused(run, tmp_path, folder_at):
    project = folder_at(tmp_path)
    project.save([project.cell("own", "1")], "notebooks/08_training/01_flax_nnx.ipynb")
    project.write("_toc.yml", "root: index\n")
    before = project.files()
    assert "not a copy" in run("update", project, code=1) and project.files() == before


@pytest.mark.parametrize("with_git", [True, False])
def test_only_what_the_course_lists_is_copied(
    course, run, tmp_path, folder_at, with_git
):
    if with_git:
        commit(course)
    names = ["input.txt", "runs/1/weights", "mine.ipynb", "figures/mine.svg"]
    for name in [
        *(f"notebooks/01_first/{x}" for x in names),
        "reference/a.md",
        "_static/a",
    ]:
        course.write(name, "private")
    run("new", tmp_path / "copy")
    copied = folder_at(tmp_path / "copy").files()
    assert "notebooks/01_first/figures/a.svg" in copied
    assert b"private" not in copied.values()


def test_a_backup_keeps_its_permissions_and_git_ignores_it(course, copy, run):
    commit(copy)
    copy.edit("exercise", "token = 'hunter2'")
    (copy / copy.lesson).chmod(0o600)
    course.edit("example", "print(x + 1)")
    run("update", copy)
    copy.edit("exercise", ANSWER)
    (backup,) = (copy / ".jaxguide/before").rglob("*.ipynb")
    assert b"hunter2" in backup.read_bytes()
    assert sys.platform == "win32" or stat.S_IMODE(backup.stat().st_mode) == 0o600
    git(copy, "add", "-A")
    assert "hunter2" not in git(copy, "diff", "--cached")


def test_after_git_restore_new_cells_and_corrections_come_again(course, copy, run):
    course.write(SCRIPT, "steps = 1\n\nrate = 1\n\nwrong()\n")
    course.edit("m-title", "# About [it](train.py)")
    run("update", copy)
    copy.edit("exercise", ANSWER)
    copy.replace(SCRIPT, "steps = 1", "steps = 2")
    commit(copy)
    course.insert("example", course.cell("m-new", "More."))
    course.replace(SCRIPT, "wrong", "right")
    run("update", copy)
    updated = copy.files(hidden=False)
    git(copy, "restore", "notebooks")
    assert "Updated" in run("update", copy) and copy.files(hidden=False) == updated
    assert copy.read(SCRIPT) == "steps = 2\n\nrate = 1\n\nright()\n"


def test_a_copy_that_came_by_git_has_no_editions_and_loses_nothing(course, copy, run):
    second = "notebooks/01_first/02_center.ipynb"
    shutil.rmtree(copy / ".jaxguide/editions")
    copy.edit("exercise", ANSWER)
    for name in (course.lesson, second):
        course.edit("example", "print(x + 1)", name=name)
    run("update", copy)
    assert {ANSWER, "print(x + 1)"} <= set(copy.sources())


def test_a_downgrade_is_refused(course, copy, run, monkeypatch):
    first = course.cells()
    course.edit("example", "print(x + 1)")
    run("update", copy)
    before = copy.files()
    course.save(first)
    assert "newer course" in run("update", copy, code=1)
    course.edit("example", "print('never seen')")
    monkeypatch.setattr(origin, "version", lambda name: "0.0.1")
    assert "newer course" in run("update", copy, code=1) and copy.files() == before


def test_a_lesson_that_the_course_renames_takes_its_answers_along(course, copy, run):
    renamed = "notebooks/01_first/01_compiles.ipynb"
    copy.edit("exercise", ANSWER)
    (course / course.lesson).rename(course / renamed)
    course.replace("_toc.yml", "01_retraces", "01_compiles")
    course.edit("example", "print(x + 1)", name=renamed)
    assert f"it was {copy.lesson}" in run("update", copy)
    assert {ANSWER, "print(x + 1)"} <= set(copy.sources(renamed))
    assert ANSWER in copy.sources()


def test_the_start_page_keeps_its_notice_and_an_update_leaves_it(
    course, copy, run, monkeypatch
):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda x, raw: shown.append(x))
    monkeypatch.chdir(copy.path)
    course.edit("example", "print(x + 1)")
    start.show()
    assert "An update is waiting" in shown[0]["text/markdown"]
    assert sys.executable in shown[0]["text/markdown"]
    before = copy.read(start.START)
    run("update", copy)
    start.show()
    assert copy.read(start.START) == before
    assert "waiting" not in shown[1]["text/markdown"]


def test_the_workspace_does_not_import_the_book():
    code = """import sys, jaxguide.workspace.new, jaxguide.workspace.progress
assert not [name for name in sys.modules if name.startswith("jaxguide.book")]"""
    subprocess.run([sys.executable, "-c", code], check=True)
