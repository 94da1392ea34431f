"""A private Slurm: slurmctld on a sandbox's hub, and munged and slurmd on each node.

SLURM_PREFIX in the environment names an installation to use in place of the system's.
"""

import os
import re
import shlex
import signal
from pathlib import Path

from . import read_text, wait_until
from .sandbox import CONTROLLER_ADDRESS

PREFIX = Path(os.environ.get("SLURM_PREFIX") or "/usr")
BASE_CONFIG = "" if PREFIX == Path("/usr") else f"scheduler_path = {PREFIX}/bin\n"
USER = "nobody"
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL"}
SETTINGS = {
    "ClusterName": "rig",
    "SlurmctldHost": f"ctl({CONTROLLER_ADDRESS})",
    "SlurmUser": "root",
    "DebugFlags": "NO_CONF_HASH",
    "TaskPlugin": "task/none",
    "MpiDefault": "none",
    "MailProg": "/bin/true",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core",
    "SlurmdParameters": "config_overrides",
    "ReturnToService": 2,
    "SchedulerParameters": "batch_sched_delay=0,sched_interval=1,bf_interval=1,"
                           "sched_min_interval=0",
    "PrologFlags": "Alloc,DeferBatch",
    "MessageTimeout": 30,
    "KillWait": 1,
}


def _fields(text):
    """One record of `scontrol --oneliner show`."""
    return dict(re.findall(r"(?:^| )([A-Z][\w:/]*)=(.*?)(?= +[A-Z][\w:/]*=|\s*$)", text, re.S))


class Job:
    def __init__(self, slurm, number):
        self.slurm = slurm
        self.id = number

    def __getitem__(self, field):
        """A field of `scontrol show job`, such as "JobState", "Restarts" or "ExcNodeList"."""
        text = self.slurm.scontrol("-o", "show", "job", self.id)
        records = map(_fields, re.split(r"\n(?=JobId=)", text))
        return next(record for record in records if record["JobId"] == str(self.id)).get(field)

    def _file(self, suffix):
        return self.slurm.job_dir / f"{self.id}.{suffix}"

    @property
    def state(self):
        return self["JobState"]

    @property
    def starts(self):
        """The node list of each run in which the script started, as in ["n[1,3]"]."""
        return read_text(self._file("starts")).split()

    @property
    def stdout(self):
        return read_text(self._file("out"))

    @property
    def stderr(self):
        return read_text(self._file("err"))

    def wait_started(self):
        wait_until(lambda: self.starts, f"job {self.id} to start")
        return self

    def wait_requeued(self):
        wait_until(lambda: self["Restarts"] != "0" and self.state != "COMPLETING",
                   f"job {self.id} to be requeued")
        return self

    def wait(self):
        """Wait until the job and all its epilogs have ended."""
        wait_until(lambda: self.state in ENDED, f"job {self.id} to end")
        return self

    def finish(self):
        """Let a job of `Slurm.hold_nodes` end, and wait for that."""
        self._file("finish").touch()
        return self.wait()

    def cancel(self):
        self.slurm.run("scancel", self.id)
        return self


class Slurm:
    def __init__(self, sandbox, nodes, job_dir, cgroups=False):
        self.hub = sandbox.hub
        self.nodes = nodes
        self.job_dir = job_dir
        self.dir = sandbox.shared / "slurm"
        self._hub_local = sandbox.dir / "ctl"
        self._cgroups = cgroups
        self._overrides = {}
        self._first_job = 1
        self._munged = {}
        self._daemons = {}
        self._log_starts = {}
        self.dir.mkdir()
        self._hub_local.mkdir()
        (self.dir / "munge.key").touch(0o600)
        (self.dir / "munge.key").write_bytes(os.urandom(128))
        for machine in (self.hub, *nodes):
            (self.dir / machine.name).mkdir()
        self.plug()

    # Configuration

    def _local(self, machine):
        return self._hub_local if machine is self.hub else machine.local

    def conf(self, machine):
        return self.dir / machine.name / "slurm.conf"

    def _write_conf(self, machine):
        local = self._local(machine)
        settings = {
            **SETTINGS,
            # A requeued job waits for its credential to expire, and 5 s is the least allowed.
            "AuthInfo": f"socket={local}/munge,cred_expire=5",
            "ProctrackType": "proctrack/cgroup" if self._cgroups else "proctrack/linuxproc",
            "FirstJobId": self._first_job,
            "StateSaveLocation": f"{local}/state",
            "SlurmdSpoolDir": f"{local}/spool",
            "SlurmctldPidFile": f"{local}/slurmctld.pid",
            "SlurmdPidFile": f"{local}/slurmd.pid",
            "SlurmctldLogFile": self.dir / "ctl.log",
            "SlurmdLogFile": self.dir / "%n.log",
            **self._overrides,
        }
        lines = [f"{key}={value}" for key, value in settings.items() if value is not None]
        lines += [f"NodeName={node.name} NodeHostname={node.hostname} NodeAddr={node.address} "
                  "CPUs=2" for node in self.nodes]
        lines += ["PartitionName=all Nodes=ALL Default=YES State=UP"]
        self.conf(machine).write_text("\n".join(lines) + "\n")
        # Named, since the host may have none to detect. Slurm 22.05 has no "disabled".
        cgroup = "disabled" if BASE_CONFIG and not self._cgroups else "cgroup/v1"
        self.conf(machine).with_name("cgroup.conf").write_text(f"CgroupPlugin={cgroup}\n")

    def plugstack(self, text, nodes=None):
        """Replace plugstack.conf. Each prolog and epilog reads it anew."""
        for machine in nodes or (self.hub, *self.nodes):
            self.conf(machine).with_name("plugstack.conf").write_text(text + "\n")

    def plug(self, *extra, nodes=None):
        """Load railcheck.so with the usual arguments, and then `extra`, which override them."""
        for node in nodes or self.nodes:
            paths = [f"{key}={path}" for key, path in node.paths.items()]
            words = ["optional", node.plugin, f"program={node.program}", *paths, *extra]
            self.plugstack(" ".join(map(str, words)), [node])

    # Daemons

    def _start(self, machine, daemon, *options):
        local = self._local(machine)
        if machine.name not in self._munged or not self._munged[machine.name].running:
            self._munged[machine.name] = machine.start(
                f"exec munged --foreground --force --socket={local}/munge --pid-file={local}/"
                f"munged.pid --seed-file={local}/seed --key-file={self.dir}/munge.key", keep=True)
        self._write_conf(machine)
        self._daemons[machine.name] = machine.start(
            f"until [ -S {local}/munge ]; do sleep 0.02; done; SLURM_CONF={self.conf(machine)} "
            f"exec {PREFIX}/sbin/{daemon} -D {' '.join(options)}", keep=True)

    def start_controller(self, *options):
        self._start(self.hub, "slurmctld", *options)
        wait_until(lambda: "Running as primary" in self._daemons["ctl"].stderr, "slurmctld")

    def start_slurmd(self, node, *options):
        self._start(node, "slurmd", "-N", node.name, *options)

    def stop_daemon(self, machine):
        """Stop a node's slurmd, or the hub's slurmctld."""
        self._daemons[machine.name].stop()

    def start(self, **overrides):
        """Start with no jobs and these slurm.conf settings; None leaves a setting out."""
        for daemon in self._daemons.values():
            daemon.kill(signal.SIGTERM)
        for daemon in self._daemons.values():
            daemon.wait()
        self._overrides = overrides
        self._first_job += 10000 * bool(self._daemons)  # slurmd remembers the ids it has seen
        self.start_controller("-c", "-i")
        for node in self.nodes:
            self.start_slurmd(node)
        self.wait_idle()

    def reboot(self, node, diskless=False):
        """Reboot a guest, and wait until its slurmd has registered."""
        node.reboot(diskless)
        self.rejoin(node)

    def rejoin(self, node, *options):
        """Start slurmd on a guest that has booted, and wait until it has registered."""
        before = self.node(node)["SlurmdStartTime"]
        self.start_slurmd(node, *options)
        wait_until(lambda: self.node(node)["SlurmdStartTime"] not in (before, "None"),
                   f"{node.name} to register")

    def cancel_all(self):
        if all(daemon.running for daemon in self._daemons.values()):
            self.run("scancel", "--partition=all")
            self.wait_empty()

    def reset(self):
        self.plug()
        self._log_starts = {path: len(read_text(path)) for path in self.dir.glob("*.log")}
        if self._overrides or not all(d.running for d in self._daemons.values()):
            self.start()
        elif unwell := [name for name, state, _ in self._sinfo() if state != "idle"]:
            self.run("scontrol", "update", f"NodeName={','.join(unwell)}", "State=RESUME",
                     check=False)
            self.wait_idle()

    # Commands

    def command(self, program, *arguments, on=None):
        """A shell command that runs one of Slurm's clients, on the hub or `on` a node."""
        words = shlex.join(map(str, (PREFIX / "bin" / program, *arguments)))
        return (f"cd {self.job_dir} && SLURM_CONF={self.conf(on or self.hub)} "
                f"PATH={PREFIX}/bin:$PATH exec {words}")

    def run(self, program, *arguments, **options):
        return self.hub.run(self.command(program, *arguments), **options)

    def scontrol(self, *arguments):
        return self.run("scontrol", *arguments).stdout

    def submit(self, script="true", options="", user=USER):
        """sbatch a shell script, with options such as "-N2 --no-requeue"."""
        script = f'echo "$SLURM_JOB_NODELIST" >> {self.job_dir}/$SLURM_JOB_ID.starts\n{script}'
        printed = self.run("sbatch", "--parsable", "--output=%j.out", "--error=%j.err",
                           "--open-mode=append", *shlex.split(options), "--wrap", script,
                           user=user).stdout
        return Job(self, int(printed))

    def submit_heterogeneous(self, script, *components):
        """Each component is a string of options. The Job is the first component."""
        directives = "\n#SBATCH hetjob\n".join(f"#SBATCH {options}" for options in components)
        path = self.job_dir / "heterogeneous.sh"
        path.write_text(f"#!/bin/sh\n{directives}\n{script}\n")
        return Job(self, int(self.run("sbatch", "--parsable", path, user=USER).stdout))

    def hold_nodes(self, options="", script=""):
        """Start a job that runs `script` and then stays until its `finish` is called."""
        stay = f"until [ -e {self.job_dir}/$SLURM_JOB_ID.finish ]; do sleep 0.1; done"
        return self.submit(f"{script}\n{stay}", options).wait_started()

    def drain(self, node, reason):
        self.scontrol("update", f"NodeName={node.name}", "State=DRAIN", f"Reason={reason}")

    def resume(self, node):
        self.scontrol("update", f"NodeName={node.name}", "State=RESUME")

    # Looking

    def _sinfo(self):
        fields = "--Format=NodeList:|,StateComplete:|,Reason:"
        lines = self.run("sinfo", "--noheader", "--Node", fields).stdout
        return [line.split("|", 2) for line in lines.splitlines()]

    def drained(self):
        """{name: whole reason} of the nodes that are out of service."""
        return {name: reason for name, state, reason in self._sinfo()
                if re.search("drain|^down|fail", state)}

    def node(self, node):
        """The fields of `scontrol show node`."""
        return _fields(self.scontrol("-o", "show", "node", node.name).strip())

    def log(self, machine):
        """What slurmd on a node, or slurmctld on the hub, has logged during this test."""
        path = self.dir / f"{machine.name}.log"
        return read_text(path)[self._log_starts.get(path, 0):]

    def wait_idle(self):
        wait_until(lambda: all(state == "idle" for _, state, _ in self._sinfo()), "idle nodes")

    def wait_empty(self):
        wait_until(lambda: not self.run("squeue", "--noheader").stdout, "all jobs to end")
