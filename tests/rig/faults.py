"""Hooks that are killed, or refused memory or a system call, and what must hold afterwards."""

import errno
import itertools
import queue
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from . import BUILD, PATIENCE, read_text
from .lone import LoneNode
from .sysfs import Folder

INJECT = BUILD / "tests/faults/inject"
STARVE = f"LD_PRELOAD={BUILD}/tests/faults/libstarve.so"
EVENTS = ("prolog", "epilog", "health")
NODES = 4  # trials at once, as each drain is followed by a second of sleep

# Slurm, as far as one node's drain goes. The file holds the reason.
COMMANDS = {
    "sinfo": r"""printf 'n[2-9]\tidle\tUnknown\tnone\nn1\tidle'
        if read -r reason <{0}; then printf '+drain\t2020-01-01T00:00:00\t%s\n' "$reason"
        else printf '\tUnknown\tnone\n'; fi""",
    "scontrol": 'case $3 in State=DRAIN) echo "${{4#Reason=}}" >{0};; State=RESUME) : >{0};; esac',
    "squeue": r"printf '41\t41\tN/A\tRUNNING\t1\t1\tp\t(null)\t\t\t(null)\n'",
}


@dataclass(frozen=True)
class Call:
    """A system call that fails with an errno, or at which a SIGKILL comes. See inject.c."""

    task: int = 0
    number: int = 0
    effect: object = errno.ENOMEM

    def prefix(self):
        return [INJECT, self.task, self.number, self.effect, "env", STARVE]


@dataclass(frozen=True)
class Allocation:
    """An allocation that fails, and with `lasting` all that follow."""

    number: int = 0
    lasting: bool = False

    def prefix(self):
        return ["env", STARVE, f"STARVE_FROM={self.number}",
                f"STARVE_TO={10**9 if self.lasting else self.number}"]


class Tally:
    """What the two tools printed."""

    def __init__(self, stderr):
        self.calls = [int(count) for count in re.findall(r"inject: calls (\d+)", stderr)]
        self.spoilt = "inject: spoilt" in stderr
        self.crashed = "inject: crash" in stderr
        report = re.search(r"starve: (\d+) (-?\d+) (-?\d+)", stderr)
        self.allocations, self.blocks, self.descriptors = (
            map(int, report.groups()) if report else (None, None, None))

    def each_call(self, effect):
        return [Call(task, number, effect) for task, count in enumerate(self.calls)
                for number in range(1, count + 1)]

    def each_allocation(self, lasting=False):
        return [Allocation(number, lasting) for number in range(1, self.allocations + 1)]


class Victim(LoneNode):
    """Job 41 is running, and mlx5_0 has flapped twice, with the errors that a flap brings. The node
    would be drained if a flap were counted twice, or if those errors were not excused.

    If `broken`, mlx5_1 has also had an error that must drain it, once.
    """

    program = BUILD / "railcheck"

    def __init__(self, path):
        super().__init__(path)
        self.reason = path / "reason"
        for name, script in COMMANDS.items():
            Folder(path / "bin").write(name, "#!/bin/sh\n" + script.format(self.reason))
            (path / "bin" / name).chmod(0o755)
        # It shares a PCI function, so that its identity depends on what else can be listed.
        ethernet = self.tree.add_device("siw0", pci=self.tree["mlx5_1"].pci.path.name,
                                        link_layer="Ethernet", counters=(), hw_counters=()).port
        ethernet.write("gid_attrs/ndevs/0", "eth0")
        self.tree.write("class/net/eth0/speed", 350_000)  # sysfs has rounded it up
        routes = Folder(path / "proc/net")
        routes.write("route", "eth9 00000000 0100000A 0003 0 0 0 00000000")
        routes.write("ipv6_route", "0 00 0 00 1 00000400 1 0 3 eth0")  # counts only with no IPv4
        self.configure(f"timeout = {PATIENCE:.0f}s\nmin_ports = 3\nscheduler_path = {path}/bin\n"
                       f"metrics_file = {path}/node.prom\n")
        self.job(port_xmit_data=1000)
        self.prolog()
        shutil.copytree(self.state, path / "saved")

    def begin(self, broken):
        shutil.rmtree(self.state)
        shutil.copytree(self.path / "saved", self.state)
        self.reason.write_text("")
        self.port.set(link_downed=2, local_link_integrity_errors=4)
        self.other.set(local_link_integrity_errors=int(broken))

    def suffer(self, event, fault):
        """Workers have no standard error, so the sanitizer reports to files."""
        job = {"prolog": ("--job", 42), "epilog": ("--job", 41), "health": ()}[event]
        command = self.command(event, *job, "--scheduler", "slurm", "--hook", "--json")
        if isinstance(fault, Allocation):
            command[:1] = [f"ASAN_OPTIONS=verify_asan_link_order=0:log_path={self.path}/report",
                           f"UBSAN_OPTIONS=log_path={self.path}/report", LoneNode.program]
        process = subprocess.run([*map(str, fault.prefix() + command)], capture_output=True,
                                 text=True, env={}, timeout=PATIENCE / 3)
        for report in self.path.glob("report.*"):
            text = read_text(report)
            report.unlink()
            # Its other reports are of its own trouble with a starved or killed worker.
            assert "ERROR: " not in text and "runtime error" not in text, text
        return process

    def trial(self, event, broken, fault):
        self.begin(broken)
        process = self.suffer(event, fault)
        tally = Tally(process.stderr)
        killed = isinstance(fault, Call) and str(fault.effect).startswith("kill")
        assert not tally.crashed, process.stderr
        assert process.returncode in (0, 2, *[1] * broken, *[137] * killed), process.stderr
        assert broken or not read_text(self.reason), "a false drain"
        if not killed:
            assert tally.descriptors == 0, process.stderr
            assert isinstance(fault, Allocation) or tally.blocks == 0, process.stderr
            assert not list(self.state.glob("*.new")), "a draft is left"
        self.check_recovery(broken)
        return tally

    def check_recovery(self, broken):
        self("health", "--scheduler", "slurm")
        reason = read_text(self.reason)
        assert "mlx5_1/1 bursts of physical errors: 1 " in reason if broken else not reason, reason
        self.reason.write_text("")
        start = self("prolog", "--job", 43, "--scheduler", "slurm")
        assert (start.status, start.messages(), read_text(self.reason)) == (0, [], ""), start
        self.port.bump(link_downed=1)
        found = self.epilog(43).messages()
        flaps = 1 if broken else 3  # a drain spends the earlier ones
        assert found == [f"mlx5_0/1 link down {flaps}x in 24h (limit 3), by link_downed"], found


class Victims:
    def __init__(self, path):
        self.idle = queue.Queue()
        for number in range(NODES):
            self.idle.put(Victim(path / str(number)))

    def trial(self, *arguments):
        node = self.idle.get()
        try:
            return node.trial(*arguments)
        finally:
            self.idle.put(node)

    def run(self, trials):
        """Each trial is (event, broken, fault)."""
        def attempt(trial):
            try:
                self.trial(*trial)
            except (AssertionError, subprocess.TimeoutExpired) as failure:
                return f"{trial}: {failure}"
        with ThreadPoolExecutor(NODES) as pool:
            failures = [failure for failure in pool.map(attempt, trials) if failure]
        print(len(trials), "trials")
        assert trials and not failures, f"{len(failures)} failed:\n" + "\n".join(failures[:20])

    def calls(self, event, broken, effect):
        tally = self.trial(event, broken, Call())
        assert len(tally.calls) >= 4, "the hook, its worker and two threads"
        return [(event, broken, call) for call in tally.each_call(effect)]

    def allocations(self, event, broken, lasting=False):
        tally = self.trial(event, broken, Allocation())
        return [(event, broken, fault) for fault in tally.each_allocation(lasting)]

    def kills(self, count):
        """Two in three come during the hook's own calls, as only those change anything."""
        moments = [moment for event, broken in itertools.product(EVENTS, (False, True))
                   for moment in self.calls(event, broken, "kill-hook")]
        own = [moment for moment in moments if moment[2].task == 0]
        others = [(event, broken, Call(call.task, call.number, effect))
                  for event, broken, call in moments if call.task
                  for effect in ("kill-hook", "kill-caller")]
        chosen = sample(own, count * 2 // 3)
        return chosen + sample(others, count - len(chosen))


def sample(trials, count):
    return random.Random(1).sample(trials, min(count, len(trials)))


def assert_probes_pass(node, job=99):
    """In the lab. A slow host causes retransmissions, so the verdict may be a warning."""
    result = node.railcheck("prolog", "--job", job, "--nodes", "n[1-3]")
    assert result.returncode == 0, result["findings"]
    probes = [probe["result"] for probe in result["peers"] if not probe["witness"]]
    assert probes == ["passed"] * 4, result["findings"]
