"""Every kind of job passes on healthy nodes, and is stopped in the right way on a broken one."""

import re

import pytest

from rig import wait_until
from rig.slurm import Job


def judged(node, job_id):
    """Whether the node has a verdict on that job."""
    return node.run(node.railcheck_command("report", job_id), check=False).returncode == 0


def assert_quiet(cluster):
    assert cluster.slurm.drained() == {}
    for node in cluster.nodes:
        assert not re.search(r"error: railcheck|railcheck: warning", cluster.slurm.log(node))


def test_healthy_job_is_untouched(cluster):
    job = cluster.slurm.submit("srun hostname | sort", "-N4").wait()
    assert (job.state, job.starts) == ("COMPLETED", ["n[1-4]"])
    assert (job.stdout, job.stderr) == ("host1\nhost2\nhost3\nhost4\n", "")
    assert all(judged(node, job.id) for node in cluster.nodes)
    assert_quiet(cluster)


def test_healthy_job_makes_no_call_to_slurmctld(cluster):
    slurm = cluster.slurm

    def calls_for_a_job():
        def calls():
            counted = re.findall(r"([A-Z_]+) +\( *\d+\) count:(\d+)", slurm.run("sdiag").stdout)
            return {name: int(count) for name, count in counted}
        slurm.run("sdiag", "--reset")
        slurm.submit(options="-N4")
        wait_until(lambda: calls().get("MESSAGE_EPILOG_COMPLETE") == 4, "four epilogs")
        return {name: count for name, count in calls().items()
                if count and not re.search("STATS|REGISTRATION", name)}

    with_railcheck = calls_for_a_job()
    slurm.plugstack("")
    assert with_railcheck == calls_for_a_job()


def test_array(cluster):
    slurm = cluster.slurm
    slurm.submit(options="--array=1-6 -w n1")
    slurm.wait_empty()
    ids = [path.stem for path in cluster.shared.glob("*.starts")]
    assert len(ids) == 6 and all(judged(cluster.n1, task) for task in ids)
    assert_quiet(cluster)


def test_heterogeneous_job(cluster):
    job = cluster.slurm.submit_heterogeneous("true", "-w n1", "-w n2,n3").wait()
    cluster.slurm.wait_empty()
    assert job.state == "COMPLETED"
    assert judged(cluster.n1, job.id) and judged(cluster.n3, job.id + 1)
    assert_quiet(cluster)


@pytest.mark.parametrize("command", ["srun -N2 hostname", "salloc -N2 srun hostname"])
def test_interactive_job(cluster, command):
    printed = cluster.slurm.run(*command.split(), user="nobody").stdout
    cluster.slurm.wait_empty()
    assert sorted(printed.split()) == ["host1", "host2"]
    assert judged(cluster.n2, 1)
    assert_quiet(cluster)


def test_jobs_that_share_a_node_count_an_error_once(cluster):
    jobs = [cluster.slurm.hold_nodes("-w n1 -n1") for _ in range(2)]
    cluster.n1.port.bump(link_downed=2)  # one short of the limit
    assert [job.finish().state for job in jobs] == ["COMPLETED"] * 2
    assert cluster.slurm.drained() == {}
    assert "link down 2x" in cluster.slurm.log(cluster.n1)


def test_batch_job_is_rerun_elsewhere_and_starts_once(known):
    known.n2.port.set_state("DOWN")
    job = known.slurm.submit(options="-N3").wait()
    assert (job.state, job["Restarts"], job.starts) == ("COMPLETED", "1", ["n[1,3-4]"])
    [(name, reason)] = known.slurm.drained().items()
    assert name == "n2" and reason.startswith("railcheck: mlx5_0/1 ")


def test_array_task_is_requeued_alone(known):
    slurm = known.slurm
    array = slurm.submit(f"until [ -e {known.shared}/go ]; do sleep 0.1; done",
                         "--array=1-2 --exclusive --hold -x n3,n4")
    slurm.scontrol("release", f"{array.id}_1")
    wait_until(lambda: len(list(known.shared.glob("*.starts"))) == 1, "the first task")
    known.n2.port.set_state("DOWN")
    slurm.scontrol("release", f"{array.id}_2")  # the last task has the id of the whole array
    array.wait_requeued()
    assert slurm.run("squeue", "-h", "-j", f"{array.id}_1", "-o", "%T").stdout == "RUNNING\n"
    assert list(slurm.drained()) == ["n2"]


def test_heterogeneous_job_is_requeued_whole(known):
    known.n2.port.set_state("DOWN")
    # The script waits for the prologs of its own component only, so the first run has to last.
    script = '[ "$SLURM_RESTART_COUNT" ] || sleep 600'
    job = known.slurm.submit_heterogeneous(script, "-w n1", "-N1 -x n1").wait_requeued()

    def rerun():  # only backfill starts such a job, and it sleeps until some job changes
        known.slurm.run("scontrol", "update", f"JobId={job.id}", "Comment=x", check=False)
        return job.state == "COMPLETED"
    wait_until(rerun, "the second run")
    assert job["Restarts"] == "1"
    assert Job(known.slurm, job.id + 1)["AdminComment"].startswith("railcheck: ")
    assert list(known.slurm.drained()) == ["n2"]


def test_job_cancelled_in_its_prolog_stays_cancelled(known):
    slurm, node, late = known.slurm, known.n1, known.n1.local / "late"
    node.write(late, f'#!/bin/sh\ntouch {late}.began\n'
               f'until [ -e {late}.go ]; do sleep 0.05; done\nexec {node.program} "$@"', 0o755)
    slurm.plug(f"program={late}", nodes=[node])
    node.port.set_state("DOWN")
    job = slurm.submit(options="-w n1")
    wait_until(late.with_suffix(".began").exists, "the prolog")
    job.cancel()
    late.with_suffix(".go").touch()
    assert (job.wait().state, job["Restarts"]) == ("CANCELLED", "0")
    assert list(slurm.drained()) == ["n1"] and "was requeued" not in slurm.log(node)


def test_two_nodes_that_fail_requeue_the_job_once(known):
    for node in (known.n1, known.n2):
        node.port.set_state("DOWN")
    job = known.slurm.submit(options="-w n1,n2").wait_requeued()
    assert (job["Restarts"], list(known.slurm.drained())) == ("1", ["n1", "n2"])
    assert all("was requeued" in known.slurm.log(node) for node in (known.n1, known.n2))


def test_job_that_cannot_be_requeued_is_ended(known):
    known.n1.port.set_state("DOWN")
    job = known.slurm.submit(options="--no-requeue -w n1").wait()
    assert (job.state, job.starts) == ("CANCELLED", [])
    assert list(known.slurm.drained()) == ["n1"]


def test_srun_is_ended_and_told_why(known):
    known.n1.port.set_state("DOWN")
    srun = known.slurm.run("srun", "-w", "n1", "hostname", user="nobody", check=False)
    assert srun.returncode != 0 and "host1" not in srun.stdout
    assert "mlx5_0/1" in srun.stderr
    assert list(known.slurm.drained()) == ["n1"]


def test_flaps_in_a_job_drain_in_its_epilog(cluster):
    job = cluster.slurm.hold_nodes("-N2")
    cluster.n2.port.bump(link_downed=3)
    assert (job.finish().state, job["Restarts"]) == ("COMPLETED", "0")
    [(name, reason)] = cluster.slurm.drained().items()
    assert name == "n2" and reason.startswith("railcheck: mlx5_0/1 link down 3x")


def test_dry_run_logs_and_touches_nothing(known):
    slurm = known.slurm
    known.configure(dry_run="yes")
    known.n1.port.set_state("DOWN")
    job = slurm.hold_nodes("-N2")
    known.n2.port.bump(link_downed=3)
    assert (job.finish().state, job["Restarts"], job.stderr) == ("COMPLETED", "0", "")
    assert job["AdminComment"] is None
    assert slurm.drained() == {}
    assert re.search(r"dry.run.*mlx5_0/1", slurm.log(known.n1))
    assert re.search(r"dry.run.*link down 3x", slurm.log(known.n2))
