"""`run.py lab` in a clone: the copy, its start page, and work saved in the clone."""

import subprocess

import pytest

from jaxguide.workspace.new import before_lab as prepare

ANSWER = 'answer = 42\ncheck("compiling.retraces", answer)'


@pytest.fixture
def git(course):
    def git(*words, check=True):
        who = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        command = ["git", *who, "-c", "commit.gpgsign=false", *words]
        subprocess.run(command, cwd=course.path, check=check, capture_output=True)

    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    return git


@pytest.fixture
def mine(course, folder_at):
    return folder_at(course / "my-course")


@pytest.fixture
def lab(mine, capsys):
    def lab():
        prepare(mine.path)
        page = mine.cells("start_here.ipynb")[0]["outputs"][0]["data"]["text/markdown"]
        return "".join(capsys.readouterr()), "".join(page)

    return lab


def test_lab_makes_the_copy_once_and_says_when_an_update_waits(course, mine, lab, run):
    printed, page = lab()
    assert "Making your own copy" in printed and "waiting" not in printed + page
    assert f"**Begin with** [1.1 About retraces]({mine.lesson})" in page
    mine.edit("exercise", ANSWER, printed="Correct.\n")
    mine.insert("start", mine.cell("m-own", "My plan"), "start_here.ipynb")
    printed, page = lab()
    assert not printed and "**1 of 3**" in page and "left off in** [1.1" in page
    assert "“Do center”, in [1.2" in page

    course.edit("example", "print(x + 1)")
    assert all("An update is waiting" in text for text in lab())
    assert "print(x + 1)" not in mine.sources()
    run("update", course)  # the clone stands for its copy
    assert "waiting" not in "".join(lab()) and "print(x + 1)" in mine.sources()
    assert "My plan" in mine.sources("start_here.ipynb")


def test_a_damaged_start_page_is_left(mine, lab, capsys):
    lab()
    mine.write("start_here.ipynb", "my notes")
    prepare(mine.path)
    assert "start_here.ipynb was left alone" in capsys.readouterr().out
    assert mine.read("start_here.ipynb") == "my notes"


@pytest.mark.parametrize("printed", [None, "Correct.\n"])
def test_work_in_the_clone_is_carried_over_and_outlives_the_pull(
    course, mine, git, lab, run, printed
):
    course.edit("exercise", ANSWER, printed=printed)
    before = course.files(hidden=False)
    assert "git stash" in lab()[0]
    assert before.items() <= course.files().items() and mine.cells() == course.cells()
    mine.edit("exercise", better := ANSWER.replace("42", "43"))
    assert not lab()[0]  # it is carried once

    git("stash")
    course.edit("example", "print(x + 1)")
    git("commit", "-am", "Second")
    assert "look" not in run("update", mine)
    assert mine.sources() == course.sources()[:4] + [better] + course.sources()[5:]


def test_work_saved_in_the_clone_later_joins_the_copys(course, mine, git, lab, run):
    lab()
    mine.insert("setup", mine.cell("m-own", "In the copy"))
    course.edit("exercise", ANSWER, printed="Correct.\n")
    assert "waiting" in lab()[0]
    assert "Carried over" in run("update", mine)
    assert {ANSWER, "In the copy"} <= set(mine.sources()) and "**1 of 3**" in lab()[1]


def test_work_is_recovered_from_a_stash_that_left_conflict_markers(
    course, mine, git, lab
):
    course.edit("exercise", ANSWER)
    git("stash")
    course.edit("exercise", ANSWER.replace("42", "None"))
    git("commit", "-am", "Second")
    git("stash", "pop", check=False)
    assert "<<<<<<<" in course.read(course.lesson)
    lab()
    assert ANSWER in mine.sources() and "<<<<<<<" in course.read(course.lesson)
    git("reset")  # as advised
    git("stash")
    assert not lab()[0] and ANSWER in mine.sources()


def test_a_damaged_notebook_in_the_clone_is_named(course, mine, git, lab):
    whole = course.sources()
    course.write(course.lesson, "{")
    printed = lab()[0]
    assert f"{course.lesson} could not be carried over" in printed
    assert "git stash" not in printed and mine.sources() == whole


def test_without_git_an_answer_is_not_taken_for_the_courses_text(
    course, mine, lab, run
):
    published = course.cells()
    course.edit("exercise", ANSWER, printed="Correct.\n")
    lab()
    course.save(published)  # a newer download, unpacked over the old one
    course.edit("example", "print(x + 1)")
    run("update", mine)
    assert {ANSWER, "print(x + 1)"} <= set(mine.sources())
