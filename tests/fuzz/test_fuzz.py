"""Runs each libFuzzer target from the seeds below: briefly, or for FUZZ_SECONDS."""

import json
import os
import re
import struct
import subprocess

import pytest

from rig import BUILD, ROOT

SECONDS = os.environ.get("FUZZ_SECONDS")
RUNS = 10_000


def parts(choice, *texts):
    """A first byte that picks the parser, and texts with form feeds between."""
    return (choice + "\f".join(text if isinstance(text, str) else json.dumps(text)
                               for text in texts)).encode()


def text(value):
    return struct.pack(">H", len(value)) + value.encode()


def frame(kind, body=b""):
    return b"RCK\1" + bytes([kind]) + len(body).to_bytes(3, "big") + body


def rail(name, link_layer, subnet):
    address = bytes(10) + bytes([255, 255, 10, subnet, 0, 1, 120, 1, 0])
    return (text(name) + b"\1" + text(f"{name}/1") + bytes([3, link_layer, 0, 16, 0]) + text("")
            + b"\xfe\x80" + bytes(14) + b"\0\5\0\1\0" + b"\1\xff\xff\0\0" + b"\1" + address)


ROUTE_END = text("mlx5_0") + bytes(39)
WIRE = [
    frame(0, text("busy")), frame(1, text("MUNGE:x") + bytes(16)), frame(2),
    frame(3, text("n2") + bytes(9) + b"\3" + rail("mlx5_0", 1, 1) + rail("mlx5_1", 2, 2)
          + rail("mlx5_2", 2, 2)),
    frame(5, bytes(8) + b"\0\1" + text("symbol_error") + bytes(8) + b"\1\1"),
    frame(6, bytes(16) + 2 * ROUTE_END + bytes(19)), frame(7, bytes(8)),
]

NAMES = [
    parts("", "n[01-16,20],gpu[1-2]x[1-4] login", "gpu2x3",
          "railcheck: mlx5_3/1 is down, job 41 [port ports=8 gbps=3200 lanes=128 drain=1]"),
    parts("", "a[1-2]b[008-11]c[5,7].ib", "a1b009c7.ib",
          "railcheck: x [fatal boot=0a1b2c3d via=n2,n3 drain=2] : reboot issued"),
]

CONFIG = [b"""[railcheck]
timeout = 1m30s  # a comment
dry_run = yes
scheduler = slurm
state_dir = "/var/x"
ports = mlx5_*, hfi1_0/1
ports = 0000:82:00.0
min_rate = 200G
max_drained = 5%
max_leftover_memory = 8MiB
witnesses = n[1-4]
rails = 10.1.0.0/16
allow = fd00::/64
""", b"""[rule link_down on n[1-3]]
action = warn
per_window = 3
window = 7d
[rule mine]
counters = rx_*_phy
ber = 1e-12
blame = fabric
advice = 'Call us.'
"""]


def port_files(state, link_layer, rate, errors):
    return ("0002:c903:00f9:bfa0", state, link_layer, rate, errors, "3", "eth0", "16",
            "32.0 GT/s PCIe", "DLP 0\nTOTAL_ERR_FATAL 0\n", "100000")


KERNEL = [
    parts("0", *port_files("4: ACTIVE", "InfiniBand", "400 Gb/sec (4X NDR)", "7"),
          *port_files("4: ACTIVE", "InfiniBand", "2.5 Gb/sec (1X SDR)", "65535")),
    parts("0", *port_files("4: ACTIVE", "Ethernet", "100 Gb/sec (4X EDR)", "N/A (no PMA)"),
          *port_files("1: DOWN", "Ethernet", "", "18446744073709551615")),
    parts("1", "Iface\tDestination\neth0\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\t0\t0\t0\n",
          f"{0:032} 00 {0:032} 00 {1:032} 00000400 00000001 00000000 00000003 eth1\n"),
    parts("2", "3,7,1000,-;mlx5_core: device's health compromised\n SUBSYSTEM=pci\n"
          " DEVICE=+pci:0000:11:00.0\n12,8,1001,-;a user's\n"),
    parts("3", "7:freezer:/slurm/uid_5/job_41/step_0\n0::/system.slice/x.service\n"
          "0::/system.slice/slurmstepd.scope/job_4\n2:cpu:/pbs_jobs.service/jobid/1.s\n"),
]

ACCOUNT = {"raw": 1, "narrow": True, "total": 9, "counted": 5, "spent": 1, "missed_since": 400,
           "episodes": [{"from": 500, "count": 2, "in_job": True}]}
ACCOUNTS = {"zero_set": 0, "others": {"link_downed": ACCOUNT}}
LEDGER = {
    "format": 1, "now": 1000, "moment.boot": "boot", "moment.uptime": 900, "moment.wall": 5,
    "looked": 900, "paused_until": 1, "scheduler": "slurm", "remote_access_jobs": 2,
    "drain.cause": "errors", "drain.reason": "railcheck: x [errors ports=1 drain=1]",
    "drain.delivered": True, "drain.passing_since": 7, "drains": [3, 800],
    "jobs": {"41": {"user": 1000, "started": 900, "started_uptime": 800}},
    "ports": {"0000:11:00.0/1": {
        "device": "mlx5_0", "number": 1, "pci": "0000:11:00.0", "guid": "0x1", "best_rate": 400.0,
        "link_layer": "InfiniBand", "best_pcie.width": 16, "far.guid": "0x9", "far.port": 7,
        "counters": ACCOUNTS, "far.counters": ACCOUNTS}},
    "zero_sets": ["symbol_error*/req_remote_access_errors/"],
}
STATE = [
    parts("0", LEDGER, {"format": 1, "started": 900, "ports": {
        "0000:11:00.0/1": {"near": {"link_downed": [4, 2]}, "far": {}}}}),
    parts("1", '{"job":"41","findings":[],"ports":[{}],"format":1}\n{"job":"4\n[]\n'),
    parts("2", {"format": 1, "renewed": 5, "carried": [1], "peers": [{"name": "n2", "links": [2]}]},
          {"format": 1, "boot": "boot", "contexts": [
              {"key": 1, "hold": "left", "pid": 5, "started": 1, "job": "41", "ended": True,
               "matched": False, "since": 1, "moved": 2, "mark": 3}]}, "\1\0\0\0" * 46),
]

MAD = [b"0", b"1", b"0\1\x64\7\0\2\x40\x1b\x41\xff", b"1\0\0\1\x42\2\0\1\x44\1"]

SCHEDULER = [
    parts("2", "n[2-9]\tidle\tUnknown\tnone\nn[10-11]\tdown+drain\t2027-01-02T10:00:00\trailcheck: "
          "x\nn1\tidle+drain+reboot_requested\t2027-01-02T09:59:59\ttwo\nlines\n", "n1"),
    parts("3", "n1\t10.0.0.1\nn2\tn2\n"),
    parts("4", "41\t41_2\tN/A\tRUNNING\t1\t1\tp,q\t(null)\tn1\tn[8-9]\ta\n",
          "n3\tp\tidle\t64\t900\tgpu:8\tb,a\nn2\tp\tallocated\t64\t500\tgpu:8\ta,b\n"),
    parts("0", "1000\t100\tann\t43\t41\t2\tn1\t/w\te%j-%N-%%-%u\t/l/%x-%A.%3a\tsim\n"),
    parts("1", "n1[0]\n     Mom = n1.a.b\n     state = down,offline\n     comment = railcheck: x | "
          "before: y\n     last_state_change_time = Thu Jan  1 00:01:40 1970\n\nn2\n     Mom = "
          "10.0.0.2\n     state = free\n\n", "n1"),
]


def attribute(kind, value):
    """The numbers are those of <rdma/rdma_netlink.h>."""
    value = struct.pack("I", value) if isinstance(value, int) else value
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def dump(body):
    reply = struct.pack("IH10x", 16 + len(body), 0x1400) + body + struct.pack("IH14x", 20, 3)
    return struct.pack("H", len(reply)) + reply


def table(kind, *values):
    return attribute(kind, attribute(kind + 1, b"".join(attribute(*value) for value in values)))


DOMAINS = dump(table(46, (60, 1), (64, 7), (38, bytes(8))))
NETLINK = [dump(attribute(1, 1) + attribute(2, b"rxe0\0") + table(15, (17, b"ctx\0"), (18, 1)))
           + dump(table(86, (64, 7), (28, 100))) + 2 * DOMAINS + dump(table(35, (64, 7)))
           + dump(table(40, (60, 1), (45, 4096))) + dump(table(19, (60, 1)))]

SEEDS = {"wire": WIRE, "names": NAMES, "config": CONFIG, "kernel": KERNEL, "state": STATE,
         "mad": MAD, "scheduler": SCHEDULER, "netlink": NETLINK}


@pytest.mark.parametrize("name", sorted(path.stem.removeprefix("fuzz_")
                                        for path in ROOT.glob("tests/fuzz/fuzz_*.c")))
def test_parser_survives(name, tmp_path):
    """A long run adds to a corpus under build/fuzz/, and leaves any input that fails there too."""
    corpus = BUILD / "fuzz/corpus" / name if SECONDS else tmp_path / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]):
        (corpus / f"seed-{number}").write_bytes(seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else [f"-runs={RUNS}", "-seed=1"]
    process = subprocess.run(
        [BUILD / f"fuzz/tests/fuzz/fuzz_{name}", corpus, *length, "-timeout=60", "-max_len=4096",
         f"-artifact_prefix={corpus}-"], capture_output=True, text=True, errors="replace",
        env={**os.environ, "TMPDIR": str(tmp_path)})
    assert process.returncode == 0, process.stderr[-6000:]
    print(name, re.search(r"Done \d+ runs.*", process.stderr)[0])
