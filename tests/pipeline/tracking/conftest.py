import pytest

from tests.pipeline.tracking.scenes import need_models


@pytest.fixture(scope="session")
def models():
    need_models()
