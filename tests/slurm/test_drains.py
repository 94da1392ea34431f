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


def test_an_undelivered_drain_is_dropped_once_its_fault_has_gone(known):
    slurm, node = known.slurm, known.n1
    node.port.set_state("DOWN")
    slurm.stop_daemon(known.hub)
    assert railcheck(node, "health").returncode == 1
    slurm.start_controller()
    node.port.set_state("ACTIVE")
    assert "dropping a drain that was never delivered" in railcheck(node, "health").stderr
    assert slurm.drained() == {}


def test_a_worse_fault_replaces_our_reason(known):
    slurm, node = known.slurm, known.n1
    known.configure(resume_after_fault="0s")
    adapter = node.sysfs["mlx5_0"].pci
    adapter.write("aer_dev_fatal", "TOTAL_ERR_FATAL 0")
    node.port.set_state("DOWN")
    railcheck(node, "health")
    assert "[port " in slurm.drained()["n1"]
    adapter.write("aer_dev_fatal", "TOTAL_ERR_FATAL 1")
    railcheck(node, "health")
    node.port.set_state("ACTIVE")
    for _ in range(2):
        railcheck(node, "health")
    assert "[fatal " in slurm.drained()["n1"] and "drain=1" in slurm.drained()["n1"]


def test_reboot_is_ordered_and_the_node_resumed_after_it(make_cluster):
    cluster = make_cluster(1)
    slurm, node, asked = cluster.slurm, cluster.n1, cluster.shared / "asked"
    node.configure(reboot="yes")
    node.write(node.local / "reboot", f"#!/bin/sh\ntouch {asked}\n", 0o755)
    adapter = node.sysfs["mlx5_0"].pci
    adapter.write("aer_dev_fatal", "TOTAL_ERR_FATAL 0")
    slurm.start(RebootProgram=node.local / "reboot")
    job = slurm.hold_nodes()
    adapter.write("aer_dev_fatal", "TOTAL_ERR_FATAL 1")
    job.finish()
    wait_until(asked.exists, "RebootProgram")
    railcheck(node, "health")
    assert slurm.drained()["n1"].startswith("railcheck: ")

    slurm.stop_daemon(node)
    adapter.write("aer_dev_fatal", "TOTAL_ERR_FATAL 0")
    node.write(node.local / "boot_id", "11111111-2222-3333-4444-555555555555\n")
    node.run(f"mount --bind {node.local}/boot_id /proc/sys/kernel/random/boot_id")
    slurm.rejoin(node, "-b")
    assert slurm.drained()["n1"].startswith("railcheck: ")
    wait_until(lambda: railcheck(node, "health") and not slurm.drained(), "the resume")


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
