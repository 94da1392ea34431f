"""The peer check: against perftest, in a large job, at its peak of memory, and `probe` at scale."""

import contextlib
import shlex

from rig import bench
from rig.peers import (Crowd, assert_all_pass, await_idle, call, kibibytes, large_job, processes,
                       prolog, results, start_sixteen_peers, status)

RAILS = 8


def time_in_guest(node, command):
    """Seconds, without the time that the rig takes to start a command."""
    script = f"set -e; began=$EPOCHREALTIME; {command}; echo $began $EPOCHREALTIME"
    began, ended = node.run(["bash", "-c", script]).stdout.split()[-2:]
    return float(ended) - float(began)


def timed_prolog(node, nodes):
    words = node.railcheck_command("prolog", "--hook", "--job", 1, "--nodes", nodes)
    return time_in_guest(node, shlex.join(map(str, words)))


def test_prolog_against_perftest(lab):
    """perftest's servers are already waiting. Our responders start idle, with no adapter open."""
    def ours():
        lab.each(await_idle)
        return timed_prolog(lab.n1, "n[1-4]")

    def theirs():
        runs = [(peer, f"ib_{verb}_bw -d rxe{rail} -x 1 -s 262144 -n 5 -F -p {port + rail}")
                for peer in (lab.n2, lab.n3) for rail in (0, 1)
                for verb, port in (("read", 19000), ("write", 19010))]
        servers = [peer.start(f"exec stdbuf -oL {command}") for peer, command in runs]
        for server in servers:
            server.wait_for("Waiting for client")
        clients = "".join(f"{command} {peer.address} >/dev/null & " for peer, command in runs)
        seconds = time_in_guest(lab.n1, clients + "wait")
        for server in servers:
            server.wait().check()
        return seconds

    lab.serve()
    assert_all_pass(prolog(lab.n1), 4)
    own, perftest, alone = bench.interleave(ours, theirs, lambda: timed_prolog(lab.n1, "n1"),
                                            rounds=5, warm_up=1)
    bench.record("lab prolog, 2 peers on 2 rails", own, "perftest", perftest, at_most=0.1)
    bench.record("lab prolog, one-node job", alone)


def test_prolog_of_a_large_job(lab):
    addresses = start_sixteen_peers(lab)
    jobs = [large_job(lab, size, addresses) for size in (10000, 64)]
    for nodes in jobs:
        assert_all_pass(prolog(lab.n1, nodes), 32)
    large, small = bench.interleave(*[lambda nodes=nodes: timed_prolog(lab.n1, nodes)
                                      for nodes in jobs], rounds=7, warm_up=0)
    bench.record("lab prolog, 10,000-node job", large, "64-node job", small, at_most=1.2)


def peak_mebibytes(node, work):
    """The sum of the peak resident sizes of all railcheck processes, shared pages in each."""
    # Built-in commands alone, at a high priority: a busy guest would starve anything more.
    watcher = node.start(["chrt", "--fifo", "1", "bash", "-c", """
        exec 3<> <(:)
        until read -t 0.2 -u 3; do for path in /proc/[0-9]*; do
            read name <$path/comm && [[ $name = railcheck* ]] && mapfile lines <$path/status &&
            for line in "${lines[@]}"; do [[ $line = VmHWM* ]] && echo $path $line; done
        done; done"""])
    work()
    watcher.stop()
    lines = [line.split() for line in watcher.stdout.splitlines() if line.endswith("kB")]
    peaks = {line[0]: int(line[2]) for line in lines}
    assert len(peaks) >= 2, "a worker was missed"
    return sum(peaks.values()) / 1024


def test_peak_memory(lab):
    lab.each(lambda node: node.sysctl("net.ipv4.conf.all.arp_ignore", 1))
    lab.run(lambda node: "set -e; modprobe macvlan; " + "; ".join(
        f"ip link add link eth0 name m{rail} up type macvlan; "
        f"ip address add 10.1{rail}.0.{node.number}/24 dev m{rail}; "
        f"rdma link add rxe{rail} type rxe netdev m{rail}" for rail in range(2, RAILS)))
    nodes = large_job(lab, 64, start_sixteen_peers(lab))
    lab.n1.configure(timeout="90s", spawn="no")
    lab.n1.run(lab.n1.railcheck_command("serve", "--stop"))
    found = []
    hook = peak_mebibytes(lab.n1, lambda: found.extend(results(prolog(lab.n1, nodes)).values()))
    assert len(found) == 16 * RAILS
    bench.record("of its 128 probes, not passed", len(found) - found.count("passed"), at_most=0,
                 unit="probes")
    bench.record("peak memory, hook, 8 rails and 16 peers", hook, at_most=16, unit="MiB")

    lab.n1.configure(timeout="90s")
    lab.serve(lab.n1)
    responder = peak_mebibytes(
        lab.n1, lambda: call(lab, "probe", "10.77.0.100", lab.n1, 16 * RAILS, 16 * RAILS))
    bench.record("peak memory, responder, the same", responder, at_most=32, unit="MiB")
    await_idle(lab.n1)
    idle = kibibytes(status(lab.n1, processes(lab.n1)[0])["VmRSS"]) / 1024
    bench.record("memory, idle responder", idle, at_most=4, unit="MiB")


def test_probe_at_scale():
    """The responders are made up, so this is the cost of directing the probes."""
    with contextlib.closing(Crowd(5000, 2, bad=[17])) as crowd:
        def probe(count):
            assert "drain  self  n17:" in crowd.probe(f"n[1-{count}]").stdout
        small, large = (bench.timed(lambda: probe(count)) for count in (500, 5000))
    bench.record("probe, 500 nodes on 2 rails", small)
    bench.record("probe, 5,000 nodes", large, "10 x 500 nodes", 10 * small)


def test_time_to_a_verdict(lab):
    """With the default timeout, in a job of two, where witnesses must be called."""
    lab.configure(witnesses="n[3-4]")
    lab.serve()
    assert_all_pass(prolog(lab.n1), 4)
    for fault in (lab.switch_mtu, lab.drop_rdma, lab.drop_arp):
        fault(lab.n2, 0)
        own, other = lab.each(lambda node: prolog(node, "n[1-2]"), [lab.n2, lab.n1])
        assert (own["verdict"], other["verdict"], other["job_action"]) == ("drain", "warn", "stop")
        bench.record(f"verdict of both nodes, {fault.__name__}",
                     max(own["elapsed_ms"], other["elapsed_ms"]) / 1000, at_most=5)
        lab.mend()
