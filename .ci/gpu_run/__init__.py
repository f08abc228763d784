"""`.ci/gpu`: run the book on a real GPU, and record what happened."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = 1  # of a job's result, and of the record


class Refusal(Exception):
    """Something to tell the user in a sentence."""
