"""`railcheck probe`: on real verbs, and with made-up responders for its size."""

import contextlib
import json
import os

import pytest

from rig import BUILD, wait_until
from rig.peers import Crowd, unhurried  # noqa: F401


def start_probe(lab, *arguments):
    """From the hub, which has no RDMA."""
    (lab.shared / "conf").write_text("[railcheck]\ntimeout = 15s\n")
    return lab.hub.start([BUILD / "railcheck", "probe", *arguments, f"--config={lab.shared}/conf",
                          f"--state-dir={lab.shared}/state"])


def probe(lab, *arguments):
    return start_probe(lab, *arguments).wait()


@pytest.mark.usefixtures("unhurried")
def test_matrix_shows_the_rung_and_the_node_at_fault(lab):
    lab.serve()
    healthy = probe(lab, "n[1-4]")
    assert healthy.returncode == 0 and healthy.stdout.count("8 of 8 probes pass") == 2
    lab.switch_mtu(lab.n2, 1)
    process = probe(lab, "n[1-4],ctl")
    print(process.stdout)
    rows = [line.split() for line in process.stdout.splitlines()]
    assert process.returncode == 1 and "rxe1/1: 4 of 8 probes pass" in process.stdout
    assert ["n1", "write", "ok", ".", "."] in rows and ["n2", ".", "read", "read", "."] in rows
    assert [row[:4] for row in rows if "MTUs" in row[-1:]] == [["drain", "self", "n2:", "rxe1/1"]]
    assert "No answer from ctl" in process.stdout


@pytest.mark.usefixtures("unhurried")
def test_for_keeps_the_links_loaded_and_judges_their_errors(lab):
    lab.serve()
    lab.n1.flap(0)
    clean = json.loads(probe(lab, "n[1-2]", "--for=2s", "--json").stdout)
    assert all(rail["passed"] == 2 and rail["bytes"] > 8 << 20 for rail in clean["rails"])
    assert not any("link down" in finding["message"] for finding in clean["findings"])

    before = lab.n2.counter(1, "sent_pkts")
    running = start_probe(lab, "n[1-2]", "--for=8s", "--json")
    wait_until(lambda: lab.n2.counter(1, "sent_pkts") > before, "the load")
    lab.n2.flap(1)
    findings = json.loads(running.wait().stdout)["findings"]
    assert [(finding["node"], finding["device"]) for finding in findings
            if "link down 1x" in finding["message"]] == [("n2", "rxe1")]


@pytest.fixture
def crowd():
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")
    with contextlib.closing(Crowd(500, rails=2, bad=[17, 250], silent=[8, 9, 10])) as made:
        yield made


def test_500_nodes_fit_on_a_screen(crowd):
    process = crowd.probe("n[1-500]", program=BUILD / "san/railcheck")
    lines = process.stdout.splitlines()
    assert (process.returncode, len(lines) <= 20) == (1, True), process
    assert "  healthy  n[1-7,11-16,18-249,251-500]" in lines
    assert "  healthy  n[1-7,11-500]" in lines
    blamed = [line.split()[2] for line in lines if line.startswith("drain  self")]
    assert blamed == ["n17:", "n250:"]
    assert any(line.startswith("No answer from n[8-10]") for line in lines)


@pytest.mark.parametrize("arguments, complaint", [
    (["n1"], "2 to 100000 nodes"),
    (["n[1-200000]"], "2 to 100000 nodes"),
    (["n1,n2,n1"], "n1 is in the list twice"),
    (["n[1-2]", "--for=soon"], "bad --for"),
    (["n[8-9],n1"], "fewer than two nodes answer"),
])
def test_bad_requests_are_refused(crowd, arguments, complaint):
    process = crowd.probe(*arguments, program=BUILD / "san/railcheck")
    assert process.returncode == 2 and complaint in process.stderr
