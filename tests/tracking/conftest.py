import pytest

from tests.tracking.scenes import need_models


@pytest.fixture(scope="session")
def models():
    need_models()
