"""What a test can do with any node, be it a namespace or a guest."""

import itertools
import json
import shlex
import signal
from pathlib import Path

from . import PATIENCE, read_text, wait_until

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_serial = itertools.count(1)


class Process:
    """A command that was started. Its output can be read while it runs.

    A subclass provides `pid`, `_wait(timeout)`, which sets `returncode`, and `kill(signal)`.
    """

    def __init__(self, machine, command):
        self.machine = machine
        self.command = command
        self.returncode = None  # 128 + N after signal N
        self.stem = str(machine.io_dir / str(next(_serial)))

    @property
    def stdout(self):
        return read_text(Path(self.stem + ".out"))

    @property
    def stderr(self):
        return read_text(Path(self.stem + ".err"))

    @property
    def running(self):
        self._wait(0)
        return self.returncode is None

    def wait(self, timeout=PATIENCE):
        self._wait(timeout)
        if self.returncode is None:
            raise TimeoutError(f"still running after {timeout} s: {self}")
        return self

    def wait_for(self, text):
        """Wait until the command has printed `text`."""
        def printed():
            running = self.running
            found = text in self.stdout or text in self.stderr
            assert found or running, f"ended without printing {text!r}: {self}"
            return found
        wait_until(printed, f"{text!r} from {self.command}")
        return self

    def check(self):
        assert self.returncode == 0, str(self)
        return self

    def stop(self):
        self.kill(signal.SIGTERM)
        return self.wait()

    def __repr__(self):
        return (f"{self.machine.name}$ {self.command}\n"
                f"{self.stdout}{self.stderr}[status {self.returncode}]")


class Report(dict):
    """What `railcheck --json` printed, with its `returncode` and `stderr`."""

    def __init__(self, process):
        assert process.stdout, str(process)
        super().__init__(json.loads(process.stdout))
        self.returncode = process.returncode
        self.stderr = process.stderr


class Machine:
    """A subclass provides `name`, `io_dir` and `_spawn(command, keep)`."""

    def start(self, command, user=None, keep=False):
        """Start a shell command, or an argument list, in the background.

        With `keep` it lives through the lab's reset between tests.
        """
        if not isinstance(command, str):
            command = "exec " + shlex.join(map(str, command))
        if user:
            command = (f"exec setpriv --reuid {user} --regid $(id -g {user}) --clear-groups "
                       f"sh -c {shlex.quote(command)}")
        return self._spawn(command, keep)

    def run(self, command, user=None, check=True, timeout=PATIENCE):
        """Run a command to its end. Unless `check` is false, it must succeed."""
        process = self.start(command, user).wait(timeout)
        return process.check() if check else process

    def read(self, path):
        return self.run(["cat", path]).stdout

    def write(self, path, text, mode=0o644):
        folder, path = shlex.quote(str(Path(path).parent)), shlex.quote(str(path))
        self.run(f"mkdir -p {folder} && printf %s {shlex.quote(text)} > {path}"
                 f" && chmod {mode:o} {path}")


class Node(Machine):
    """A compute node. A subclass also provides:

    hostname, address   on the management network
    local               a folder of its own, for spool files and sockets
    program, plugin     where railcheck and railcheck.so are
    config              railcheck's configuration file
    paths               {option: path} for each of railcheck's paths that is not the default
    """

    base_config = ""

    def configure(self, text="", **settings):
        """Replace railcheck's configuration. Keywords go to [railcheck], and `text` follows."""
        lines = "".join(f"{key} = {value}\n" for key, value in settings.items())
        self.write(self.config, f"[railcheck]\n{self.base_config}{lines}{text}\n")

    def railcheck_command(self, *arguments):
        paths = [f"--{key.replace('_', '-')}={path}" for key, path in self.paths.items()]
        return [self.program, *arguments, "--node", self.name, *paths]

    def railcheck(self, *arguments, **options):
        """Run railcheck with --json, and return its Report."""
        command = self.railcheck_command(*arguments, "--json")
        return Report(self.run(command, check=False, **options))


def run_all(machines, command):
    """Run a command, or command(machine), on all the machines at once."""
    started = [m.start(command(m) if callable(command) else command) for m in machines]
    return [process.wait().check() for process in started]
