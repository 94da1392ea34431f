import pytest

from rig.lone import LoneNode


@pytest.fixture
def node(tmp_path):
    return LoneNode(tmp_path)
