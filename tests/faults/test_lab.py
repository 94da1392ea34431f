"""An adapter that goes in the middle of a probe, and a node that reboots in the middle of a job."""

import json
import shlex

import pytest

from rig.faults import assert_probes_pass
from rig.peers import await_idle

NODES = ("--nodes", "n[1-3]")


@pytest.fixture
def lab(lab):
    lab.configure(timeout="40s")
    lab.serve()
    return lab


@pytest.mark.parametrize("victim", ["n1", "n2"], ids=["own", "peer"])
def test_an_adapter_is_removed_in_mid_probe(lab, victim):
    victim = getattr(lab, victim)
    assert_probes_pass(lab.n1)
    assert_probes_pass(lab.n2)
    lab.n1.netem(0, "delay 50ms")  # so that a probe lasts
    prolog = shlex.join(lab.n1.railcheck_command("prolog", "--job", "2", *NODES, "--json"))
    # The kernel waits for all who have the adapter open, so the responders must get to be idle.
    prologs = lab.n1.start(f"until [ -e /tmp/enough ]; do {prolog}; [ $? -le 1 ] || exit; sleep 2;"
                           " done")
    victim.run("until rdma resource show qp link rxe0/1 | grep -q 'RC.*RT'; do :; done; "
               "rdma link delete rxe0")
    lab.n1.run("touch /tmp/enough")
    output = prologs.wait().check().stdout
    lab.mend()
    for result in json.loads("[" + output.replace("}\n{", "},{") + "]"):
        if result["verdict"] == "drain":
            assert victim is lab.n1 and result["reason"].startswith("railcheck: rxe0/1 "), result

    for node in lab.nodes[:3]:
        result = node.railcheck("prolog", "--job", 3, *NODES)
        if node is victim:
            assert result["reason"].startswith("railcheck: rxe0/1 port is gone"), result
        else:
            assert result["verdict"] != "drain", result
    victim.run("rdma link add rxe0 type rxe netdev eth0")
    victim.link(0, "up")
    await_idle(victim)  # a busy responder keeps its list of ports for a moment
    assert_probes_pass(lab.n1)
    assert_probes_pass(lab.n2)


def test_a_reboot_in_mid_job_neither_drains_nor_forgets(lab):
    assert_probes_pass(lab.n1, job=1)
    lab.n1.flap(rail=0, times=2)
    assert lab.n1.railcheck("health")["verdict"] == "warn"
    lab.n1.reboot()
    result = lab.n1.railcheck("epilog", "--job", 1, *NODES)
    assert result["verdict"] == "ok", result
    assert not any(rise for port in result["ports"] for rise in port["deltas"].values())
    assert "job-1" not in lab.n1.run(["ls", lab.n1.state_dir]).stdout

    assert_probes_pass(lab.n1, job=2)
    assert_probes_pass(lab.n2, job=2)  # n1's prolog has brought its responder back
    lab.n1.flap(rail=0)
    result = lab.n1.railcheck("epilog", "--job", 2)
    assert result["reason"].startswith("railcheck: rxe0/1 link down 3x"), result
