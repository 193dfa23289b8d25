import pytest

from .lake import Lake


@pytest.fixture
def lake(inlay, tmp_path):
    return Lake(inlay, tmp_path)
