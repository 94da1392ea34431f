"""`railcheck trace`, against ibtracert and perfquery."""

import random
import re
import subprocess

import pytest

from rig import BUILD, ibsim, wait_until
from rig.machine import Report

PERFQUERY_NAMES = {
    "symbol_error": "SymbolErrorCounter", "link_error_recovery": "LinkErrorRecoveryCounter",
    "link_downed": "LinkDownedCounter", "port_rcv_errors": "PortRcvErrors",
    "port_rcv_remote_physical_errors": "PortRcvRemotePhysicalErrors",
    "port_rcv_switch_relay_errors": "PortRcvSwitchRelayErrors",
    "port_xmit_discards": "PortXmitDiscards",
    "port_xmit_constraint_errors": "PortXmitConstraintErrors",
    "port_rcv_constraint_errors": "PortRcvConstraintErrors",
    "local_link_integrity_errors": "LocalLinkIntegrityErrors",
    "excessive_buffer_overrun_errors": "ExcessiveBufferOverrunErrors",
    "VL15_dropped": "VL15Dropped", "port_xmit_wait": "PortXmitWait"}


def trace(node, lid):
    return node.railcheck("trace", lid)["traces"][0]


def hops(path):
    return [(link["from"]["port"], link["to"]["port"], link["to"]["lid"], link["to"]["name"])
            for link in path["links"]]


def ibtracert(node, source, target):
    lines = re.findall(r'^\[(\d+)\] -> .*\[(\d+)\] lid (\d+)-\d+ "(.*)"$',
                       node.run("ibtracert", source, target).stdout, re.M)
    return [(int(out), int(entry), int(lid), name) for out, entry, lid, name in lines]


def test_hops_equal_ibtracerts_on_1152_nodes():
    dice = random.Random(1)
    with ibsim.Fabric(leaves=36, hosts=32, spines=16) as fabric:
        for _ in range(100):
            node, peer = (fabric.node(f"n{n}") for n in dice.sample(range(fabric.size), 2))
            here, there = node.lid, peer.lid
            ours = trace(node, there)
            assert hops(ours["out"]) == ibtracert(node, here, there) != []
            assert hops(ours["back"]) == ibtracert(node, there, here) != []
            assert ours["mads"] <= 64


def test_counters_equal_perfquerys(fabric):
    node, lid = fabric.node("n10"), fabric.node("n40").lid

    def ends():
        ours = trace(node, lid)
        return [link[side] for way in ("out", "back") for link in ours[way]["links"]
                for side in ("from", "to")]
    dice = random.Random(1)
    for end in ends():
        values = dice.sample(range(1, 16), len(PERFQUERY_NAMES))
        wide = {"SymbolErrorCounter": dice.randrange(65536), "PortXmitWait": dice.getrandbits(31)}
        fabric.set_counters(end["name"], end["port"],
                            **{**dict(zip(PERFQUERY_NAMES.values(), values)), **wide})
    assert len(ends()) == 16
    for end in ends():
        theirs = dict(re.findall(r"^(\w+):\.+(\d+)$",
                                 node.run("perfquery", end["lid"], end["port"]).stdout, re.M))
        assert end["counters"] == {key: int(theirs[name]) for key, name in PERFQUERY_NAMES.items()}


@pytest.mark.parametrize("way", ["out", "back"])
def test_errors_on_a_spine_drain_nobody_and_the_trace_names_the_port(fabric, way):
    nodes = node, peer = fabric.node("n10"), fabric.node("n44")
    spine = trace(node, peer.lid)[way]["links"][1]["to"]
    assert spine["name"].startswith("spine")
    for each in nodes:
        each.railcheck("prolog", "--job", 1)
    fabric.set_counters(spine["name"], spine["port"], SymbolErrorCounter=5000, PortRcvErrors=70)
    assert [each.railcheck("epilog", "--job", 1)["verdict"] for each in nodes] == ["ok", "ok"]

    named = f"{spine['name']} port {spine['port']} has symbol_error=5000"
    report = node.railcheck("trace", peer.lid)
    finding, = report["findings"]
    assert named in finding["message"] and finding["blame"] == "path" and report.returncode == 0
    text = node.run(*node.command("trace", hex(peer.lid))).stdout
    assert named in text and "symbol_error=5000 port_rcv_errors=70" in text and "4x EDR" in text


def test_a_link_that_loses_everything_is_named(fabric):
    node, lid = fabric.node("n10"), fabric.node("n40").lid
    link = trace(node, lid)["out"]["links"][1]
    fabric.console(f'Error "{link["to"]["name"]}"[{link["to"]["port"]}] 100')
    report = node.railcheck("trace", lid)
    assert f"no answer beyond leaf1 port {link['from']['port']}" in report["findings"][0]["message"]
    assert report["traces"][0]["first_tries_lost"] > 0


def test_an_unlinked_peer_is_no_fault_of_ours(fabric):
    node, lid = fabric.node("n10"), fabric.node("n40").lid
    node.railcheck("prolog", "--job", 1)
    fabric.console('Unlink "n40"[1]')
    assert trace(node, lid)["out"]["outcome"] in ("link down", "no route")
    wait_until(lambda: trace(node, lid)["out"]["outcome"] == "no route", "opensm's sweep")
    assert node.railcheck("epilog", "--job", 1)["verdict"] == "ok"


def test_without_a_subnet_manager_the_dead_link_itself_is_named(fabric):
    node, lid = fabric.node("n10"), fabric.node("n40").lid
    fabric.stop_opensm()
    fabric.console('Unlink "n40"[1]')
    message = node.railcheck("trace", lid)["findings"][0]["message"]
    assert "ends at leaf5 port 1: the link is not active" in message


def test_a_host_is_traced_by_the_lid_that_its_responder_gives(make_cluster):
    cluster = make_cluster(2)
    with ibsim.Fabric(leaves=3, hosts=1, spines=1, on=cluster.n1) as fabric:
        node = fabric.node("n1")
        lid = fabric.node("n2").lid
        cluster.n2.start([BUILD / "tests/ibsim/tell_lid", lid]).wait_for("listening")
        ours = trace(node, "n2")
        assert ours["peer"] == "n2" and hops(ours["out"])[-1] == (1, 1, lid, "n2")
        silent = node.run(*node.command("trace", "n2"), check=False)
        assert silent.returncode == 2 and "cannot trace n2: " in silent.stderr


def path_fault(node, lid, nodes):
    """What a hook adds when the peer check blames two paths, and the MADs that it sends in all."""
    lines = []
    command = [BUILD / "tests/ibsim/path_fault", node.name, node.dir, nodes, lid]
    mads = node.fabric.count_mads(lambda: lines.extend(node.run(*command).stdout.splitlines()))
    return lines, mads


def test_a_path_fault_gets_one_trace(fabric):
    node, lid = fabric.node("n10"), fabric.node("n44").lid
    ours = trace(node, lid)
    spine = ours["out"]["links"][1]["to"]
    fabric.set_counters(spine["name"], spine["port"], SymbolErrorCounter=5000)
    (line,), mads = path_fault(node, lid, "n[10,44]")
    assert f"path to peer: {spine['name']} port {spine['port']} has symbol_error=5000" in line
    assert mads == 5 + ours["mads"]


def test_a_large_job_cannot_flood_the_fabric(fabric):
    lid = fabric.node("n71").lid
    results = [path_fault(fabric.node(f"n{n}"), lid, "n[0-639]") for n in range(10, 30)]
    assert sum(mads > 5 for _, mads in results) == 2
    assert sum("not traced" in lines[0] for lines, _ in results) == 18


def test_a_switch_that_refuses_is_not_traced_through(fabric):
    node, lid = fabric.node("n10"), fabric.node("n44").lid
    fabric.console('Error "leaf1" 100')
    node.railcheck("health")
    assert path_fault(node, lid, "n[10,44]") == ([], 0)


@pytest.mark.parametrize("arguments, said", [
    (["0"], "a LID is from 1 to 49151"),
    (["0xc000"], "a LID is from 1 to 49151"),
    (["99999999999999999999999"], "a LID is from 1 to 49151"),
    (["5", "--port", "mlx5_9/1"], "mlx5_9/1 is not an active InfiniBand port"),
])
def test_a_bad_target_is_refused_by_name(fabric, arguments, said):
    node = fabric.node("n10")
    process = node.run(*node.command("trace", *arguments), check=False)
    assert process.returncode == 2 and said in process.stderr


def test_the_real_wire_under_the_sanitizers(fabric):
    """The shim copies 32 bytes too many out of each MAD, which is its own affair."""
    node, lid = fabric.node("n10"), fabric.node("n44").lid
    (fabric.dir / "suppressions").write_text("interceptor_via_lib:libumad2sim.so\n")
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()

    def sanitized(*arguments):
        return Report(node.run("env", f"LD_PRELOAD={runtime}:{ibsim.shim()}",
                               "ASAN_OPTIONS=suppressions=suppressions", BUILD / "san/railcheck",
                               *node.command(*arguments, "--json")[1:]))
    assert sanitized("health")["verdict"] == "ok"
    assert sanitized("trace", lid)["traces"][0]["back"]["outcome"] == "arrived"
