"""Real Slurm on nodes that are namespaces, each with its own state and made-up sysfs tree."""

import shutil

from . import BUILD, sysfs
from .machine import Node
from .sandbox import Host, Sandbox, management_address
from .slurm import BASE_CONFIG, Slurm


class NamespaceNode(Host, Node):
    """`sysfs` is its tree, with the adapter mlx5_0, and `port` is that adapter's port."""

    base_config = BASE_CONFIG

    def __init__(self, sandbox, number):
        self.hostname = f"host{number}"
        self.address = management_address(number)
        super().__init__(sandbox, f"n{number}", sandbox.add_namespaces(self.hostname, self.address))
        self.local = sandbox.dir / self.name
        self.program = sandbox.dir / "railcheck"
        self.plugin = sandbox.dir / "railcheck.so"
        self.config = self.local / "railcheck.conf"
        self.state_dir = self.local / "railcheck"
        self.sysfs = sysfs.Tree(self.local / "sys")
        self.port = self.sysfs.add_device("mlx5_0").port
        self.paths = {"config": self.config, "state_dir": self.state_dir, "sysfs": self.sysfs.path}
        self.config.write_text(f"[railcheck]\n{BASE_CONFIG}")


class Cluster:
    """`nodes` are also named n1, n2 and so on. Nothing runs until `slurm.start()`."""

    def __init__(self, node_count):
        self.sandbox = Sandbox(node_count)
        self.hub = self.sandbox.hub
        self.shared = self.sandbox.shared / "test"
        self.shared.mkdir()
        self.shared.chmod(0o1777)
        for name in ("railcheck", "railcheck.so"):  # the job's user may not reach the checkout
            shutil.copy(BUILD / name, self.sandbox.dir)
        self.nodes = [NamespaceNode(self.sandbox, number) for number in range(1, node_count + 1)]
        self.slurm = Slurm(self.sandbox, self.nodes, self.shared)
        for node in self.nodes:
            setattr(self, node.name, node)
            node.environment["SLURM_CONF"] = str(self.slurm.conf(node))

    def configure(self, text="", **settings):
        for node in self.nodes:
            node.configure(text, **settings)

    def close(self):
        self.sandbox.close()
