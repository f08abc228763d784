import pytest

from jaxguide.cards import installing, recordings


@pytest.fixture
def packages():
    """The real compiler."""
    found = installing.installed_packages()
    assert found, "These tests need the compiler. Run `jaxguide cards install`."
    return found


@pytest.fixture
def no_compiler(tmp_path, monkeypatch):
    """An empty place for the compiler, whether or not the machine has a real one."""
    root = tmp_path / "my cards 카드"
    monkeypatch.setenv(installing.FOLDER_VARIABLE, str(root))
    monkeypatch.setattr(installing, "cuda_in_environment", lambda: None)
    return root


@pytest.fixture
def no_recordings(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "FOLDER", tmp_path / "recorded")
    return recordings.FOLDER
