import pytest

from kinemime.robots.robot import Robot
from tests.robots.drivers.rigs import HOBBY, g1_like
from tests.robots.safety.lockstep import Bench

KINDS = {
    "g1": ("unitree", {}),
    "g1 in a gantry": ("unitree", {"whole_body": True}),
    "dynamixel": ("dynamixel", {}),
    "feetech": ("feetech", {}),
    "ros2": ("ros2", {}),
}


@pytest.fixture(scope="session")
def new_bench(tmp_path_factory):
    pytest.importorskip("cyclonedds")
    g1, hobby = g1_like(tmp_path_factory.mktemp("g1"), mass_share=0.25), Robot.load(HOBBY)

    def new(kind, **options):
        driver, settings = KINDS[kind]
        robot = g1 if driver == "unitree" else hobby
        return Bench(driver, robot, tmp_path_factory.mktemp("bench"), options=options, **settings)

    return new
