"""The whole: slurmd loads railcheck.so through plugstack.conf, and checks real verbs."""

import re

import pytest

TIMEOUT = "30s"  # emulated guests on a busy host can need more than the default


@pytest.fixture(autouse=True)
def patient(lab, slurm):
    lab.configure(timeout=TIMEOUT)
    lab.serve()  # or each prolog would replace its responder while the peers call it


def test_healthy_job_passes(lab, slurm):
    job = slurm.submit("echo hello", "-N4").wait()
    assert (job.state, job.starts) == ("COMPLETED", ["n[1-4]"])
    assert (job.stdout, job.stderr) == ("hello\n", "")
    assert slurm.drained() == {}
    for node in lab.nodes:
        assert not re.search("error: railcheck|unchecked", slurm.log(node))
        assert node.railcheck("report", job.id).returncode == 0


def test_small_switch_mtu_drains_in_the_prolog(lab, slurm):
    lab.switch_mtu(lab.n2, rail=0)
    job = slurm.submit(options="-N3").wait()
    assert (job.state, job["Restarts"], job.starts) == ("COMPLETED", "1", ["n[1,3-4]"])
    [(name, reason)] = slurm.drained().items()
    assert name == "n2" and reason.startswith("railcheck: rxe0/1 ") and "MTU" in reason


def test_three_flaps_drain_in_the_epilog(lab, slurm):
    job = slurm.hold_nodes("-N3")
    lab.n3.flap(rail=1, times=3)
    assert (job.finish().state, job.starts) == ("COMPLETED", ["n[1-3]"])
    [(name, reason)] = slurm.drained().items()
    assert name == "n3" and reason.startswith("railcheck: rxe1/1 link down 3x")


def test_dry_run_logs_both_faults_and_touches_nothing(lab, slurm):
    lab.configure(dry_run="yes", timeout=TIMEOUT)
    lab.switch_mtu(lab.n2, rail=0)
    job = slurm.hold_nodes("-N3")
    lab.n3.flap(rail=1, times=3)
    assert (job.finish().state, job["Restarts"], job.stderr) == ("COMPLETED", "0", "")
    assert (job["ExcNodeList"], job["AdminComment"]) == ("(null)", None)
    assert slurm.drained() == {}
    assert re.search(r"dry.run.*rxe0/1.*MTU", slurm.log(lab.n2))
    assert re.search(r"dry.run.*rxe1/1 link down 3x", slurm.log(lab.n3))


def test_peer_with_no_responder_is_unchecked(lab, slurm):
    lab.n2.run(lab.n2.railcheck_command("serve", "--stop"))
    lab.n2.configure(spawn="no")
    job = slurm.submit(options="-N3").wait()
    assert (job.state, job["Restarts"]) == ("COMPLETED", "0")
    assert slurm.drained() == {}
    assert re.search(r"railcheck: warning: .*peer n2 unchecked: no responder", slurm.log(lab.n1))


def test_responder_starts_and_stops_with_slurmd(lab, slurm):
    def responders():
        return lab.n1.run("ss -Htlnp").stdout.count('"railcheck"')
    assert responders() == 1
    slurm.stop_daemon(lab.n1)
    assert responders() == 0
    slurm.rejoin(lab.n1)
    assert responders() == 1
