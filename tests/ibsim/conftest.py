import pytest

from rig import ibsim


@pytest.fixture(autouse=True)
def need_ibsim():
    if not ibsim.installed():
        pytest.skip("needs ibsim, opensm and infiniband-diags")


@pytest.fixture
def fabric():
    """72 hosts, 8 to a leaf, under 4 spines."""
    with ibsim.Fabric(leaves=9, hosts=8, spines=4) as fabric:
        yield fabric
