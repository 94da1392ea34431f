import pytest

from rig.machine import run_all


@pytest.fixture
def known(cluster):
    """A cluster on which railcheck has seen every port at work."""
    run_all(cluster.nodes, lambda node: node.railcheck_command("health", "--scheduler", "slurm"))
    return cluster
