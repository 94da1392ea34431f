"""What the tests of the peer check share."""

import re
import shlex

import pytest

from . import BUILD, wait_until
from .sandbox import Sandbox

CALLER = BUILD / "tests/lab/caller"
FAULTS = BUILD / "tests/lab/libpeer_faults.so"


@pytest.fixture
def unhurried(lab, monkeypatch):
    """A longer timeout, so that no verdict depends on how fast the host emulates."""
    for node in lab.nodes:
        monkeypatch.setattr(node, "base_config", f"{node.base_config}timeout = 15s\n")
    lab.configure()


def prolog(node, nodes="n[1-4]", job=1):
    return node.railcheck("prolog", "--job", job, "--nodes", nodes)


def about_peers(report):
    """The peer check's findings. An emulated rail may retransmit whenever the host is busy."""
    return [finding for finding in report["findings"]
            if finding["rule"] in ("peer_check", "unchecked") and finding["severity"] != "info"
            and "loses packets" not in finding["message"]]


def results(report):
    """{(peer, device): result} for the peers in the job."""
    return {(probe["peer"], probe["device"]): probe["result"]
            for probe in report["peers"] if not probe["witness"]}


def assert_all_pass(report, count):
    assert about_peers(report) == [], about_peers(report)
    assert list(results(report).values()) == ["passed"] * count, report["peers"]


def with_faults(node, *arguments):
    """A shell command that runs railcheck under libpeer_faults."""
    return f"LD_PRELOAD={FAULTS} {shlex.join(map(str, node.railcheck_command(*arguments)))}"


def call(lab, *arguments, **options):
    """Run tests/lab/caller on the hub. A node stands for its address."""
    words = [getattr(argument, "address", argument) for argument in arguments]
    return lab.hub.run([CALLER, *words], **options)


def processes(node):
    """The pids of the responder, and then of its session if it has one."""
    return sorted(map(int, node.run("pgrep -x railcheck -r R,S,D", check=False).stdout.split()))


def await_idle(node):
    """Wait until the responder has no session, and return its pid."""
    return wait_until(lambda: len(found := processes(node)) == 1 and found[0], "an idle responder")


def status(node, pid):
    """The fields of /proc/PID/status."""
    return dict(re.findall(r"(\w+):[ \t]*(.*)", node.read(f"/proc/{pid}/status")))


def kibibytes(field):
    return int(field.split()[0])


class Crowd:
    """A sandbox in which tests/lab/crowd plays the responders of nodes n1 to nCOUNT."""

    def __init__(self, count, rails, bad=(), silent=()):
        def address(number):
            return f"{'10.9' if number in silent else '127.1'}.{number // 250}.{number % 250 + 1}"
        self.sandbox = Sandbox(0)
        self.sandbox.hosts.write_text("".join(f"{address(n)} n{n}\n" for n in range(1, count + 1)))
        self.sandbox.hub.start([BUILD / "tests/lab/crowd", rails, *map(address, bad)]
                               ).wait_for("listening")

    def probe(self, *arguments, program=BUILD / "railcheck"):
        command = [program, "probe", *arguments, "--config=/dev/null", "--scheduler=none",
                   f"--state-dir={self.sandbox.dir}/state"]
        return self.sandbox.hub.run(command, check=False, timeout=600)

    def close(self):
        self.sandbox.close()


def start_sixteen_peers(lab):
    """Have n2 to n4 pose as 16 machines, and return their addresses."""
    def start(node):
        for number in range(100 + node.number - 2, 116, 3):
            own = f"/tmp/as{number}"
            node.write(f"{own}/conf", f"[railcheck]\ntimeout = 90s\nlisten = 10.77.0.{number}\n")
            lab.on_mend(lambda n=number: node.run(f"ip address del 10.77.0.{n}/32 dev eth2"))
            node.run(f"ip address add 10.77.0.{number}/32 dev eth2; mkdir -p /run/railcheck; "
                     f"echo {number} > {own}/boot; unshare -m sh -ec '"
                     f"mount --bind {own}/boot /proc/sys/kernel/random/boot_id; "
                     f"mount --bind {own} /run/railcheck; "
                     f"railcheck serve --detach --config {own}/conf'")
    lab.each(start, lab.nodes[1:])
    lab.n1.write(lab.n1.config, "[railcheck]\ntimeout = 90s\n")
    return [f"10.77.0.{number}" for number in range(100, 116)]


def large_job(lab, size, addresses):
    """Return the node list of a job in which n1's peers resolve to the addresses."""
    nodes = f"n1,job{size}-[2-{size}]"
    lab.n1.run("sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf")
    names = sorted({peer for peer, _ in results(prolog(lab.n1, nodes))})
    assert len(names) == len(addresses)
    lines = "".join(f"{address} {name}\n" for address, name in zip(addresses, names))
    lab.n1.run(f"printf %s '{lines}' >> /etc/hosts")
    return nodes
