"""The scan for stuck resources, in a soft-RoCE guest. Emulated, so only the ratios mean much."""

import shlex

from rig import bench

ROUNDS = 9


def command(node, *arguments):
    return shlex.join(map(str, node.railcheck_command(*arguments)))


def seconds(node, command):
    """The best of some runs, timed in the guest: emulation only ever adds noise."""
    loop = f"TIMEFORMAT=%R; for _ in $(seq {ROUNDS}); do time {command} >/dev/null 2>&1; done; :"
    return min(map(float, node.run(["bash", "-c", loop], timeout=600).stderr.split()))


def test_cost_by_queue_pairs(lab):
    node = lab.n1
    node.configure(spawn="no", timeout="60s")
    other = command(node, "epilog", "--job", 2, "--user", 1)
    idle = seconds(node, other)

    costs, own = {}, {}
    for count in (1000, 4000, 10000):
        more = count - max(costs, default=0)
        node.start(f"exec holder rxe0 {more} stay", user="nobody").wait_for("ready")
        found, costs[count], own[count] = map(float, node.run("scan").stdout.split())
        assert found == count
        bench.record(f"counting {count:,} queue pairs (emulated)", costs[count],
                     "rdma resource show qp", seconds(node, "rdma resource show qp"))
    bench.record("cost per queue pair at 10,000", costs[10000] / 10, "at 1,000", costs[1000],
                 at_most=1.5)
    bench.record("  of which outside the kernel", own[10000] / 10, "at 1,000", own[1000],
                 at_most=1.5)

    bench.record("epilog beside 10,000 queue pairs in use (emulated)", seconds(node, other),
                 "beside none", idle, at_most=1.5)
    trace = node.run(f"strace -f -e trace=openat {other}").stderr
    assert '"/proc/' in trace and '"/proc",' not in trace
