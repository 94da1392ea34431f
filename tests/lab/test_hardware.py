"""The kernel log and ethtool of a real kernel. The guests' adapters are not on PCI, so the rules
themselves are tested in tests/cli/test_hardware.py."""

import re
import shlex

FATAL = "mlx5_core 0000:00:01.0: device's health compromised - reached miss count"


def trusted(node, cursor):
    """The records from `cursor` on that railcheck takes for a driver's, and the next cursor."""
    *records, cursor = node.run(["kernel_messages", cursor]).stdout.splitlines()
    return records, cursor


def test_a_drivers_message_is_seen_and_a_forged_one_is_not(lab):
    node = lab.n1
    _, cursor = trusted(node, 0)
    assert node.run("echo text > /dev/kmsg", user="nobody", check=False).returncode != 0
    # Even root, claiming the kernel's facility and adding the tags by hand.
    forgery = f"<3>{FATAL}\n SUBSYSTEM=pci\n DEVICE=+pci:0000:00:01.0\n"
    node.run(f"printf %s {shlex.quote(forgery)} | dd of=/dev/kmsg bs=4k iflag=fullblock")
    assert FATAL in node.run("dmesg").stdout
    records, later = trusted(node, cursor)
    assert records == [] and int(later) > int(cursor)

    # The chipset's IDE function has no driver here, and the kernel announces it when it is found.
    node.run("echo 1 > /sys/bus/pci/devices/0000:00:01.1/remove; echo 1 > /sys/bus/pci/rescan")
    records, _ = trusted(node, later)
    assert any(record.startswith("0000:00:01.1 pci 0000:00:01.1: ") for record in records)


def test_statistics_of_a_real_bonds_members_equal_ethtools(lab):
    node = lab.n1
    node.run("ip link add b0 type bond mode active-backup && for m in m0 m1; do"
             " ip link add $m type veth peer name far$m && ip link set far$m up"
             " && ip link set $m master b0; done && ip link set b0 up"
             " && rdma link add rxe9 type rxe netdev b0")
    lab.on_mend(lambda: node.run("rdma link delete rxe9"))
    node.configure("[rule veth]\ncounters = peer_ifindex\naction = warn")
    port, = (p for p in node.railcheck("check")["ports"] if p["device"] == "rxe9")
    for member in ("m0", "m1"):
        theirs = re.search(r"peer_ifindex: (\d+)", node.run(["ethtool", "-S", member]).stdout)
        assert port["counters"][f"peer_ifindex@{member}"] == int(theirs[1]) > 0
