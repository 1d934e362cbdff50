import pytest


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    """Runs a test in a folder of its own, with a temporary folder of its own beside it."""
    for name in ("work", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
