import pytest


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    """Runs a test in a folder of its own, with a temporary folder of its own beside it."""
    for name in ("work", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))


def pytest_sessionfinish(session):
    """A skipped test proves nothing, so only a reason that lies in the machine may skip one."""
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped", [])
    if any("on this architecture" not in str(report.longrepr) for report in skipped):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
