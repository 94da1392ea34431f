"""railcheck.so in a real slurmd, with shell scripts standing in for a program that misbehaves."""

import re
import subprocess

import pytest

from rig import BUILD, read_text, wait_until


def stand_in(cluster, node, script):
    path = node.local / "stand-in"
    node.write(path, f"#!/bin/sh\n{script}\n", 0o755)
    cluster.slurm.plug(f"program={path}", nodes=[node])


def assert_harmless(cluster, options="-N1 -w n1"):
    job = cluster.slurm.submit(options=options).wait()
    assert (job.state, job["Restarts"], len(job.starts)) == ("COMPLETED", "0", 1)
    assert cluster.slurm.drained() == {}
    return job


def test_needs_only_libc_and_exports_only_slurms_symbols():
    def tool(*arguments):
        return subprocess.check_output([*arguments, BUILD / "railcheck.so"], text=True)
    assert re.findall(r"NEEDED.*\[(.*)\]", tool("readelf", "-d")) == ["libc.so.6"]
    for name in tool("nm", "-D", "--defined-only", "--format=just-symbols").split():
        assert re.fullmatch(r"slurm_spank_\w+|(spank_)?plugin_(name|type|version)", name)


def test_commands_through_the_life_of_slurmd(make_cluster):
    cluster = make_cluster(1)
    node, slurm, calls = cluster.n1, cluster.slurm, cluster.shared / "calls"
    stand_in(cluster, node, f'echo "$*" >> {calls}')
    calls.touch()
    calls.chmod(0o666)  # so that a call from the job's srun would show
    slurm.start()
    job = slurm.submit("srun true").wait()
    slurm.stop_daemon(node)

    paths = f"--config {node.config} --state-dir {node.state_dir} --sysfs {node.sysfs.path}"
    hook = f"--hook --node n1 {paths} --scheduler slurm --job {job.id} --user 65534 --nodes n1"
    assert calls.read_text().splitlines() == [
        f"serve --hook {paths} --detach", f"prolog {hook}", f"epilog {hook}",
        f"serve --hook {paths} --stop"]


def test_program_inherits_nothing_but_slurms_variables(cluster):
    seen = cluster.shared / "seen"
    stand_in(cluster, cluster.n1, f"""exec /usr/bin/python3 -c '
import os
open_now = [fd for fd in range(256) if os.path.exists(f"/proc/self/fd/{{fd}}")]
print(open_now, *os.environ, file=open("{seen}", "w"))'""")
    assert_harmless(cluster)
    assert seen.read_text().startswith("[0, 1, 2] ")
    assert {"SLURM_CONF", "SLURM_JOB_RESTART_COUNT"} <= set(seen.read_text().split())


@pytest.mark.parametrize("script, logged", [
    ("kill -SEGV $$", "error: railcheck: prolog crashed (Segmentation fault)"),
    ("exit 2", "error: railcheck: prolog failed with status 2"),
    ("echo 'error: 100%s%n' >&2; exit 1", "error: railcheck: 100%s%n\n"),
    ("printf 'warning: no newline' >&2", "] railcheck: warning: no newline\n"),
    ("head -c 1000000 /dev/zero | tr '\\0' x >&2; seq 100000 >&2", "railcheck: 199\n"),
    ("sleep 600 & echo 'info: left a child' >&2", "] railcheck: left a child\n"),
], ids=["crash", "failure", "verdict", "unended-line", "flood", "child-holds-the-pipe"])
def test_misbehaving_program_costs_nothing(cluster, script, logged):
    stand_in(cluster, cluster.n1, script)
    assert_harmless(cluster)
    log = cluster.slurm.log(cluster.n1)
    assert logged in log
    assert "did not end" not in log and len(log) < 100_000


@pytest.mark.parametrize("argument, logged", [
    ("program=/nonexistent", "cannot run /nonexistent: No such file or directory"),
    ("dryrun", "bad argument 'dryrun' in plugstack.conf"),
])
def test_bad_plugstack_line_costs_nothing(make_cluster, argument, logged):
    cluster = make_cluster(1)
    cluster.slurm.plug(argument)
    cluster.slurm.start()
    assert_harmless(cluster)
    assert cluster.slurm.log(cluster.n1).count(logged) == 3  # slurmd's start, prolog, epilog


def test_hung_program_is_killed_unless_it_asked_for_time(cluster):
    pid, done = cluster.shared / "pid", cluster.shared / "done"
    stand_in(cluster, cluster.n1, f'[ $1 = prolog ] || exit 0; sleep 600 & echo $! >{pid}; wait')
    stand_in(cluster, cluster.n2,
             f'[ $1 = prolog ] || exit 0; echo "wait: 60" >&2; sleep 7.5; echo done >{done}')
    assert_harmless(cluster, "-N2")
    assert "prolog did not end within 7 s and was killed" in cluster.slurm.log(cluster.n1)
    assert read_text(done) == "done\n"
    wait_until(lambda: cluster.n1.run(f"kill -0 $(cat {pid})", check=False).returncode,
               "the program's child to die")
