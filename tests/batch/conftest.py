import pytest

from tests.batch.town import Town


@pytest.fixture
def town(tmp_path):
    return Town(tmp_path)
