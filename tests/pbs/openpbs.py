"""A private PBS complex from the install at PBS_EXEC, on the machines of a sandbox or the lab."""

import itertools
import json
import os
import signal
import subprocess
from pathlib import Path

from rig import ROOT, read_text, wait_until

EXEC = os.environ.get("PBS_EXEC", "")
INSTALLER = ROOT / "hooks/railcheck-pbs-hook"
USER = "daemon"  # has a home folder, which PBS insists on
# It has a PID namespace of its own, so that everything it starts ends with it.
SERVER = """
set -e
mkdir -p /run/postgresql
mount -t tmpfs -o mode=1777 none /run/postgresql
mount -t tmpfs -o mode=1777 none /var/tmp
. "$PBS_CONF_FILE"
"$PBS_EXEC/libexec/pbs_habitat"
"$PBS_EXEC/sbin/pbs_comm"
"$PBS_EXEC/sbin/pbs_sched"
"$PBS_EXEC/sbin/pbs_server"
echo server ready
exec env --ignore-signal=CHLD sleep infinity
"""
_serial = itertools.count(1)


class Job:
    def __init__(self, pbs, id):
        self.pbs = pbs
        self.id = id

    @property
    def status(self):
        """What `qstat -xf` shows."""
        lines = self.pbs.run("qstat", "-xfw", self.id).stdout.splitlines()
        return dict(line.strip().split(" = ", 1) for line in lines if " = " in line)

    def finish(self):
        """Wait for the end, and return the status."""
        wait_until(lambda: self.status["job_state"] in "FX", f"{self.id} to finish")
        return self.status

    def wait_for_script(self):
        wait_until(lambda: self.starts, f"the script of {self.id}")

    def release(self):
        """End a script that was submitted with `hold`."""
        (self.pbs.shared / f"{self.id}.release").touch()

    @property
    def starts(self):
        """For each time that the script started, its hosts."""
        lines = read_text(self.pbs.shared / f"{self.id}.starts").splitlines()
        return [[host.split(".")[0] for host in line.split()] for line in lines]

    @property
    def stdout(self):
        return (self.pbs.shared / f"{self.id}.OU").read_text()

    @property
    def stderr(self):
        return (self.pbs.shared / f"{self.id}.ER").read_text()


class Complex:
    """The server, scheduler and comm run on `hub`, and a MoM on each node.

    `shared` is a folder that all of them see. Each machine has a folder `local`.
    """

    def __init__(self, hub, nodes, shared, server_dir):
        self.hub = hub
        self.nodes = nodes
        self.shared = shared
        self.server_dir = server_dir
        self.moms = {}
        self.added_hooks = []
        self._write_conf(hub, server_dir, "server")
        self.server = hub.start(["env", f"PBS_CONF_FILE={server_dir}/pbs.conf", "unshare", "--pid",
                                 "--fork", "--kill-child", "--mount-proc", "sh", "-c", SERVER])
        self.server.wait_for("server ready")
        wait_until(lambda: self.run("qstat", "-B", check=False).returncode == 0, "the server")
        self.qmgr("set server flatuid = true", "set server job_history_enable = true",
                  "set server log_events = 4095", "set server scheduler_iteration = 2")

    def _write_conf(self, machine, folder, role, extra=""):
        machine.write(f"{folder}/pbs.conf",
                      f"PBS_EXEC={EXEC}\nPBS_HOME={folder}/home\nPBS_SERVER=ctl\n{extra}"
                      f"PBS_START_SERVER={int(role == 'server')}\nPBS_START_MOM=0\n")
        machine.run(["env", f"PBS_CONF_FILE={folder}/pbs.conf", f"{EXEC}/libexec/pbs_postinstall",
                     role, "", EXEC, f"{folder}/home", *[""] * (role == "server"), "sameconf"])

    def close(self):
        self.server.kill()
        self.server.wait()

    def home(self, node):
        return f"{node.local}/pbs/home"

    def add_mom(self, node, conf="", vnodes=""):
        """`conf` is more of pbs.conf, and `vnodes` is a vnode definition file."""
        self._write_conf(node, f"{node.local}/pbs", "execution", conf)
        node.write(f"{self.home(node)}/mom_priv/config",
                   f"$usecp *:/ /\n$logevent 4095\n$jobdir_root {self.home(node)}/spool\n")
        if vnodes:
            node.write(f"{self.home(node)}/mom_priv/config.d/vnodes", vnodes)
        self.start_mom(node)

    def start_mom(self, node):
        self.moms[node.name] = node.start(
            ["env", f"PBS_CONF_FILE={node.local}/pbs/pbs.conf", f"{EXEC}/sbin/pbs_mom", "-N"])

    def run(self, program, *arguments, **options):
        """Run a PBS command on the server's host."""
        return self.hub.run(["env", f"PBS_CONF_FILE={self.server_dir}/pbs.conf",
                             Path(EXEC, "bin", program), *arguments], **options)

    def qmgr(self, *directives):
        return "".join(self.run("qmgr", "-c", directive).stdout for directive in directives)

    def await_hook(self, name, gone=False):
        """Wait until every MoM has what the server has of a hook, or until none has it."""
        def files(machine, folder):
            return machine.run(f"cd {folder}/hooks; grep -shE '^(event|alarm|enabled|freq)=' "
                               f"{name}.HK; cat {name}.PY {name}.CF", check=False).stdout
        wanted = "" if gone else files(self.hub, self.server_dir / "home/server_priv")
        for node in self.nodes:
            wait_until(lambda: files(node, f"{self.home(node)}/mom_priv") == wanted,
                       f"the hook {name} on {node.name}")

    def install(self, *arguments, **settings):
        """Install railcheck's hook. Keywords are its own settings."""
        if settings:
            path = self.server_dir / "pbs-hook.conf"
            path.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
            arguments += ("--config", path)
        process = self.run(INSTALLER, "install", *arguments)
        self.await_hook("railcheck")
        return process

    def remove(self):
        process = self.run(INSTALLER, "remove")
        self.await_hook("railcheck", gone=True)
        return process

    def add_hook(self, events, script, order=1):
        """Add some other hook, and return its name."""
        name = f"other{next(_serial)}"
        self.added_hooks.append(name)
        path = self.server_dir / f"{name}.py"
        path.write_text(script)
        self.qmgr(f"create hook {name} event='{events}',order={order}",
                  f"import hook {name} application/x-python default {path}")
        self.await_hook(name)
        return name

    def delete_hook(self, name):
        self.added_hooks.remove(name)
        self.qmgr(f"delete hook {name}")
        self.await_hook(name, gone=True)

    def vnodes(self):
        """{name: its attributes}"""
        return json.loads(self.run("pbsnodes", "-av", "-F", "json").stdout)["nodes"]

    def offline(self):
        """{vnode: its comment}"""
        return {name: vnode.get("comment", "") for name, vnode in self.vnodes().items()
                if "offline" in vnode["state"]}

    def await_free(self):
        wait_until(lambda: all(vnode["state"] == "free" for vnode in self.vnodes().values()),
                   "every vnode to be free")

    def submit(self, select="1", script="", *options, hold=False, place="scatter:excl"):
        stem = f"{self.shared}/$PBS_JOBID"
        text = f'echo $(cat "$PBS_NODEFILE") >> "{stem}.starts"\n'
        if hold:
            text += f'until [ -e "{stem}.release" ]; do sleep 0.1; done\n'
        path = self.shared / "script"
        path.write_text(text + script + "\n")
        process = self.run("qsub", "-f", "-S", "/bin/sh", "-o", f"{self.shared}/", "-e",
                           f"{self.shared}/", "-l", f"select={select}", "-l", f"place={place}",
                           *options, path, user=USER)
        return Job(self, process.stdout.strip())

    def log(self, machine):
        folder = (self.server_dir / "home/server_logs" if machine is self.hub
                  else f"{self.home(machine)}/mom_logs")
        return machine.run(f"cat {folder}/*", check=False).stdout

    def stall_server(self, stalled):
        def children(pid, *match):
            return subprocess.check_output(["pgrep", "-P", str(pid), *match]).split()
        (first,) = children(self.server.pid)
        (server,) = children(int(first), "pbs_server")
        os.kill(int(server), signal.SIGSTOP if stalled else signal.SIGCONT)

    def print_logs(self):
        """pytest shows these if the test failed."""
        for node in self.nodes:
            lines = [line[:400] for line in self.log(node).splitlines() if ";0800;" not in line]
            print(f"--- {node.name}", *lines[-30:], sep="\n")
