import pytest


@pytest.fixture
def known(cluster):
    """A cluster on which railcheck has seen every port at work."""
    assert cluster.slurm.submit(options="-N4").wait().state == "COMPLETED"
    return cluster
