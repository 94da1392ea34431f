"""Four soft-RoCE guests on two rails and a management network, and the faults between them."""

import fcntl
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from . import BUILD, kernel
from .guest import RAILS, Guest
from .machine import run_all
from .sandbox import Sandbox
from .slurm import BASE_CONFIG, Slurm

NODE_COUNT = 4
RDMA = "udp dport 4791"


def _take_lock():
    """Two labs at once would starve each other into timeouts."""
    kernel.CACHE.mkdir(parents=True, exist_ok=True)
    lock = os.open(kernel.CACHE, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        print("waiting for another lab to end", file=sys.stderr)
        fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


class Lab:
    """`nodes`, also named n1 to n4, are the guests. `hub` has the bridges and the controller.

    `shared` is a folder at the same path for the test, the hub and every guest. Anyone may
    write there, and each test finds it empty.
    """

    root = "/"  # the folder that the guests have as theirs

    def __init__(self):
        self._lock = _take_lock()
        boot_files = kernel.prepare()
        self.sandbox = Sandbox(NODE_COUNT)
        self.hub = self.sandbox.hub
        self.shared = self.sandbox.shared / "test"
        self.stage = self.sandbox.shared / "stage"
        self.nodes = [Guest(self, number) for number in range(1, NODE_COUNT + 1)]
        self.n1, self.n2, self.n3, self.n4 = self.nodes
        self.slurm = None
        self._mends = []
        try:
            self._build_switches()
            self._fill_stage()
            self._empty_shared()
            for node in self.nodes:
                node.base_config = BASE_CONFIG
                node.power_on(*boot_files)
            self.each(Guest.await_boot)
        except BaseException:
            self.close()
            raise

    def close(self):
        self.sandbox.close()
        os.close(self._lock)

    def _build_switches(self):
        commands = [f"link add rail{rail} up type bridge mcast_snooping 0" for rail in RAILS]
        for node in self.nodes:
            for network in (*RAILS, "mgmt"):
                where = "master mgmt" if network == "mgmt" else f"master rail{network} mtu 9000"
                commands += [f"tuntap add {node.tap(network)} mode tap vnet_hdr",
                             f"link set {node.tap(network)} {where} up"]
        self.hub.ip(*commands)
        self.hub.run("nft 'add table bridge rig; "
                     "add chain bridge rig faults { type filter hook forward priority 0; }'")

    def _fill_stage(self):
        """What each reset copies into the guests' memory, where it is quick to load."""
        files = {Guest.program: BUILD / "railcheck", Guest.plugin: BUILD / "railcheck.so",
                 "/usr/local/sbin/rig-reset": kernel.HERE / "reset.sh",
                 "/etc/hosts": self.sandbox.hosts}
        files.update({f"/usr/local/bin/{path.name}": path
                      for path in BUILD.glob("tests/lab/*") if not path.suffix})
        # A guest has a /tmp of its own, which would hide a checkout in the host's.
        files.update({str(path): path for pattern in ("lab/*.so", "faults/*.so", "faults/inject")
                      for path in BUILD.glob(f"tests/{pattern}")})
        for target in (*files, Guest.config):
            (self.stage / target[1:]).parent.mkdir(parents=True, exist_ok=True)
        for target, source in files.items():
            if source.is_file():
                shutil.copy(source, self.stage / target[1:])
        (self.stage / Guest.config[1:]).write_text(f"[railcheck]\n{BASE_CONFIG}")

    def _empty_shared(self):
        shutil.rmtree(self.shared, ignore_errors=True)
        self.shared.mkdir()
        self.shared.chmod(0o1777)

    def reset(self):
        """Undo all that a test did."""
        self.mend()
        if self.slurm:
            self.slurm.cancel_all()
        self.each(Guest.reset)
        self._empty_shared()

    def use_slurm(self):
        """Start Slurm, or bring it back to an idle cluster with the default settings."""
        if self.slurm:
            self.slurm.reset()
            self.serve()
        else:
            self.slurm = Slurm(self.sandbox, self.nodes, self.shared, cgroups=True)
            self.slurm.start()
        return self.slurm

    # All the guests at once

    def each(self, function, nodes=None):
        """Call function(node) for all the nodes in parallel, and return the results."""
        pool = ThreadPoolExecutor(NODE_COUNT)
        try:
            return list(pool.map(function, nodes or self.nodes))
        finally:
            pool.shutdown(wait=False)

    def run(self, command):
        return run_all(self.nodes, command)

    def configure(self, text="", **settings):
        """See Node.configure. A responder that is running keeps its settings until `serve`."""
        self.each(lambda node: node.configure(text, **settings))

    def serve(self, *nodes):
        """Start the responders of these nodes, or of all, in place of any that run."""
        def restart(node):
            node.run(node.railcheck_command("serve", "--hook", "--stop"))
            node.run(node.railcheck_command("serve", "--hook", "--detach"))
        self.each(restart, nodes)

    # Faults in the switches. Guest has those inside a node.

    def on_mend(self, undo):
        self._mends.append(undo)

    def mend(self):
        """Undo every fault made so far, in the switches and in the guests."""
        while self._mends:
            self._mends.pop()()

    def drop(self, match):
        """Drop the frames that an nftables expression matches."""
        self.hub.run(["nft", f"add rule bridge rig faults {match} drop"])
        self.on_mend(lambda: self.hub.run("nft flush chain bridge rig faults"))

    def drop_arp(self, node, rail):
        self.drop(f'oifname "{node.tap(rail)}" ether type arp')
        self.run(f"ip neighbour flush dev eth{rail}")

    def drop_rdma(self, node, rail):
        """RDMA toward the node is lost, while ping works."""
        self.drop(f'oifname "{node.tap(rail)}" {RDMA}')

    def drop_rdma_between(self, one, other, rail):
        for source, target in ((one, other), (other, one)):
            self.drop(f'iifname "{source.tap(rail)}" oifname "{target.tap(rail)}" {RDMA}')

    def drop_management(self, node):
        """The other guests can't reach the node on the management network; the hub still can."""
        self.drop(f'oifname "{node.tap("mgmt")}"')

    def switch_mtu(self, node, rail, mtu=1500):
        """Larger frames toward the node are lost."""
        self.hub.ip(f"link set {node.tap(rail)} mtu {mtu}")
        self.on_mend(lambda: self.hub.ip(f"link set {node.tap(rail)} mtu 9000"))
