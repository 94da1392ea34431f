"""OpenPBS on four hosts that are namespaces, each with a made-up sysfs tree.

Every MoM has a fully qualified name. n2's vnode has one too, and n3 has three vnodes.
"""

import os
import shutil

import pytest

from rig import BUILD, sysfs, wait_until
from rig.machine import Node
from rig.sandbox import CONTROLLER_ADDRESS, Host, Sandbox, management_address

from .openpbs import EXEC, Complex

N3_VNODES = """$configversion 2
n3: resources_available.ncpus = 0
n3[0]: resources_available.ncpus = 1
n3[1]: resources_available.ncpus = 1
"""


def need_pbs():
    if not EXEC:
        pytest.skip("PBS_EXEC does not name an OpenPBS install")
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")


class PbsHost(Host, Node):
    """The hook has one set of paths for all hosts, so each mounts its folder at the same place."""

    def __init__(self, sandbox, number):
        name = f"n{number}"
        super().__init__(sandbox, name, sandbox.add_namespaces(name, management_address(number)))
        self.local = sandbox.dir / name
        self.program = self.local / "railcheck"
        self.config = self.local / "railcheck.conf"
        self.state_dir = self.local / "state"
        self.paths = {"config": self.config, "state_dir": self.state_dir,
                      "sysfs": self.local / "sys"}
        self.run(f"mkdir -p {self.local} {sandbox.dir}/own"
                 f" && mount --bind {self.local} {sandbox.dir}/own")

    def reset(self):
        for folder in (self.state_dir, self.paths["sysfs"]):
            shutil.rmtree(folder, ignore_errors=True)
        self.program.unlink(missing_ok=True)
        shutil.copy(BUILD / "railcheck", self.program)
        self.port = sysfs.Tree(self.paths["sysfs"]).add_device("mlx5_0").port
        self.configure()

    def replace_program(self, script):
        self.program.unlink()
        self.write(self.program, f"#!/bin/sh\n{script}\n", 0o755)


class NamespaceComplex(Complex):
    def __init__(self):
        self.sandbox = sandbox = Sandbox(0)
        try:
            sandbox.hosts.write_text(f"127.0.0.1 localhost\n{CONTROLLER_ADDRESS} ctl\n" + "".join(
                f"{management_address(n)} n{n}.pbs.test n{n}\n" for n in range(1, 5)))
            shared = sandbox.shared / "test"
            shared.mkdir()
            shared.chmod(0o1777)
            nodes = self.n1, self.n2, self.n3, self.n4 = [PbsHost(sandbox, n) for n in range(1, 5)]
            super().__init__(sandbox.hub, nodes, shared, sandbox.dir / "server")
            for node in nodes:
                self.add_mom(node, vnodes=N3_VNODES * (node is self.n3))
                self.qmgr(f"create node {node.name}{'.pbs.test' * (node is self.n2)}")
            self.await_free()
        except BaseException:
            sandbox.close()
            raise
        own = sandbox.dir / "own"
        self.settings = {"program": own / "railcheck", "config": own / "railcheck.conf",
                         "state_dir": own / "state", "sysfs": own / "sys"}

    def close(self):
        self.sandbox.close()

    def configure(self, **settings):
        for node in self.nodes:
            node.configure(**settings)

    def reset(self):
        """Healthy, idle hosts with our hook, which has run `health` once and will not again."""
        self.stall_server(False)
        if jobs := self.run("qselect").stdout.split():
            self.run("qdel", *jobs, check=False)
        wait_until(lambda: not self.run("qselect").stdout, "the jobs to end")
        for name in list(self.added_hooks):
            self.delete_hook(name)
        self.remove()
        self._await_hooks_end()
        for node in self.nodes:
            node.reset()
            node.run(f"cd {self.home(node)}/mom_priv; rm -f prologue epilogue railcheck.vnodes")
        self.run("pbsnodes", "-r", "-C", "", *(node.name for node in self.nodes))
        self.await_free()
        self.set_health_interval(3600)

    def _await_hooks_end(self):
        wait_until(lambda: not self.hub.run("pgrep pbs_python", check=False).stdout, "hooks to end")

    def set_health_interval(self, seconds):
        """Install the hook anew, as a MoM keeps its old timer, and wait for the first `health`."""
        self.remove()
        self._await_hooks_end()
        for node in self.nodes:
            node.run(f"truncate -s 0 {self.home(node)}/mom_logs/*")
        create = f"create hook railcheck event=exechost_periodic,freq={seconds},alarm=300"
        wait_until(lambda: self.run("qmgr", "-c", create, check=False).returncode == 0, "a hook")
        self.install(**self.settings)
        for node in self.nodes:
            wait_until(lambda: "periodic hook accepted" in self.log(node), f"{node.name}'s health")
