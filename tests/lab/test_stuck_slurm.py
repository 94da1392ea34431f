"""A node that only a reboot helps, and what looks like one, under Slurm."""

import json
import re

import pytest

from rig import wait_until

COUNTERS = "/sys/class/infiniband/rxe0/ports/1/hw_counters"


@pytest.fixture(autouse=True)
def short_grace(lab):
    lab.n2.configure(grace="2s", timeout="20s")


def ready(job):
    return int(wait_until(lambda: re.search(r"ready (\d+)\n", job.stdout), "the holder")[1])


def health(slurm, node):
    """As slurmd runs HealthCheckProgram."""
    node.run(["env", f"SLURM_CONF={slurm.conf(node)}", f"SLURMD_NODENAME={node.name}",
              *node.railcheck_command("health")], check=False)


def findings(node, job):
    """Those of the job's hooks, or with None those of `health`."""
    records = map(json.loads, node.read(f"{node.state_dir}/history.jsonl").splitlines())
    return [finding for record in records if record["job"] == (job and str(job.id))
            for finding in record["findings"]]


def survive_the_kill(slurm, node):
    """A job ends, and its rank stays in state D, with SIGKILL pending and its queue pairs."""
    job = slurm.hold_nodes(f"-w {node.name}", "holder rxe0 5 stay &")
    pid = ready(job)
    node.freeze(pid)
    node.run(f"kill -KILL {pid}")
    return job.finish(), pid


@pytest.mark.parametrize("diskless", [False, True], ids=["disk", "diskless"])
def test_an_unkillable_rank_drains_until_the_reboot(lab, slurm, diskless):
    node = lab.n2
    if not diskless:
        slurm.start(ReturnToService=0)  # Slurm's default: a node that reboots unasked goes down
    job, pid = survive_the_kill(slurm, node)

    reason = slurm.drained()["n2"]
    assert slurm.drained().keys() == {"n2"}
    assert reason.startswith(f"railcheck: rxe0 reboot needed: pid {pid} (holder")
    assert f"of job {job.id} won't die" in reason and "5 queue pairs" in reason
    assert re.search(r"blocked in \w+ < \w+", reason)
    health(slurm, node)
    assert slurm.drained() == {"n2": reason}

    slurm.reboot(node, diskless)
    assert "n2" in slurm.drained()
    health(slurm, node)
    assert slurm.drained() == {}
    assert slurm.submit("true", "-w n2").wait().state == "COMPLETED"


def test_slurms_own_reason_stays(lab, slurm):
    node = lab.n2
    slurm.start(UnkillableStepTimeout=2, ProctrackType="proctrack/linuxproc")
    job = slurm.submit("exec holder rxe0 5 stay", "-w n2")
    node.freeze(ready(job))
    job.cancel()
    reason = wait_until(lambda: slurm.drained().get("n2"), "Slurm to give up")
    assert reason.startswith("Kill task failed")

    health(slurm, node)
    assert any("won't die" in f["message"] for f in findings(node, None))
    assert slurm.drained() == {"n2": reason}
    node.thaw()
    job.wait()
    health(slurm, node)
    assert slurm.drained() == {"n2": reason}


def test_a_child_that_keeps_the_device_open_is_a_leftover(lab, slurm):
    job = slurm.hold_nodes("-w n2", "setsid holder rxe0 5 child")
    pid = ready(job)
    lab.n2.run(f"echo {pid} > /sys/fs/cgroup/freezer/cgroup.procs")  # out of Slurm's reach
    assert "pid" not in lab.n2.run("rdma resource show ctx").stdout.replace("pid 0", "")
    job.finish()

    assert slurm.drained() == {}
    [finding] = [f for f in findings(lab.n2, job) if f["severity"] != "info"]
    assert (finding["severity"], finding["blame"]) == ("warn", "application")
    assert f"pid {pid} (holder" in finding["message"] and "5 queue pairs" in finding["message"]


def test_the_same_users_other_job_is_no_leftover(lab, slurm):
    first = slurm.hold_nodes("-w n2")
    second = slurm.hold_nodes("-w n2", "holder rxe0 5 stay &")
    ready(second)
    first.finish()
    second.finish()
    assert slurm.drained() == {}
    assert findings(lab.n2, first) == [] and findings(lab.n2, second) == []


def test_a_program_that_posts_no_receives_is_blamed(lab, slurm):
    job = slurm.submit("misuse rxe0 no-receives", "-w n2").wait()
    assert "RNR retry counter exceeded" in job.stdout
    assert slurm.drained() == {}
    assert any(f["blame"] == "application" and "rnr" in f["message"] for f in findings(lab.n2, job))
    assert "point at the program" in job.stderr


def test_a_bad_key_is_blamed_on_the_program_until_it_keeps_happening(lab, slurm):
    """Soft-RoCE does not count these errors, so each job adds its own to mlx5's counter."""
    node = lab.n2
    counter = f"{COUNTERS}/req_remote_access_errors"
    node.run(f"mount -t tmpfs none {COUNTERS} && echo 0 > {counter} && chmod 666 {counter}")
    lab.on_mend(lambda: node.run(f"umount {COUNTERS}"))
    for number in (1, 2, 3):
        job = slurm.submit(f"misuse rxe0 bad-key || echo {number} > {counter}", "-w n2").wait()
        assert "remote access error" in job.stdout
        assert slurm.drained() == {}
        found = findings(node, job)
        assert any(f["blame"] == "application" for f in found)
        assert any("self-test passed" in f["message"] for f in found)
        assert any("reboot" in f["message"] + f["advice"] for f in found) == (number == 3)
