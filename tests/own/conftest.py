import pytest
from builders import Home
from owning import git


@pytest.fixture
def laptop(tmp_path):
    return Home(tmp_path / "laptop")


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    return tmp_path / "remote.git"
