import pytest

from kinemime.robots.robot import Robot
from tests.robots.drivers.rigs import HOBBY, g1_like


@pytest.fixture(scope="session")
def hobby():
    return Robot.load(HOBBY)


@pytest.fixture(scope="session")
def g1(tmp_path_factory):
    pytest.importorskip("cyclonedds")
    return g1_like(tmp_path_factory.mktemp("g1"))
