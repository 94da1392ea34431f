"""Which ports are watched, and the rules for their state and rate."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rig import sysfs, wait_until

ETHERNET = dict(link_layer="Ethernet", rate="100 Gb/sec (4X EDR)")


def test_a_node_without_rdma_says_so_and_passes(node):
    shutil.rmtree(node.tree.path / "class")
    process = node.run("check")
    assert process.returncode == 0 and "no RDMA devices on this node" in process.stdout
    assert node.prolog()["verdict"] == "ok"


def test_a_port_that_was_never_cabled_is_left_alone(node):
    node.other.set_state("DOWN")
    result = node.job()
    assert result["verdict"] == "ok" and not result.port("mlx5_1")["watched"]


@pytest.mark.parametrize("file, text, verdict, message", [
    ("state", "1: DOWN", "drain", "port is down"),
    ("state", "2: INIT", "warn", "port is INIT, not ACTIVE"),
    ("state", "", "warn", "port unchecked: its state cannot be read"),
    ("rate", "100 Gb/sec (1X NDR)", "drain", "rate 100 Gb/s, below its best of 400"),
    ("rate", "0 GB/sec", "warn", "rate unchecked: it cannot be read"),
])
def test_a_watched_port(node, file, text, verdict, message):
    node.job()
    node.port.write(file, text)
    result = node.prolog()
    assert (result["verdict"], result.messages()) == (verdict, [f"mlx5_0/1 {message}"])
    assert result["job_action"] == ("stop" if verdict == "drain" else "run")


def test_an_adapter_that_is_gone_drains(node):
    node.job()
    node.tree["mlx5_0"].remove()
    result = node.prolog()
    assert result["reason"] == "railcheck: mlx5_0/1 port is gone, job 41"
    assert [port["state"] for port in result["ports"]] == ["GONE", "ACTIVE"]


def test_a_slower_ethernet_port_only_warns(node):
    port = node.tree.add_device("mlx5_2", **ETHERNET).port
    node.job()
    port.set_rate("2.5 Gb/sec (1X SDR)")
    assert node.prolog()["verdict"] == "warn"


def test_a_port_that_is_back_for_the_second_look_stays(node):
    node.job()
    state = node.port.path / "state"
    state.unlink()
    os.mkfifo(state)
    with subprocess.Popen(node.command("prolog", "--job", 1), stdout=subprocess.PIPE) as hook:
        with open(state, "w") as first_look:
            node.port.set_state("ACTIVE")
            first_look.write("1: DOWN\n")
        assert b"n1: ok" in hook.stdout.read()


def test_sysfs_that_is_unreadable_during_a_firmware_reset_is_unchecked(node):
    node.job()
    shutil.rmtree(node.tree["mlx5_0"].path / "ports")
    result = node.prolog()
    assert result["verdict"] == "warn" and all("unchecked" in text for text in result.messages())


def test_devices_that_swap_names_keep_their_own_history(node):
    node.port.set(link_downed=100, symbol_error=30000)
    node.other.set_rate("100 Gb/sec (4X EDR)")
    node.prolog()
    for old, new in ("mlx5_0", "spare"), ("mlx5_1", "mlx5_0"), ("spare", "mlx5_1"):
        node.tree[old].rename(new)
    assert node.epilog()["verdict"] == "ok"
    assert node.job(link_downed=3)["reason"].startswith("railcheck: mlx5_1/1 link down 3x")


def test_a_replaced_card_starts_its_counters_afresh(node):
    node.job()
    node.tree["mlx5_0"].write("node_guid", "1111:2222:3333:4444")
    node.port.set(link_downed=50)
    assert node.job()["verdict"] == "ok"


def test_a_card_that_moves_to_another_pci_address_is_not_gone(node):
    node.tree.add_device("mlx5_2", pci="0000:80:00.0", guid=0x1234)
    node.job()
    node.tree["mlx5_2"].remove()
    node.tree.add_device("ibp130s0", pci="0000:82:00.0", guid=0x1234)
    result = node.job()
    assert result["verdict"] == "ok" and len(result["ports"]) == 3


def test_virtual_functions_and_smi_devices_are_not_watched(node):
    function = node.tree.add_device("mlx5_2")
    (function.pci.path / "physfn").symlink_to(node.tree["mlx5_0"].pci.path)
    node.tree.add_device("smi1", pci=node.tree["mlx5_0"].pci.path.name, ports=4)
    node.job()
    function.remove()
    result = node.job()
    assert result["verdict"] == "ok"
    assert [port["device"] for port in result["ports"] if port["watched"]] == ["mlx5_0", "mlx5_1"]


def route(node, *interfaces):
    lines = ["Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT",
             "eth5 0000000A 00000000 0001 0 0 0 00FFFFFF 0 0 0",
             *(f"{name} 00000000 0100000A 0003 0 0 100 00000000 0 0 0" for name in interfaces)]
    sysfs.Folder(node.path / "proc/net").write("route", "\n".join(lines).replace(" ", "\t"))


@pytest.mark.parametrize("routed", ["eth0", "vlan7"])
def test_the_management_nic_may_blip(node, routed):
    nic = node.tree.add_device("mlx5_2", **ETHERNET).port
    nic.write("gid_attrs/ndevs/0", "eth0")
    node.tree.write("class/net/vlan7/lower_eth0", "")
    route(node, routed)
    node.job()
    nic.set_state("DOWN")
    nic.bump(link_downed=20)
    route(node)
    result = node.job()
    assert result["verdict"] == "ok" and not result.port("mlx5_2")["watched"]


@pytest.mark.parametrize("management", ["eth0", "eno1"])
def test_a_fallback_default_route_does_not_unwatch_a_rail(node, management):
    nic, rail = (node.tree.add_device(f"mlx5_{i}", **ETHERNET).port for i in (2, 3))
    nic.write("gid_attrs/ndevs/0", "eth0")
    rail.write("gid_attrs/ndevs/0", "rail0")
    for default in management, "rail0", management:
        route(node, default)
        nic.set_state("ACTIVE" if default == "eth0" else "DOWN")
        result = node.job()
        assert result["verdict"] == "ok"
    assert result.port("mlx5_3")["watched"]


def test_forget_leaves_the_evidence_of_other_ports(node):
    node.job()
    node.port.bump(local_link_integrity_errors=1)
    node.run("forget", "mlx5_1")
    assert node("health")["verdict"] == "drain"


def test_the_only_rdma_port_is_watched_though_it_carries_the_default_route(node):
    node.tree["mlx5_0"].remove()
    node.other.set_state("DOWN")
    node.tree.add_device("mlx5_2", **ETHERNET).port.write("gid_attrs/ndevs/0", "eth0")
    route(node, "eth0")
    assert node.job().port("mlx5_2")["watched"]


@pytest.mark.parametrize("settings, verdict, message", [
    ("min_ports = 1", "ok", None),
    ("min_ports = 2", "drain", "1 RDMA port, below min_ports 2"),
    ("ports = mlx5_0, mlx5_1:1", "drain", "mlx5_1/1 port is down"),
    ("ports = mlx5_*\nignore_ports = 0000:12:00.0", "ok", None),
    ("ports = mlx5_0 mxl5_1", "warn", "'ports' names mxl5_1, which this node has never had"),
    ("min_rate = 800", "drain", "mlx5_0/1 rate 400 Gb/s, below min_rate 800"),
])
def test_settings_override_what_is_learnt(node, settings, verdict, message):
    node.other.set_state("DOWN")
    node.configure(settings)
    result = node("check")
    assert (result["verdict"], result.messages()) == (verdict, [message] if message else [])


def test_forget_accepts_the_present_state_of_that_port_alone(node):
    node.job()
    node.port.set_rate("100 Gb/sec (4X EDR)")
    node.tree["mlx5_1"].remove()
    assert node.run("forget", "mlx5_0/1").returncode == 0
    assert node("check").messages() == ["mlx5_1/1 port is gone"]
    assert node.run("forget", "mlx5_1").returncode == 0
    assert node("check")["verdict"] == "ok"
    process = node.run("forget", "mlx9")
    assert process.returncode == 2 and "this node has mlx5_0/1" in process.stderr


def block(port):
    """Reading this counter now waits for a writer, as a read waits for hung firmware."""
    path = port.path / "counters/symbol_error"
    path.unlink()
    os.mkfifo(path)
    return path


def test_a_read_that_never_returns_drains_after_hang_timeout(node):
    node.job()
    block(node.port)
    node.configure("hang_timeout = 4s")
    result = node.prolog()
    assert result["verdict"] == "drain" and result["elapsed_ms"] >= 4000
    assert "mlx5_0 hangs, reboot needed: blocked in a read of symbol_error" in result["reason"]
    assert result.port("mlx5_1")["state"] == "ACTIVE"


def test_no_worker_starts_behind_a_blocked_one_and_a_late_return_drains_nobody(node):
    node.job()
    path = block(node.port)
    node.configure("hang_timeout = 80s")

    def start(job):
        return subprocess.Popen(node.command("prolog", "--job", job, "--hook"),
                                stderr=subprocess.PIPE, text=True)
    hooks = [start(1)]
    wait_until((node.state / "blocked-look").exists, "the marker")
    hooks.append(start(2))
    for hook in hooks:
        while not (line := hook.stderr.readline()).startswith("wait: ") or int(line[6:]) < 10:
            assert line
    children = [Path(f"/proc/{hook.pid}/task/{hook.pid}/children").read_text() for hook in hooks]
    assert [len(pids.split()) for pids in children] == [1, 0]

    path.write_text("0\n")
    for hook in hooks:
        assert "ports unchecked: a driver call has not returned" in hook.communicate()[1]
        assert hook.returncode == 0
    assert not (node.state / "blocked-look").exists()
