import shutil

import pytest

from tests.support.lab import Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "lab")


@pytest.fixture(scope="session")
def _pair(tmp_path_factory):
    made = Lab(tmp_path_factory.mktemp("pair") / "lab")
    made.bring("p01")
    made.bring("p02")
    return made


@pytest.fixture
def pair(_pair, tmp_path):
    """With ten simulated takes each of p01 and p02, who agreed to their release."""
    return Lab(shutil.copytree(_pair.root, tmp_path / "lab"))
