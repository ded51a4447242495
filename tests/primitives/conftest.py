import pytest

from tests.gestures import learned


@pytest.fixture(scope="session")
def library():
    return learned()
