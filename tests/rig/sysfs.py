"""Made-up /sys trees, laid out as the kernel does, for `railcheck --sysfs`.

    tree = Tree(tmp_path / "sys")
    port = tree.add_device("mlx5_0").port
    port.bump(symbol_error=3)
    port.set_state("DOWN")
"""

import os
import shutil
from pathlib import Path

COUNTERS = """VL15_dropped excessive_buffer_overrun_errors link_downed link_error_recovery
    local_link_integrity_errors multicast_rcv_packets multicast_xmit_packets
    port_rcv_constraint_errors port_rcv_data port_rcv_errors port_rcv_packets
    port_rcv_remote_physical_errors port_rcv_switch_relay_errors port_xmit_constraint_errors
    port_xmit_data port_xmit_discards port_xmit_packets port_xmit_wait symbol_error
    unicast_rcv_packets unicast_xmit_packets""".split()
MLX5_COUNTERS = """duplicate_request implied_nak_seq_err lifespan local_ack_timeout_err
    out_of_buffer out_of_sequence packet_seq_err req_cqe_error req_cqe_flush_error
    req_remote_access_errors req_remote_invalid_request resp_cqe_error resp_cqe_flush_error
    resp_local_length_error resp_remote_access_errors rnr_nak_retry_err roce_adp_retrans
    roce_adp_retrans_to roce_slow_restart roce_slow_restart_cnps roce_slow_restart_trans
    rx_atomic_requests rx_dct_connect rx_icrc_encapsulated rx_read_requests
    rx_write_requests""".split()
STATES = {"DOWN": ("1: DOWN", "2: Polling"), "INIT": ("2: INIT", "5: LinkUp"),
          "ARMED": ("3: ARMED", "5: LinkUp"), "ACTIVE": ("4: ACTIVE", "5: LinkUp")}
NDR = "400 Gb/sec (4X NDR)"


def _link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def _groups(number, count):
    return ":".join(f"{number >> 16 * i & 0xffff:04x}" for i in reversed(range(count)))


class Folder:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)

    def write(self, name, value):
        """Set an attribute. As in sysfs, a reader never sees half of it."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(".new")
        scratch.write_text(f"{value}\n")
        scratch.rename(path)


class Port(Folder):
    def __init__(self, path, guid, state="ACTIVE", rate=NDR, link_layer="InfiniBand",
                 counters=COUNTERS, hw_counters=MLX5_COUNTERS):
        super().__init__(path)
        infiniband = link_layer == "InfiniBand"
        self.set_state(state)
        self.set_rate(rate)
        self.write("link_layer", link_layer)
        self.write("lid", hex(guid >> 8 & 0xfff if infiniband else 0))
        self.write("sm_lid", hex(infiniband))
        self.write("gids/0", _groups(0xfe80 << 112 | guid, 8))
        self.write("pkeys/0", "0xffff")
        for folder, names in (("counters", counters), ("hw_counters", hw_counters)):
            for name in names:
                self.write(f"{folder}/{name}", 10 if name == "lifespan" else 0)

    def set_state(self, state):
        self.write("state", STATES[state][0])
        self.write("phys_state", STATES[state][1])

    def set_rate(self, rate):
        self.write("rate", rate)

    @staticmethod
    def _counter(name):
        return f"{'counters' if name in COUNTERS else 'hw_counters'}/{name}"

    def set(self, **counters):
        """Set counters, of either folder, to numbers or to any text."""
        for name, value in counters.items():
            self.write(self._counter(name), value)

    def bump(self, **counters):
        for name, rise in counters.items():
            self.set(**{name: int((self.path / self._counter(name)).read_text()) + rise})


class Device(Folder):
    """`ports` maps numbers to ports, `port` is the first, and `pci` is the PCI function."""

    def __init__(self, tree, name, pci, guid, ports, port_options):
        self.tree = tree
        self.name = name
        self.pci = Folder(tree.path / "devices/pci0000:00" / pci)
        super().__init__(self.pci.path / "infiniband" / name)
        for kind in ("current", "max"):
            self.pci.write(f"{kind}_link_width", 16)
            self.pci.write(f"{kind}_link_speed", "32.0 GT/s PCIe")
        self.pci.write("vendor", "0x15b3")
        for attribute, value in dict(node_type="1: CA", node_guid=_groups(guid, 4),
                                     sys_image_guid=_groups(guid, 4), hca_type="MT4129",
                                     fw_ver="28.0.1000", board_id="RIG0001").items():
            self.write(attribute, value)
        self.ports = {number: Port(self.path / f"ports/{number}", guid + number, **port_options)
                      for number in range(1, ports + 1)}
        self.port = self.ports[1]
        (self.path / "device").symlink_to(f"../../../{pci}")
        _link(self._class_link, self.path)

    @property
    def _class_link(self):
        return self.tree.path / "class/infiniband" / self.name

    def rename(self, name):
        self._class_link.unlink()
        self.tree.devices[name] = self.tree.devices.pop(self.name)
        self.name = name
        self.path = self.path.rename(self.path.with_name(name))
        for number, port in self.ports.items():
            port.path = self.path / f"ports/{number}"
        _link(self._class_link, self.path)

    def remove(self):
        self._class_link.unlink()
        shutil.rmtree(self.pci.path)
        del self.tree.devices[self.name]


class Tree(Folder):
    """`path` is what --sysfs takes, and tree["mlx5_0"] is a device."""

    def __init__(self, path):
        super().__init__(path)
        (self.path / "class/infiniband").mkdir(parents=True, exist_ok=True)
        self.devices = {}
        self._added = 0

    def __getitem__(self, name):
        return self.devices[name]

    def add_device(self, name, pci=None, guid=None, ports=1, **port_options):
        """Add an adapter. For `port_options`, see Port."""
        self._added += 1
        pci = pci or f"0000:{0x10 + self._added:02x}:00.0"
        guid = guid or 0x0200_0000_0000_0000 + (self._added << 8)
        self.devices[name] = Device(self, name, pci, guid, ports, port_options)
        return self.devices[name]


def gpu_node(path):
    """An eight-GPU server: eight NDR InfiniBand adapters and a bonded Ethernet one."""
    tree = Tree(path)
    for number in (0, 1, 4, 5, 6, 7, 8, 9):
        tree.add_device(f"mlx5_{number}")
    tree.add_device("mlx5_bond_0", rate="200 Gb/sec (2X NDR)", link_layer="Ethernet")
    return tree
