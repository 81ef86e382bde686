import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-in client is a script")


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """A `claude` that comes first on PATH, and reports how it was run."""
    program = tmp_path / "bin" / "claude"
    program.parent.mkdir()
    program.write_text(f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([os.getcwd(), *sys.argv[1:]]))\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "it's $(a) café").mkdir()
    return str(path)


def test_it_restores_a_purged_session_and_runs_the_client_in_its_folder(home, stand_in, folder):
    session = home.session(folder).chat().close()
    original = session.path.read_bytes()
    home.ask("backup")
    session.path.unlink()
    assert home.ask("resume", session.id[:8], "--", "--model", "a b") == [
        folder,
        "--resume",
        session.id,
        "--model",
        "a b",
    ]
    assert session.path.read_bytes() == original


def test_print_gives_a_command_that_a_shell_runs_as_it_is(home, stand_in, folder):
    session = home.session(folder).chat().close()
    command = home.run("resume", session.id, "--print", "--", "-p", "it's; $x").stdout
    ran = subprocess.run(["sh", "-c", command], capture_output=True, check=True)
    assert json.loads(ran.stdout) == [folder, "--resume", session.id, "-p", "it's; $x"]


def test_it_warns_of_a_running_session_and_of_another_client(home, stand_in, folder):
    done = home.run("resume", home.session(folder, entrypoint="claude-desktop").chat().id)
    assert done.returncode == 0 and b"is running" in done.stderr and b"desktop" in done.stderr


def test_a_missing_folder_or_client_is_named(home, stand_in, folder):
    assert "turnvault move" in home.error("resume", home.session("/gone/away").chat().close().id)["message"]
    assert "on PATH" in home.error("resume", home.session(folder).chat().close().id, PATH="")["message"]
