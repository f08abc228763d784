"""Reading notebooks, and what they declare."""

import pytest
from notebook_factory import lesson

from jaxguide.book import BookError
from jaxguide.book.lessons import read_lesson
from jaxguide.book.needs import UNDECLARED, Needs, read_needs

V4 = '{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": %s}'


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<<<<<<< HEAD",
        "[]",
        "{}",
        V4 % "null",
        V4 % "[1]",
        V4 % '[{"cell_type": "code"}]',
    ],
)
def test_a_damaged_notebook_is_named(tmp_path, text):
    (tmp_path / "a.ipynb").write_text(text, encoding="utf-8")
    with pytest.raises(BookError, match="a.ipynb cannot be read"):
        read_lesson(tmp_path, "a")


def test_needs_are_declared_and_never_guessed(tmp_path):
    needs = lesson(tmp_path, "a", "# perf_counter, require('torch')", cpu=True).needs
    assert needs == Needs(uses=())  # release 0.2 stored `cpu`
    assert lesson(tmp_path, "mine", "1").needs == UNDECLARED


def test_an_older_copy_of_a_lesson_borrows_the_courses_declaration():
    needs = read_needs("notebooks/06_pytorch_contrast/02_autograd", {})
    assert needs.torch and needs.uses == ("exercises/pytorch_contrast/autograd",)


@pytest.mark.parametrize(
    "declared", [3, {}, {"version": 2, "uses": []}, {"version": 1, "uses": [], "x": 1}]
)
def test_a_declaration_that_cannot_be_read_is_named(declared):
    with pytest.raises(BookError, match="a.ipynb has a"):
        read_needs("a", {"jaxguide": declared})
