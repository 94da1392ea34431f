"""Namespaces that end with the test process, however it ends.

A sandbox is a PID, mount and network namespace whose first process reads a pipe from us. When
the pipe closes, the kernel kills all the rest. Its files are on a tmpfs that only we and our
children see, so nothing is left of those either.
"""

import contextlib
import ctypes
import functools
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .machine import PATH, Machine, Process

CLONE_NEWNS = 0x00020000
CLONE_NEWPID = 0x20000000
CONTROLLER_ADDRESS = "10.77.0.254"
_libc = ctypes.CDLL(None, use_errno=True)


def _call(function, *arguments):
    if getattr(_libc, function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


@functools.cache
def _make_run_private():
    _call("unshare", CLONE_NEWNS)
    subprocess.run("mount --make-rprivate / && mount -t tmpfs -o mode=755 rig /run",
                   shell=True, check=True)


def _join_pid_namespace(path):
    with open(path) as namespace:
        _call("setns", namespace.fileno(), CLONE_NEWPID)


def management_address(number):
    return f"10.77.0.{number}"


def hosts_file(count):
    """Node N is nN to the scheduler and hostN to itself; both names resolve."""
    nodes = [f"{management_address(n)} host{n} n{n}\n" for n in range(1, count + 1)]
    return f"127.0.0.1 localhost\n{CONTROLLER_ADDRESS} ctl\n" + "".join(nodes)


class HostProcess(Process):
    def __init__(self, host, command, pass_fds=()):
        super().__init__(host, command)
        enter = ["nsenter", f"--target={host.pid}", "--mount", "--net", "--uts"]
        with open(self.stem + ".out", "w") as out, open(self.stem + ".err", "w") as err:
            self._child = host.sandbox.popen(
                [*enter, "sh", "-c", command], env={"PATH": PATH, **host.environment},
                stdin=subprocess.DEVNULL, stdout=out, stderr=err, pass_fds=pass_fds)
        self.pid = self._child.pid  # as the test sees it, not the sandbox

    def _wait(self, timeout):
        if self._child.poll() is None:
            ended = os.pidfd_open(self.pid)
            select.select([ended], [], [], timeout)
            os.close(ended)
        if (status := self._child.poll()) is not None:
            self.returncode = status if status >= 0 else 128 - status

    def kill(self, number=signal.SIGKILL):
        if self.running:
            os.killpg(self.pid, number)


class Host(Machine):
    """The network, mount and UTS namespaces of the process `pid`."""

    def __init__(self, sandbox, name, pid):
        self.sandbox = sandbox
        self.name = name
        self.pid = pid
        self.io_dir = sandbox.io_dir
        self.environment = {}

    def _spawn(self, command, keep):
        return HostProcess(self, command)

    def ip(self, *commands):
        self.run("ip -batch - <<END\n" + "\n".join(commands) + "\nEND")


class Sandbox:
    """`hub` is the host named ctl, which has the bridge `mgmt`. `shared` is for every node."""

    def __init__(self, node_count):
        _make_run_private()
        self.dir = Path(tempfile.mkdtemp(prefix="rig", dir="/run"))
        self.dir.chmod(0o755)
        self.shared = self.dir / "shared"
        self.io_dir = self.shared / "io"
        self.io_dir.mkdir(parents=True)
        self.hosts = self.dir / "hosts"
        self.hosts.write_text(hosts_file(node_count))
        self._children = []
        self._holder = subprocess.Popen(
            ["unshare", "--pid", "--fork", "--mount-proc", "--net", "--uts",
             "env", "--ignore-signal=CHLD", "cat"],  # ignoring SIGCHLD reaps the orphans
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True)
        self._holder.stdin.write(b"\n")
        assert self._holder.stdout.readline(), "cannot make namespaces"
        self.hub = Host(self, "ctl", self._holder.pid)
        self.hub.run(f"hostname ctl && mount --bind {self.hosts} /etc/hosts")
        self.hub.ip("link set lo up", "link add mgmt up address 02:00:00:00:ff:fe type bridge",
                    f"address add {CONTROLLER_ADDRESS}/24 dev mgmt")

    def popen(self, arguments, **options):
        """subprocess.Popen, with the child in the sandbox's PID namespace."""
        _join_pid_namespace(f"/proc/{self._holder.pid}/ns/pid_for_children")
        try:
            child = subprocess.Popen(arguments, start_new_session=True, **options)
        finally:
            _join_pid_namespace("/proc/self/ns/pid")
        self._children = [c for c in self._children if c.returncode is None] + [child]
        return child

    def add_namespaces(self, hostname, address):
        """Make a host on the management network, and return the pid that holds it."""
        holder = self.hub.start(
            f"exec unshare --net --uts --mount sh -c "
            f"'hostname {hostname}; echo ready; exec sleep infinity'").wait_for("ready")
        inner_pid = Path(f"/proc/{holder.pid}/status").read_text().split("NSpid:")[1].split()[1]
        self.hub.ip(f"link add {hostname} up master mgmt type veth peer eth0 netns {inner_pid}")
        Host(self, hostname, holder.pid).ip(
            "link set lo up", "link set eth0 up", f"address add {address}/24 dev eth0")
        return holder.pid

    def close(self):
        self._holder.stdin.close()
        for child in self._children:
            child.wait()
        self._holder.wait()
        self._holder.stdout.close()
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.dir)
