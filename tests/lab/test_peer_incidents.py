"""The failures that railcheck exists for, under Slurm: who is drained, and what the job does."""

import json
import shlex

import pytest

from rig import wait_until
from rig.peers import unhurried  # noqa: F401

pytestmark = pytest.mark.usefixtures("unhurried")


def assert_reran_without_n2(slurm, job, *words):
    assert (job.wait().state, job["Restarts"]) == ("COMPLETED", "1")
    assert job.starts in (["n[1,3-4]"], ["n[3-4]"], ["n[1,3]"])
    [(name, reason)] = slurm.drained().items()
    assert name == "n2" and all(word in reason for word in words), reason


def test_lost_arp_drains_at_the_address_rung(lab, slurm):
    lab.drop_arp(lab.n2, rail=1)
    assert_reran_without_n2(slurm, slurm.submit(options="-N3"),
                            "railcheck: rxe1/1 address resolution fails (address rung)", "ARP")


@pytest.mark.parametrize("size", ["-N3", "-N2"])
def test_lost_rdma_drains_though_ping_works(lab, slurm, size):
    lab.drop_rdma(lab.n2, rail=0)
    lab.n1.run(f"ping -c1 {lab.n2.rail_address(0)}")
    assert_reran_without_n2(slurm, slurm.submit(options=size),
                            "railcheck: rxe0/1 RDMA gets no answer (small rung)", "cable")


def test_full_neighbour_table_is_named_and_drains_nobody(lab, slurm):
    lab.run("ip neighbour flush dev eth0; ip neighbour flush dev eth1")
    lab.n2.run("for n in 1 3 4 254; do ping -c1 10.77.0.$n; done; ip -4 neighbour show dev eth2 | "
               "while read -r to _ mac _; do ip neighbour replace $to lladdr $mac dev eth2; done")
    lab.on_mend(lambda: lab.n2.run("ip neighbour flush dev eth2 nud permanent"))
    lab.n2.sysctl("net.ipv4.neigh.default.gc_thresh3", 0)
    job = slurm.submit(options="-N3").wait()
    assert (job.state, job["Restarts"], slurm.drained()) == ("COMPLETED", "0", {})
    advice = "neighbour table is full: raise net.ipv4.neigh.default.gc_thresh3"
    assert f"the {advice}" in slurm.log(lab.n2) and f"the peer's {advice}" in slurm.log(lab.n1)


def test_small_mtu_on_every_port_is_the_fabric(lab, slurm):
    for node in lab.nodes:
        lab.switch_mtu(node, rail=0)
    job = slurm.submit(options="-N3").wait_requeued()
    lab.mend()
    assert (job.wait().state, job["ExcNodeList"], slurm.drained()) == ("COMPLETED", "(null)", {})
    told = job["AdminComment"] + job.stderr
    assert "large transfers fail" in told and "the fabric is at fault" in told


def test_bad_pair_is_named_and_avoided(lab, slurm):
    lab.drop_rdma_between(lab.n1, lab.n2, rail=1)
    job = slurm.submit(options="-N2").wait()
    assert (job.state, job["ExcNodeList"]) == ("COMPLETED", "n2")
    assert job.starts in (["n[3-4]"], ["n[1,3]"])
    assert slurm.drained() == {}
    assert "the path n1-n2 is at fault" in slurm.log(lab.n1)


def start_ranks(lab):
    """n1 writes to n2 until one of them is ended."""
    cards = lab.shared / "writer", lab.shared / "target"
    before = lab.n1.counter(0, "sent_pkts")
    target = lab.n2.start(["rank", "target", *reversed(cards)], user="nobody")
    writer = lab.n1.start(["rank", "writer", *cards], user="nobody")
    wait_until(lambda: lab.n1.counter(0, "sent_pkts") > before + 100, "the ranks to talk")
    return writer, target


def assert_epilog_probed(node):
    last = json.loads(node.read(f"{node.state_dir}/history.jsonl").splitlines()[-1])
    assert last["event"] == "epilog" and [probe["peer"] for probe in last["peers"]] == ["n2"] * 2


@pytest.mark.parametrize("fault, drained", [("killed rank", []), ("flaps", ["n2"])])
def test_timeouts_alone_drain_nobody(lab, slurm, fault, drained):
    job = slurm.hold_nodes("-N2")
    writer, target = start_ranks(lab)
    target.kill() if fault == "killed rank" else lab.n2.link(0, "down")
    writer.wait()
    if fault == "flaps":
        lab.n2.link(0, "up")
        lab.n2.flap(0, times=2)
    target.stop()
    job.finish()
    assert list(slurm.drained()) == drained
    assert_epilog_probed(lab.n1)


def test_epilog_probe_drains_for_a_fault_that_began_in_the_job(lab, slurm):
    job = slurm.hold_nodes("-N2")
    writer, target = start_ranks(lab)
    lab.drop_rdma(lab.n1, rail=0)
    writer.wait()
    target.stop()
    assert (job.finish().state, job["Restarts"]) == ("COMPLETED", "0")
    [(name, reason)] = slurm.drained().items()
    assert name == "n1" and "RDMA gets no answer" in reason


def test_names_that_do_not_resolve_are_asked_for_once(lab, slurm):
    def node_queries():
        return [line for line in slurm.run("sdiag").stdout.splitlines() if "_NODE_INFO" in line]
    lab.run("sed 's/ n[0-9]$//' /etc/hosts > /tmp/hosts && cat /tmp/hosts > /etc/hosts")
    slurm.submit(options="-N3").wait()
    before = node_queries()
    job = slurm.submit(options="-N3").wait()
    assert node_queries() == before
    assert (job["Restarts"], slurm.drained()) == ("0", {})
    report = lab.n1.run(lab.n1.railcheck_command("report", job.id, "--json")).stdout
    assert [probe["result"] for probe in json.loads(report)["peers"]] == ["passed"] * 4


def test_health_resumes_only_once_the_peer_check_passes(lab, slurm):
    def health():
        command = shlex.join(map(str, lab.n2.railcheck_command("health", "--scheduler=slurm")))
        lab.n2.run(f"SLURM_CONF={slurm.conf(lab.n2)} {command}", check=False)
        return list(slurm.drained())
    lab.n2.configure(resume_after_fault="1ms")
    lab.switch_mtu(lab.n2, rail=1)
    slurm.submit(options="-N3").wait_requeued().cancel()
    slurm.wait_empty()
    lab.n2.run("rm -f /var/lib/railcheck/peers.json /var/lib/railcheck/addresses.json")
    assert [health(), health()] == [["n2"], ["n2"]]
    lab.mend()
    wait_until(lambda: health() == [], "n2 to be resumed")
