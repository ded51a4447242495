import numpy as np
import pytest

from kinemime.motion.channels import ARM, REST
from kinemime.motion.mannequin import mannequin_motion


@pytest.fixture(scope="session")
def waving():
    """Makes four seconds of a wave with the right arm, `late` seconds late, after `change(time, values)`."""

    def make(late=0.0, change=lambda time, values: None, fps=30):
        time = np.arange(4 * fps + 1) / fps
        values = np.tile(REST, (len(time), 1))
        values[:, ARM[0] + 1] = -1.2
        values[:, ARM[1] : ARM[1] + 4] = 0.3, -0.2, 0.3, 1.2
        values[:, ARM[1] + 3] += 0.4 * np.sin(5 * (time - late))
        change(time, values)
        return mannequin_motion(time, values)

    return make
