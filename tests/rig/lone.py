"""A node with no scheduler: a made-up sysfs tree, a state folder and a config."""

import itertools
import json
import subprocess

from . import BUILD, sysfs


class Result(dict):
    """What --json printed."""

    def __init__(self, process):
        super().__init__(json.loads(process.stdout))
        self.status = process.returncode
        self.stderr = process.stderr

    def port(self, device="mlx5_0"):
        return next(port for port in self["ports"] if port["device"] == device)

    def messages(self):
        return [finding["message"] for finding in self["findings"] if finding["severity"] != "info"]


class LoneNode:
    """`tree` starts with the adapters mlx5_0 and mlx5_1, whose ports are `port` and `other`."""

    program = BUILD / "san/railcheck"

    def __init__(self, path):
        self.path = path
        self.tree = sysfs.Tree(path / "sys")
        self.port = self.tree.add_device("mlx5_0").port
        self.other = self.tree.add_device("mlx5_1").port
        self.state = path / "state"
        self.config = path / "railcheck.conf"
        self.environment = {}
        self._ids = itertools.count(1)
        self.configure()
        self.reboot()

    def configure(self, text=""):
        self.config.write_text(text)

    def reboot(self):
        kernel = sysfs.Folder(self.path / "proc/sys/kernel")
        kernel.write("random/boot_id", f"{next(self._ids):08}-0")

    def command(self, *arguments):
        places = ("--sysfs", self.tree.path, "--state-dir", self.state, "--config", self.config)
        return [str(word) for word in (self.program, "--node", "n1", *places, *arguments)]

    def run(self, *arguments):
        process = subprocess.run(self.command(*arguments), capture_output=True, text=True,
                                 env=self.environment, timeout=90)
        assert "Sanitizer" not in process.stderr and process.returncode in (0, 1, 2), process.stderr
        assert "runtime error" not in process.stderr, process.stderr
        return process

    def __call__(self, *arguments):
        return Result(self.run(*arguments, "--json"))

    def prolog(self, job=41):
        return self("prolog", "--job", job)

    def epilog(self, job=41):
        return self("epilog", "--job", job)

    def job(self, **rises):
        """Run a job in which the counters of `port` rise, and return the epilog's result."""
        job = next(self._ids)
        assert self.prolog(job)["verdict"] != "drain"
        self.port.bump(**rises)
        return self.epilog(job)

    def history(self):
        lines = (self.state / "history.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]
