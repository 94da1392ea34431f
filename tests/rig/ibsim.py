"""A simulated InfiniBand fabric: ibsim, with a real opensm.

    with Fabric(leaves=9, hosts=8, spines=4) as fabric:
        fabric.set_counters("leaf0", 2, SymbolErrorCounter=7)
        fabric.node("n1").railcheck("health")

Host nN is on port N % hosts + 1 of leaf N // hosts. The leaves' next ports lead to the spines, and
port L + 1 of each spine to leaf L. opensm runs on n0. ibsim has no sysfs counters, so each node has
a made-up tree whose adapter bears the simulated one's GUID.
"""

import functools
import itertools
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import BUILD, PATIENCE, read_text, wait_until
from .machine import PATH, Report
from .sysfs import Tree

CLIENT_SLOTS = 10
_serial = itertools.count()


@functools.cache
def shim():
    """The library that points libibumad at the simulator, or None."""
    found = [*Path("/usr").glob("lib*/*/umad2sim/libumad2sim.so"),
             *Path("/usr").glob("lib*/umad2sim/libumad2sim.so")]
    return str(found[0]) if found else None


def installed():
    tools = ("ibsim", "opensm", "ibtracert")
    return shim() and all(shutil.which(tool, path=PATH) for tool in tools)


def host_guid(number):
    return 0x0200_0000_0010_0000 + 16 * number


def fat_tree(leaves, hosts, spines):
    def cable(port, node, far_port):
        return f'[{port}] "{node}"[{far_port}] # "x" lid 0 4xEDR\n'

    records = []
    for n in range(leaves * hosts):
        records.append(f'caguid={host_guid(n):#x}\nHca 1 "n{n}"\n[1] "leaf{n // hosts}"'
                       f'[{n % hosts + 1}] # lid 0 lmc 0 "x" lid 0 4xEDR\n')
    for leaf in range(leaves):
        down = [cable(p + 1, f"n{leaf * hosts + p}", 1) for p in range(hosts)]
        up = [cable(hosts + s + 1, f"spine{s}", leaf + 1) for s in range(spines)]
        # One port is left free, to move a cable to.
        records.append(f'Switch {hosts + spines + 1} "leaf{leaf}"\n' + "".join(down + up))
    for s in range(spines):
        down = [cable(leaf + 1, f"leaf{leaf}", hosts + s + 1) for leaf in range(leaves)]
        records.append(f'Switch {leaves} "spine{s}"\n' + "".join(down))
    return "\n".join(records)


class Node:
    """`port` is the made-up sysfs port."""

    def __init__(self, fabric, name):
        self.fabric = fabric
        self.name = name
        self.dir = fabric.dir / "nodes" / name
        self.tree = Tree(self.dir / "sys")
        self.device = self.tree.add_device("mlx5_0", guid=host_guid(int(name[1:])),
                                           rate="100 Gb/sec (4X EDR)")
        self.port = self.device.port
        self.configure()

    def configure(self, text=""):
        (self.dir / "conf").write_text(f"[railcheck]\n{text}\n")

    def command(self, *arguments):
        return [BUILD / "railcheck", *arguments, "--node", self.name, "--sysfs", self.tree.path,
                "--state-dir", self.dir / "state", "--config", self.dir / "conf"]

    def run(self, *arguments, check=True):
        return self.fabric.run(self.name, *arguments, check=check)

    def railcheck(self, *arguments):
        return Report(self.run(*self.command(*arguments, "--json"), check=False))

    def port_info(self):
        text = self.run("smpquery", "-D", "portinfo", "0", "1").stdout
        return dict(re.findall(r"^(\w+):\.+(.*)$", text, re.M))

    @property
    def lid(self):
        return int(self.port_info()["Lid"])

    def await_active(self):
        wait_until(lambda: self.port_info()["LinkState"] == "Active", f"{self.name}'s link")

    def copy_link(self):
        """Make the tree show the simulated link's state and width, as a kernel would."""
        info = self.port_info()
        lanes = int(info["LinkWidthActive"].rstrip("X"))
        self.port.set_rate(f"{25 * lanes} Gb/sec ({lanes}X EDR)")
        self.port.set_state(info["LinkState"].replace("Initialize", "Init").upper())


class Fabric:
    def __init__(self, leaves, hosts, spines, on=None):
        """With `on`, a host of a cluster, the simulator and its clients run in its namespaces."""
        self.size = leaves * hosts
        self.dir = Path(tempfile.mkdtemp(prefix="ibsim", dir="/dev/shm"))
        self._enter = []
        if on:
            self._enter = ["nsenter", f"--target={on.pid}", "--net", "--mount", f"--wd={self.dir}"]
        self.socket = f"railcheck{os.getpid()}x{next(_serial)}"
        self._nodes = {}
        self._processes = []
        try:
            self._start(fat_tree(leaves, hosts, spines), leaves + spines)
        except BaseException:
            self.close()
            raise

    def _spawn(self, arguments, **options):
        self._processes.append(subprocess.Popen(
            [*self._enter, "setpriv", "--pdeathsig=KILL", *map(str, arguments)], cwd=self.dir,
            **options))
        return self._processes[-1]

    def _start(self, topology, switches):
        (self.dir / "net").write_text(topology)
        with open(self.dir / "sim.log", "w") as log:
            self.simulator = self._spawn(
                ["ibsim", "-s", "-N", self.size + switches + 1, "-S", switches + 1,
                 "-P", 4 * self.size + 1000, "net"],
                env={"PATH": PATH, "IBSIM_SOCKNAME": self.socket}, stdin=subprocess.PIPE,
                stdout=log, stderr=log, bufsize=0)
        sockets = Path(f"/proc/{self.simulator.pid}/net/unix")
        wait_until(lambda: f"@{self.socket}:out9" in read_text(sockets), "ibsim")
        # With no timed sweeps, a quiet fabric carries no MADs but the test's.
        self.opensm = self._spawn(
            ["opensm", "-F", "/dev/null", "-d2", "-s", "0", "-f", self.dir / "osm.log"],
            env={**self.environment("n0"), "OSM_TMP_DIR": self.dir, "OSM_CACHE_DIR": self.dir},
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        wait_until(lambda: "SUBNET UP" in read_text(self.dir / "osm.log"), "opensm")

    def stop_opensm(self):
        self.opensm.kill()
        self.opensm.wait()

    def environment(self, host):
        return {"PATH": PATH, "IBSIM_SOCKNAME": self.socket, "SIM_HOST": host, "LD_PRELOAD": shim()}

    def node(self, name):
        if name not in self._nodes:
            self._nodes[name] = Node(self, name)
        return self._nodes[name]

    def console(self, *commands):
        """Run commands on the simulator's console, and return all that it printed meanwhile."""
        mark = f"# mark {next(_serial)}."  # it echoes comments
        with open(self.dir / "sim.log", errors="replace") as log:
            log.seek(0, os.SEEK_END)
            self.simulator.stdin.write("".join(f"{line}\n" for line in (*commands, mark)).encode())
            printed = []
            wait_until(lambda: printed.append(log.read()) or mark in "".join(printed), "ibsim")
        return "".join(printed)

    def free_slots(self):
        """A worker may end before the shim has given its slot back. opensm has slot 0."""
        self.console(*(f"X {slot}" for slot in range(1, CLIENT_SLOTS)))

    def run(self, host, *arguments, check=True):
        process = subprocess.run([*self._enter, *map(str, arguments)], env=self.environment(host),
                                 cwd=self.dir, capture_output=True, text=True, timeout=PATIENCE)
        if BUILD in Path(arguments[0]).parents:
            self.free_slots()
        assert not check or process.returncode == 0, process
        return process

    def set_counters(self, node, port, **values):
        """By perfquery's names."""
        printed = self.console(*(f'PerformanceSet "{node}"[{port}] PortCounters.{name}={value}'
                                 for name, value in values.items()))
        assert printed.count("has been set") == len(values), printed

    def count_mads(self, action):
        """How many MADs the simulator itself saw while action() ran."""
        self.console("Verbose 1")
        start = (self.dir / "sim.log").stat().st_size
        action()
        self.console("Verbose 0")
        return (self.dir / "sim.log").read_bytes()[start:].count(b"sim_read_pkt: replying")

    def close(self):
        for process in reversed(self._processes):
            process.kill()
            process.wait()
            if process.stdin:
                process.stdin.close()
        shutil.rmtree(self.dir)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
