"""A job avoids a faulty node that max_drained keeps in service, if it can do without it."""

import pytest


@pytest.fixture
def capped(make_cluster):
    """n1 and n2 have a port down. n5 and n6 fill the cap."""
    cluster = make_cluster(6)
    cluster.slurm.start()
    for node in (cluster.n5, cluster.n6):
        cluster.slurm.drain(node, "railcheck: mlx5_0/1 port is down [port ports=1 drain=1]")
    for node in (cluster.n1, cluster.n2):
        node.run(node.railcheck_command("health"))
        node.port.set_state("DOWN")
    yield cluster
    assert list(cluster.slurm.drained()) == ["n5", "n6"]


def excluded(job):
    text = job["ExcNodeList"]
    return [] if text == "(null)" else job.slurm.scontrol("show", "hostnames", text).split()


def test_own_exclusions_are_kept(capped):
    job = capped.slurm.submit(options="-x n2,n4").wait_requeued()
    assert (sorted(excluded(job)), job.starts) == (["n1", "n2", "n4"], [])


@pytest.mark.parametrize("options, kept, why", [
    ("-w n1", [], "the job requires that node"),
    ("-N3 -x n2", ["n2"], "no other node could take its place"),
])
def test_node_that_the_job_needs_is_not_excluded(capped, options, kept, why):
    job = capped.slurm.submit(options=options).wait_requeued()
    assert excluded(job) == kept
    assert why in capped.slurm.log(capped.n1)


def test_two_faulty_nodes_do_not_both_take_the_one_spare(capped):
    job = capped.slurm.submit(options="-N3").wait_requeued()
    assert excluded(job) in (["n1"], ["n2"])


def test_job_runs_after_max_requeues(capped):
    capped.configure(max_requeues=1)
    job = capped.slurm.submit(options="-w n1").wait()
    assert (job.state, job["Restarts"], job.starts) == ("COMPLETED", "1", ["n1"])
    assert "max_requeues" in capped.slurm.log(capped.n1)
