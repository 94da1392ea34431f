"""The responder's life and its guards."""

import pytest

from rig import wait_until
from rig.peers import (CALLER, about_peers, assert_all_pass, await_idle, call, kibibytes,
                       processes, prolog, results, status, with_faults)
from rig.peers import unhurried  # noqa: F401

pytestmark = pytest.mark.usefixtures("unhurried")


def held(node):
    """What `rdma resource` shows of any railcheck."""
    listing = node.run("for kind in ctx pd cq qp mr cm_id; do rdma resource show $kind; done")
    return listing.stdout.count("railcheck")


def test_idle_responder_is_small_unprivileged_asleep_and_holds_nothing(lab):
    lab.n1.run(f"{with_faults(lab.n1, 'serve', '--detach')} 7</etc/hosts | cat")
    lab.serve(lab.n2)
    assert call(lab, "probe", lab.n1, lab.n2, 4, 2).stdout.startswith("passed=4 ")
    pid = await_idle(lab.n1)
    before = status(lab.n1, pid)
    assert before["Uid"].split() == ["65534"] * 4 and before["Groups"] == ""
    assert (before["CapPrm"], before["NoNewPrivs"]) == ("0000000000000400", "1")
    assert kibibytes(before["VmRSS"]) < 4096 and held(lab.n1) == 0
    descriptors = lab.n1.run(f"ls -l /proc/{pid}/fd").stdout
    assert not any(word in descriptors for word in ("/etc/hosts", "pipe", "infiniband"))
    assert "unlimited" in lab.n1.run(f"grep locked /proc/{pid}/limits").stdout
    assert status(lab.n1, pid)["voluntary_ctxt_switches"] == before["voluntary_ctxt_switches"]


def test_prolog_starts_a_missing_or_outdated_one(lab):
    node = lab.n1
    node.railcheck("check")
    node.configure(spawn="no")
    prolog(node, "n1")
    wait_until(lambda: processes(node) == [], "no responder")
    node.configure()
    prolog(node, "n1")
    first = await_idle(node)
    prolog(node, "n1")
    assert await_idle(node) == first
    node.configure(allow="10.77.0.0/24")
    prolog(node, "n1")
    assert await_idle(node) != first
    assert call(lab, "rails", node).stdout == "rxe0/1\nrxe1/1\n"


def test_it_outlives_crowds_and_callers_that_stall_or_vanish(lab):
    lab.serve(lab.n1, lab.n2, lab.n4)
    pid = await_idle(lab.n2)
    assert " failed=0 " in call(lab, "probe", lab.n1, lab.n2, 64, 64).stdout
    call(lab, "vanish", lab.n2, lab.n1, 30)
    staller = lab.hub.start([CALLER, "stall", lab.n2.address, lab.n1.address, 64])
    staller.wait_for("stalled")
    assert held(lab.n2) > 128
    assert_all_pass(prolog(lab.n4), 4)
    staller.stop()
    assert await_idle(lab.n2) == pid and held(lab.n2) == 0


def test_blocked_driver_call_piles_up_nothing_and_drains_nobody(lab):
    lab.n2.run(f"touch /tmp/block; {with_faults(lab.n2, 'serve', '--detach')}")
    lab.serve(lab.n3)
    report = prolog(lab.n1)
    assert (report["verdict"], report["job_action"]) == ("warn", "run")
    assert (results(report)["n2", "rxe0"], results(report)["n3", "rxe0"]) == ("unchecked", "passed")
    wait_until(lambda: "blocked in a driver" in call(lab, "rails", lab.n2, check=False).stderr,
               "the responder to notice")
    _, session = processes(lab.n2)
    threads = status(lab.n2, session)["Threads"]
    assert "blocked in a driver" in about_peers(prolog(lab.n1))[0]["message"]
    assert len(processes(lab.n2)) == 2 and status(lab.n2, session)["Threads"] == threads
    lab.n2.run("rm /tmp/block")
    await_idle(lab.n2)
    assert_all_pass(prolog(lab.n1), 4)


def test_allow_narrows_callers_and_targets(lab):
    lab.n1.configure(allow="10.77.0.254, 10.77.0.2/31")
    lab.serve()
    assert call(lab, "probe", lab.n1, lab.n3, 1, 1).stdout.startswith("passed=1")
    assert "target 10.77.0.4 is not in 'allow'" in call(lab, "probe", lab.n1, lab.n4, 1, 1).stderr
    assert "the caller is not in 'allow'" in about_peers(prolog(lab.n4))[0]["message"]


def start_munged(node, key):
    node.run(f"mkdir -m755 /tmp/m && printf %064d {key} > /tmp/m/key && chmod 600 /tmp/m/key")
    node.start("exec munged -F -f --socket=/tmp/m/socket --pid-file=/tmp/m/pid "
               "--seed-file=/tmp/m/seed --key-file=/tmp/m/key")
    node.run("until munge -n -S /tmp/m/socket; do sleep 0.1; done")


def test_probes_and_witnesses_work_under_munge(lab):
    lab.each(lambda node: start_munged(node, 2 if node is lab.n4 else 1))
    lab.configure(auth="munge", munge_socket="/tmp/m/socket")
    lab.serve()
    assert_all_pass(prolog(lab.n1), 4)
    assert "peer n4 unchecked: MUNGE: Invalid cred" in about_peers(prolog(lab.n2))[0]["message"]
    lab.switch_mtu(lab.n1, 0)
    assert prolog(lab.n1)["verdict"] == "drain"
