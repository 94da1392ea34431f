"""The counter hooks through the command line, on a nine-port tree.

NHC= in the environment names a checkout of LBNL Node Health Check to compare with.
"""

import ctypes
import os
import statistics
import subprocess
import time
from pathlib import Path

import pytest

from rig import BUILD, bench, sysfs
from rig.lone import LoneNode

CLONE_NEWNS = 0x20000
SLOW_DRIVER = {"LD_PRELOAD": str(BUILD / "tests/bench/libslow_driver.so")}


def spawn(command, environment=None):
    quiet = [(os.POSIX_SPAWN_OPEN, 1, "/dev/null", os.O_WRONLY, 0)]
    return os.posix_spawn(command[0], command, environment or {}, file_actions=quiet)


def run(command, environment=None):
    """Seconds from start to end."""
    start = time.perf_counter()
    _, status = os.waitpid(spawn(command, environment), 0)
    assert status == 0, command
    return time.perf_counter() - start


class Node(LoneNode):
    program = BUILD / "railcheck"

    def __init__(self, path, adapters=None):
        path.mkdir()
        super().__init__(path)
        self.tree = sysfs.Tree(path / "tree") if adapters else sysfs.gpu_node(path / "tree")
        for number in range(adapters or 0):
            self.tree.add_device(f"mlx5_{number}")
        self.job_time()
        for device in self.tree.devices.values():
            device.port.bump(port_xmit_data=1 << 40, port_rcv_data=1 << 40, port_xmit_wait=999)

    def hook(self, event, job=41):
        return self.command(event, "--hook", "--job", job, "--nodes", "n1", "--user", 1000)

    def job_time(self, environment=None):
        return run(self.hook("prolog"), environment) + run(self.hook("epilog"), environment)

    def prolog_time(self):
        elapsed = run(self.hook("prolog"))
        run(self.hook("epilog"))
        return elapsed

    def epilog_time(self):
        run(self.hook("prolog"))
        return run(self.hook("epilog"))


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path / "node")


def compare(node, name, baseline, at_most):
    prolog, epilog, theirs = bench.interleave(node.prolog_time, node.epilog_time, baseline,
                                              rounds=200)
    bench.record("prolog, nine ports", prolog, name, theirs, at_most)
    bench.record("epilog, nine ports", epilog, name, theirs, at_most)


def test_against_reading_each_file_once(node):
    files = []
    for name, device in node.tree.devices.items():
        top = node.tree.path / "class/infiniband" / name
        files += [top / file for file in ("board_id", "fw_ver", "hca_type")]
        files += [top / "ports/1" / file for file in ("state", "phys_state", "rate", "link_layer")]
        files += top.glob("ports/1/*counters/*")
    assert len(files) == 486
    command = [str(path) for path in (BUILD / "tests/bench/read_files", *files)]
    compare(node, "C loop over 486 files", lambda: run(command), 1)


@pytest.fixture
def tree_as_sys(node):
    """NHC reads /sys and nothing else, so the tree is mounted there, for this process alone."""
    for kind in ("mad", "verbs"):
        node.tree.write(f"class/infiniband_{kind}/abi_version", 5)
    assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "--bind", node.tree.path, "/sys"], check=True)
    yield
    subprocess.run(["umount", "/sys"], check=True)


@pytest.mark.skipif(not os.environ.get("NHC"), reason="NHC= names no copy of NHC")
def test_against_nhc(node, tree_as_sys):
    nhc = Path(os.environ["NHC"])
    conf = node.path / "nhc.conf"
    conf.write_text("".join(f"* || check_hw_ib 400 {name}:1\n"
                            for name in node.tree.devices if "bond" not in name))
    command = ["/bin/bash", str(nhc / "nhc"), "-t", "0", "-c", str(conf), "-l", "/dev/null",
               f"INCDIR={nhc}/scripts", "NHC_RM=slurm", "MARK_OFFLINE=0"]
    compare(node, "NHC check_hw_ib", lambda: run(command, {"PATH": "/usr/bin:/bin"}), 0.25)


def test_adapters_are_read_in_parallel(tmp_path):
    eight, one = Node(tmp_path / "eight", 8), Node(tmp_path / "one", 1)
    ours, theirs = bench.interleave(lambda: eight.job_time(SLOW_DRIVER) / 2,
                                    lambda: one.job_time(SLOW_DRIVER) / 2)
    bench.record("hook, 8 adapters, 1 ms a read", ours, "1 adapter", theirs, 2)
    result = one.prolog()
    bench.record("driver queries a port", len(result.port()["counters"]) + 3, unit="reads")


def test_64_hooks_at_once(node):
    latencies = []

    def at_once():
        start = time.perf_counter()
        for event in ("prolog", "epilog"):
            began = {spawn(node.hook(event, job)): time.perf_counter() for job in range(64)}
            while began:
                pid, status = os.wait()
                assert status == 0
                latencies.append(time.perf_counter() - began.pop(pid))
        return (time.perf_counter() - start) / 2

    def in_a_row():
        return sum(run(node.hook(event, job)) for event in ("prolog", "epilog")
                   for job in range(64)) / 2
    ours, theirs = bench.interleave(at_once, in_a_row, rounds=10)
    bench.record("64 hooks at once", ours, "64 in a row", theirs, 1)
    bench.record("64 hooks at once, p99 of one", statistics.quantiles(latencies, n=100)[98])


def test_after_many_jobs(tmp_path):
    """JOBS=100000 takes a quarter of an hour. 5,000 are enough to turn the history over."""
    jobs = int(os.environ.get("JOBS", 5000))
    old, new = Node(tmp_path / "old"), Node(tmp_path / "new")
    for job in range(jobs):
        run(old.hook("prolog", job))
        run(old.hook("epilog", job))
    ours, theirs = bench.interleave(old.job_time, new.job_time, rounds=200)
    bench.record(f"hook after {jobs:,} jobs", ours / 2, "on a new node", theirs / 2, 1.1)
    size = sum(path.stat().st_size for path in old.state.iterdir())
    bench.record(f"state after {jobs:,} jobs", size / 2**20, at_most=32, unit="MiB")


def test_check_at_ten_times_the_ports(node, tmp_path):
    large = Node(tmp_path / "large", 90)
    ours, theirs = bench.interleave(lambda: run(large.command("check")),
                                    lambda: run(node.command("check")))
    bench.record("check, 90 ports", ours, "nine ports", theirs, 10)
