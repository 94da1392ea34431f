"""The PCIe, PHY and kernel-log rules: for each, what drains and what must not."""

import os
import subprocess

import pytest

from rig import BUILD
from rig.machine import Report
from rig.sysfs import Folder, Tree

PCI = "0000:11:00.0"
MISS_COUNT = "poll_health:852:(pid 0): device's health compromised - reached miss count"
BE_LIVE = 'mount --bind "$1/sys" /sys && mount --bind "$1/kmsg" /dev/kmsg && shift && exec "$@"'


class Node:
    """One adapter behind a bridge. A `live` node has its tree mounted on /sys, in a namespace."""

    def __init__(self, path, live=False, **port_options):
        self.path = path
        self.live = live
        self.tree = Tree(path / "sys")
        self.device = self.tree.add_device("mlx5_0", pci=f"0000:00:01.0/{PCI}", **port_options)
        (self.device.path / "device").unlink()
        (self.device.path / "device").symlink_to(f"../../../{PCI}")
        self.bridge = Folder(self.device.pci.path.parent)
        self.link(self.bridge, 16)
        self.records = 0
        (path / "kmsg").touch()
        (path / "ethtool").mkdir()
        self.configure()

    def configure(self, text=""):
        (self.path / "conf").write_text(f"[railcheck]\nspawn = no\nswitch_counters = no\n{text}\n")

    @staticmethod
    def link(end, width, speed="32.0 GT/s PCIe"):
        end.write("current_link_width", width)
        end.write("current_link_speed", speed)

    def interface(self, name, pci=PCI, lower=(), bond=False, **statistics):
        folder = Folder(self.tree.path / "class/net" / name)
        for member in lower:
            (folder.path / f"lower_{member}").symlink_to(f"../{member}")
            if bond:
                (folder.path.parent / member / "master").symlink_to(f"../{name}")
                folder.write("bonding/mode", "802.3ad 4")
        if not lower:
            folder.write("speed", 100000)
            function = Folder(self.bridge.path / pci)
            (folder.path / "device").symlink_to(os.path.relpath(function.path, folder.path))
            self.statistics(name, **statistics)
        return folder

    def statistics(self, name, **values):
        values = {"rx_drops": 9, "rx_pcs_symbol_err_phy": 0, "link_down_events_phy": 0,
                  "rx_crc_errors_phy": 0, "rx_corrected_bits_phy": 0, **values}
        (self.path / "ethtool" / name).write_text("".join(f"{k} {v}\n" for k, v in values.items()))

    def log(self, text, priority=3, pci=PCI):
        tags = f" SUBSYSTEM=pci\n DEVICE=+pci:{pci}\n" if pci else ""
        with open(self.path / "kmsg", "a") as log:
            log.write(f"{priority},{self.records},0,-;mlx5_core {PCI}: {text}\n{tags}")
        self.records += 1

    def railcheck(self, *arguments):
        command = [BUILD / "railcheck", *arguments, "--json", "--scheduler=none",
                   "--config", self.path / "conf", "--state-dir", self.path / "state"]
        if self.live:
            command = ["unshare", "--mount", "--net", "sh", "-c", BE_LIVE, "sh", self.path, "env",
                       f"LD_PRELOAD={BUILD}/tests/cli/libethtool.so",
                       f"ETHTOOL_DIR={self.path}/ethtool", *command]
        else:
            command += ["--sysfs", self.tree.path]
        return Report(subprocess.run(command, capture_output=True, text=True, timeout=60))

    def job(self, during):
        """The epilog's report."""
        assert self.railcheck("prolog", "--job=1")["verdict"] != "drain"
        during()
        return self.railcheck("epilog", "--job=1")


def alarms(report):
    """The worst severity and all the messages about the port. A made-up adapter has no verbs."""
    found = [f for f in report["findings"] if f["severity"] != "info" and f["port"]]
    assert (report["verdict"] == "drain") == any(f["severity"] == "drain" for f in found), report
    return (min((f["severity"] for f in found), default="ok"),
            "\n".join(f["message"] for f in found))


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@pytest.fixture
def live(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")
    node = Node(tmp_path, live=True, link_layer="Ethernet")
    node.device.port.write("gid_attrs/ndevs/0", "eth0")
    return node


# PCIe

@pytest.mark.parametrize("end", ["adapter", "bridge"])
def test_a_narrower_pcie_link_drains(node, end):
    report = node.job(lambda: node.link(node.bridge if end == "bridge" else node.device.pci, 8))
    assert report["verdict"] == "drain"
    assert "PCIe width x8, below its best of x16" in report["reason"]


def test_a_slot_that_was_always_narrow_is_fine(node):
    node.link(node.bridge, 8, "16.0 GT/s PCIe")
    assert node.job(lambda: None)["verdict"] == "ok"


def test_a_slower_pcie_link_warns(node):
    severity, text = alarms(node.job(lambda: node.link(node.device.pci, 16, "8 GT/s")))
    assert severity == "warn" and "PCIe speed 8 GT/s" in text


@pytest.mark.parametrize("width", [0, 63, 255, "", "x8"])
def test_an_unknown_pcie_width_drains_nobody(node, width):
    assert node.job(lambda: node.link(node.device.pci, width, "Unknown"))["verdict"] != "drain"


def test_an_unread_bridge_sets_no_new_best(node):
    node.link(node.bridge, 63)
    assert node.job(lambda: node.link(node.bridge, 8))["verdict"] == "ok"


def aer(end, kind, count):
    name = {"fatal": "FATAL", "nonfatal": "NONFATAL", "correctable": "COR"}[kind]
    end.write(f"aer_dev_{kind}", f"Undefined 0\nDLP {count}\nTOTAL_ERR_{name} {count}")


@pytest.mark.parametrize("end", ["adapter", "bridge"])
def test_a_fatal_pcie_error_drains(node, end):
    folder = node.bridge if end == "bridge" else node.device.pci
    aer(folder, "fatal", 0)
    severity, text = alarms(node.job(lambda: aer(folder, "fatal", 1)))
    assert severity == "drain" and "fatal PCIe errors: 1" in text
    assert ("@bridge" in text) == (end == "bridge")


def test_old_and_lesser_pcie_errors_drain_nobody(node):
    def count(errors):
        for kind in ("correctable", "nonfatal"):
            aer(node.device.pci, kind, errors)
    aer(node.device.pci, "fatal", 2)
    count(0)
    assert node.job(lambda: count(5000))["verdict"] == "ok"


def test_omni_path_replays_are_no_integrity_errors(node):
    (node.device.pci.path / "driver").symlink_to("../../bus/pci/drivers/hfi1")
    report = node.job(lambda: node.device.port.bump(local_link_integrity_errors=15))
    assert report["verdict"] == "ok"


# PHY

@pytest.mark.parametrize("statistics, expected", [
    (dict(rx_pcs_symbol_err_phy=5000), "drain"),
    (dict(link_down_events_phy=3), "drain"),
    (dict(link_down_events_phy=1, rx_pcs_symbol_err_phy=5000), "warn"),
    (dict(rx_crc_errors_phy=5000), "warn"),
    (dict(rx_corrected_bits_phy=10**12, rx_drops=5000), "ok"),
], ids=["symbols", "flaps", "training", "checksums", "corrected"])
def test_phy_counters(live, statistics, expected):
    live.interface("eth0")
    assert alarms(live.job(lambda: live.statistics("eth0", **statistics)))[0] == expected


def test_statistics_that_shift_between_two_calls_are_unchecked(live):
    def add_channel():
        path = live.path / "ethtool/eth0"
        path.write_text("- 5000\n" + path.read_text())
    live.interface("eth0")
    severity, text = alarms(live.job(add_channel))
    assert severity == "warn" and "unchecked" in text


def test_a_flap_that_both_the_phy_and_the_port_count_is_one(live):
    def flap_twice():
        live.statistics("eth0", link_down_events_phy=2)
        live.device.port.bump(link_downed=2)
    live.interface("eth0")
    severity, text = alarms(live.job(flap_twice))
    assert severity == "warn" and text.count("link down") == 1


@pytest.mark.parametrize("netdev", ["eth0", "bond0", "bond0.7"])
def test_a_bonds_bad_member_is_named(live, netdev):
    live.interface("eth0")
    live.interface("eth1", pci="0000:11:00.1")
    live.interface("bond0", lower=["eth0", "eth1"], bond=True)
    live.interface("bond0.7", lower=["bond0"])
    live.device.port.write("gid_attrs/ndevs/0", netdev)
    severity, text = alarms(live.job(lambda: live.statistics("eth1", rx_pcs_symbol_err_phy=5000)))
    assert severity == "drain" and "rx_pcs_symbol_err_phy@eth1" in text


def test_a_bonds_member_that_is_down_warns(live):
    live.interface("eth0")
    member = live.interface("eth1", pci="0000:11:00.1")
    live.interface("bond0", lower=["eth0", "eth1"], bond=True)
    severity, text = alarms(live.job(lambda: member.write("speed", -1)))
    assert severity == "warn" and "rate 100 Gb/s, below its best of 200" in text


def test_a_member_that_joins_with_old_errors_drains_nobody(live):
    live.interface("eth0")
    live.interface("eth1", pci="0000:11:00.1", rx_pcs_symbol_err_phy=5000, link_down_events_phy=40)
    bond = live.interface("bond0", lower=["eth0"], bond=True)
    assert alarms(live.job(lambda: (bond.path / "lower_eth1").symlink_to("../eth1")))[0] == "ok"


def test_a_member_on_another_card_is_not_this_ports(live):
    live.interface("eth0")
    live.interface("eth1", pci="0000:12:00.0")
    live.interface("bond0", lower=["eth0", "eth1"], bond=True)
    assert alarms(live.job(lambda: live.statistics("eth1", rx_pcs_symbol_err_phy=5000)))[0] == "ok"


# The kernel log

def test_a_fatal_message_drains_once(live):
    report = live.job(lambda: live.log(MISS_COUNT))
    assert report["verdict"] == "drain"
    assert "mlx5_0/1" in report["reason"] and "health compromised" in report["reason"]
    assert live.railcheck("health")["verdict"] != "drain"


@pytest.mark.parametrize("record", [
    dict(text=MISS_COUNT, priority=11),
    dict(text=MISS_COUNT, pci=None),
    dict(text=MISS_COUNT, pci="0000:12:00.0"),
    dict(text="Port module event: module 0, Cable unplugged"),
], ids=["from user space", "of no device", "of another device", "harmless"])
def test_other_messages_drain_nobody(live, record):
    assert alarms(live.job(lambda: live.log(**record)))[0] == "ok"


def test_a_message_from_before_the_first_look_drains_nobody(live):
    live.log(MISS_COUNT)
    assert alarms(live.job(lambda: None))[0] == "ok"


def test_a_message_of_an_ignored_adapter_drains_nobody(live):
    live.configure("ignore_ports = mlx5_0")
    assert alarms(live.job(lambda: live.log(MISS_COUNT)))[0] == "ok"


def test_the_last_words_of_an_adapter_that_is_gone_ask_for_a_reboot(live):
    live.tree.add_device("mlx5_1")

    def die():
        live.log("health recovery failed")
        (live.tree.path / "class/infiniband/mlx5_0").unlink()
    assert "fatal" in [finding["cause"] for finding in live.job(die)["findings"]]
