"""The peer check at length: the full simulation, a saturated lab, and a busy responder."""

import collections

import pytest

from rig import wait_until
from rig.peers import CALLER, await_idle, call, kibibytes, processes, prolog, results, status
from rig.simulation import simulate

LOAD = "ib_write_bw -x 1 -s 65536 -u 18 --run_infinitely -D 1000"


def test_100000_simulated_jobs():
    for kind, row in simulate(jobs=100000, seed=1).items():
        print(kind, row)


def saturate(lab):
    """Every guest spins, and writes to the next on both rails as fast as it can."""
    for rail in (0, 1):
        command = f"exec stdbuf -oL {LOAD} -d rxe{rail} -p {19000 + rail}"
        for target in [node.start(command, user="nobody") for node in lab.nodes]:
            target.wait_for("Waiting for client")
        for node, target in zip(lab.nodes, lab.nodes[1:] + lab.nodes[:1]):
            node.start(f"{command} {target.address}", user="nobody")
    for node in lab.nodes:
        wait_until(lambda: min(node.counter(rail, "sent_pkts") for rail in (0, 1)) > 1000, "load")
        node.start("while :; do :; done", user="nobody")


@pytest.mark.parametrize("timeout, count", [("5s", 200), ("30s", 12)])
def test_prologs_on_saturated_nodes_and_rails(lab, timeout, count):
    """Starved guests may not get as far as a probe in 5 s. In 30 s they do."""
    lab.configure(timeout=timeout)
    lab.serve()
    lab.each(prolog)
    saturate(lab)
    sent = lab.n1.counter(0, "sent_pkts")
    reports = [report for _ in range(count // 4) for report in lab.each(prolog)]
    probes = collections.Counter(result for report in reports if "peers" in report
                                 for result in results(report).values())
    print("probes:", probes)
    print("packets from n1 on rail 0:", lab.n1.counter(0, "sent_pkts") - sent)
    print("slowest:", max(report["elapsed_ms"] for report in reports), "ms")
    assert len(reports) == count and (timeout == "5s" or probes["passed"] > count)
    assert [report["reason"] for report in reports
            if report["verdict"] == "drain" or report["job_action"] != "run"] == []


def test_10000_probes_leak_nothing(lab):
    def footprint(node):
        _, session = processes(node)
        descriptors = int(node.run(f"ls /proc/{session}/fd | wc -l").stdout)
        queue_pairs = node.run("rdma resource show qp").stdout.count("railcheck")
        return kibibytes(status(node, session)["RssAnon"]), descriptors, queue_pairs, session

    ends = (lab.n1, lab.n2)
    lab.serve(*ends)
    # A session ends when it is idle, and would take its leaks with it.
    for node in ends:
        keeper = lab.hub.start(f"while sleep 0.2; do {CALLER} rails {node.address} & done")
        lab.on_mend(keeper.stop)
    footprints = []
    for count in (1000, 9000):
        done = call(lab, "probe", *ends, count, 4, timeout=3000)
        assert done.stdout == f"passed={count} failed=0 unchecked=0\n", collections.Counter(
            done.stderr.splitlines())
        wait_until(lambda: all(footprint(node)[2] == 0 for node in ends), "no queue pairs")
        footprints.append([footprint(node) for node in ends])
    print("KiB, descriptors, queue pairs and pid:", footprints)
    for early, late in zip(*footprints):
        assert late[3] == early[3] and late[0] <= early[0] + 1024 and late[1] <= early[1] + 2
    lab.mend()
    for node in ends:
        assert kibibytes(status(node, await_idle(node))["VmRSS"]) < 4096
