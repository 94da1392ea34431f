"""Whose drain it is, how many there may be, and how one ends."""

from rig import wait_until
from rig.machine import run_all

ADMIN = "new DIMM on order"


def railcheck(node, *arguments):
    return node.run(node.railcheck_command(*arguments, "--scheduler", "slurm"), check=False)


def drain_by_flaps(cluster, node):
    job = cluster.slurm.hold_nodes(f"-w {node.name}")
    node.port.bump(link_downed=3)
    job.finish()
    return cluster.slurm.drained().get(node.name, "")


def test_admins_earlier_drain_is_kept(cluster):
    cluster.configure(resume_after_errors="0s")
    job = cluster.slurm.hold_nodes("-w n1")
    cluster.slurm.drain(cluster.n1, ADMIN)
    cluster.n1.port.bump(link_downed=3)
    job.finish()
    assert "link down 3x" in cluster.slurm.log(cluster.n1)
    for command in ("health", "health", "release"):
        railcheck(cluster.n1, command)
        assert cluster.slurm.drained() == {"n1": ADMIN}


def test_admins_later_drain_is_kept(known):
    known.configure(resume_after_fault="0s")
    known.n1.port.set_state("DOWN")
    assert railcheck(known.n1, "health").returncode == 1
    assert known.slurm.drained()["n1"].startswith("railcheck: ")
    known.slurm.drain(known.n1, ADMIN)
    for state in ("DOWN", "ACTIVE", "ACTIVE"):
        known.n1.port.set_state(state)
        railcheck(known.n1, "health")
        assert known.slurm.drained() == {"n1": ADMIN}


def test_health_resumes_once_the_fault_is_mended(known):
    known.configure(resume_after_fault="0s")
    known.n1.port.set_state("DOWN")
    for _ in range(2):
        railcheck(known.n1, "health")
        assert list(known.slurm.drained()) == ["n1"]
    known.n1.port.set_state("ACTIVE")
    for _ in range(2):
        railcheck(known.n1, "health")
    assert known.slurm.drained() == {}


def test_old_errors_are_spent_once_an_admin_resumes(cluster):
    assert drain_by_flaps(cluster, cluster.n1).startswith("railcheck: ")
    cluster.slurm.resume(cluster.n1)
    railcheck(cluster.n1, "health")
    assert cluster.slurm.submit(options="-w n1").wait().starts == ["n1"]
    assert cluster.slurm.drained() == {}
    assert drain_by_flaps(cluster, cluster.n1).startswith("railcheck: ")


def test_release_lifts_our_drain(cluster):
    assert drain_by_flaps(cluster, cluster.n1)
    railcheck(cluster.n1, "release").check()
    assert cluster.slurm.submit(options="-w n1").wait().starts == ["n1"]
    assert cluster.slurm.drained() == {}


def test_pause_ignores_planned_work(known):
    railcheck(known.n1, "pause", "1h").check()
    known.n1.port.set_state("DOWN")
    assert not drain_by_flaps(known, known.n1)
    known.n1.port.set_state("ACTIVE")
    railcheck(known.n1, "pause", "0s").check()
    assert known.slurm.submit(options="-w n1").wait()["Restarts"] == "0"
    assert drain_by_flaps(known, known.n1)


def test_drain_is_delivered_when_slurmctld_is_back(known):
    slurm, node = known.slurm, known.n1
    railcheck(node, "prolog", "--job", 99).check()
    node.port.bump(link_downed=3)
    slurm.stop_daemon(known.hub)
    assert railcheck(node, "epilog", "--job", 99).returncode == 1
    slurm.start_controller()
    assert slurm.drained() == {}

    job = slurm.submit(options="-w n1").wait_requeued()
    assert "link down 3x" in slurm.drained()["n1"]
    assert job.starts == []


def test_job_avoids_a_faulty_node_that_the_cap_keeps_in_service(known):
    known.configure(max_drained=2)
    for node in (known.n3, known.n4):
        known.slurm.drain(node, "railcheck: mlx5_0/1 port is down [port ports=1 drain=1]")
    known.n1.port.set_state("DOWN")
    job = known.slurm.submit().wait_requeued()
    assert (job["ExcNodeList"], job.starts) == ("n1", [])
    assert list(known.slurm.drained()) == ["n3", "n4"]


def test_32_nodes_that_fail_at_once_settle_at_the_cap(make_cluster):
    cluster = make_cluster(32)
    slurm = cluster.slurm
    slurm.start()
    job = slurm.hold_nodes("-N32")
    for node in cluster.nodes:
        node.port.bump(link_downed=3)
    assert job.finish().state == "COMPLETED"
    assert len(slurm.drained()) == 3  # 10% of 32
    assert sum("max_drained" in slurm.log(node) for node in cluster.nodes) == 29


def test_32_failing_prologs_hold_no_job(make_cluster):
    cluster = make_cluster(32)
    slurm = cluster.slurm
    slurm.start()
    run_all(cluster.nodes, lambda node: node.railcheck_command("health", "--scheduler", "slurm"))
    for node in cluster.nodes:
        node.port.set_state("DOWN")
    job = slurm.submit(options="-N32").wait_requeued()
    wait_until(lambda: "completing" not in slurm.run("sinfo", "-o%T").stdout, "the epilogs")
    assert len(slurm.drained()) == 3
    assert (job.state, job.starts) == ("PENDING", []) and job["Priority"] != "0"
