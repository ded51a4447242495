import pytest

from kinemime.pipeline.formats.writers.pose_table import write_pose_table
from tests.movements import performed, waving
from tests.service.running import Served


@pytest.fixture(scope="session")
def wave(tmp_path_factory):
    """Three seconds of the right arm waving at 1.5 Hz, as a pose table."""
    path = tmp_path_factory.mktemp("takes") / "wave.pose.csv"
    write_pose_table(performed(*waving(3)), path)
    return path


@pytest.fixture(scope="session")
def service(tmp_path_factory, wave):
    """It has room for two video streams, and the wave stands in for its camera."""
    with Served(tmp_path_factory.mktemp("service") / "data", "--cores", 1, "--source", wave) as served:
        yield served
    assert "Traceback" not in served.log.read_text()
