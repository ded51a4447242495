"""These checks run in the consumers' environment, which has no kinemime. `.ci/consumers` writes their files."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def outputs():
    return Path(os.environ["OUTPUTS"])
