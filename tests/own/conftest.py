import pytest
from builders import Home
from owning import git


@pytest.fixture(autouse=True)
def compiled_rules(tmp_path_factory, monkeypatch):
    """The scanner compiles its rules in each new home, which takes seconds."""
    monkeypatch.setenv("KF_RULE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "scanner-rules"))


@pytest.fixture
def laptop(tmp_path):
    return Home(tmp_path / "laptop")


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    return tmp_path / "remote.git"
