"""Real contexts, processes and cgroups in one guest, with the hooks run by hand."""

import re
import shlex
import time

import pytest

from rig import BUILD, wait_until
from rig.machine import Report

NOBODY = 65534
AMOUNTS = "1 context, 3 queue pairs, 1 completion queue, 1 memory region (1"


def configure(node, **settings):
    node.configure(**{"spawn": "no", "grace": "2s", "timeout": "20s", **settings})


@pytest.fixture
def node(lab):
    configure(lab.n1)
    return lab.n1


def hook(node, event, job=41):
    return node.railcheck(event, "--job", job, "--user", NOBODY)


def hold(node, way="stay", *more, user="nobody"):
    """Start a holder, and return the pid that keeps the resources."""
    process = node.start(["holder", "rxe0", 3, way, *more], user=user)
    return int(wait_until(lambda: re.search(r"ready (\d+)\n", process.stdout), process)[1])


def kill(node, *pids):
    node.run(f"kill -KILL {' '.join(map(str, pids))}")


def end(node, *pids):
    kill(node, *pids)
    wait_until(lambda: " ctx 1" not in node.run("rdma resource").stdout, "the resources to go")


def enter_cgroup(node, pid, path):
    node.run(f"mkdir -p /sys/fs/cgroup/{path} && echo {pid} > /sys/fs/cgroup/{path}/cgroup.procs")


def only(report, verdict):
    """The message of the one finding that matters."""
    messages = [f["message"] for f in report["findings"] if f["severity"] != "info"]
    assert report["verdict"] == verdict and len(messages) == 1, report["findings"]
    return messages[0]


def assert_ok(report):
    assert report["verdict"] == "ok", report["findings"]


def walks_proc(node, event, job):
    command = shlex.join(map(str, node.railcheck_command(event, "--job", job, "--user", NOBODY)))
    trace = node.run(f"strace -f --seccomp-bpf -e trace=openat {command}", check=False).stderr
    assert "/sys" in trace
    return '"/proc",' in trace


def test_what_is_not_the_jobs_is_left_alone_without_a_walk_of_proc(node):
    assert "ib_core" in node.run("rdma resource show qp").stdout
    hold(node, user="root")
    hold(node)
    hold(node, "thread")
    assert walks_proc(node, "prolog", 41), "a creator has ended, so its holder must be found once"
    assert_ok(hook(node, "prolog", 42))
    hold(node, "headless")
    assert not walks_proc(node, "epilog", 40)
    assert_ok(hook(node, "epilog", 41))
    assert "of job 42 is still running" in only(hook(node, "epilog", 42), "warn")


def test_cgroups_tell_one_users_jobs_apart(node):
    layouts = {
        "41": "freezer/slurm/uid_65534/job_41/step_0",
        "42": "unified/system.slice/slurmstepd.scope/job_42/step_0/user/task_0",
        "43.head": "freezer/pbs_jobs.service/jobid/43.head",
    }
    pids = {}
    for job in (*layouts, "44"):
        hook(node, "prolog", job)
    for job, path in layouts.items():
        pids[job] = hold(node)
        enter_cgroup(node, pids[job], path)
    for job, pid in pids.items():
        message = only(hook(node, "epilog", job), "warn")
        assert f"pid {pid} (holder, uid {NOBODY}) of job {job} is still running" in message
        assert AMOUNTS in message


@pytest.mark.parametrize("way, user", [("socket", "nobody"), ("mapping", "nobody"),
                                       ("ring", "nobody"), ("socket", "root"), ("mapping", "root")])
def test_a_device_kept_out_of_sight_does_not_drain(node, way, user):
    hook(node, "prolog")
    pid = hold(node, way, user=user)
    message = only(node.railcheck("health"), "warn")
    assert f"pid {pid} " in message and AMOUNTS in message and "no descriptor in sight" in message
    assert hook(node, "epilog")["verdict"] != "drain"


def test_a_descriptor_in_flight_to_nobody_is_freed(node):
    hook(node, "prolog")
    node.run("holder rxe0 3 cycle", user="nobody")
    assert_ok(hook(node, "epilog"))
    assert " ctx 1" not in node.run("rdma resource").stdout


def test_resources_that_no_process_holds_drain(node):
    """No driver here leaks, so root hides the device in an io_uring, which looks the same."""
    hook(node, "prolog")
    configure(node, spawn="yes")
    node.lab.serve(node)  # born during the job, with the job's user, and yet no keeper
    pid = hold(node, "ring", user="root")
    message = only(hook(node, "epilog"), "drain")
    assert "rxe0 reboot needed: " + AMOUNTS in message and "held by no process" in message
    end(node, pid)
    assert_ok(node.railcheck("check"))


def test_a_rank_that_takes_ten_seconds_to_die_does_not_drain(node):
    configure(node, grace="30s")
    hook(node, "prolog")
    pid = hold(node)
    node.freeze(pid)
    kill(node, pid)
    epilog = node.start(node.railcheck_command("epilog", "--job", 41, "--json"))
    time.sleep(10)
    assert epilog.running
    node.thaw()
    assert_ok(Report(epilog.wait()))


def test_the_prolog_finds_an_unkillable_heir_when_no_epilog_ran(node):
    hook(node, "prolog")
    node.write(f"{node.state_dir}/resources.json", '{"format": 1, "contexts": [{"key"')
    pid = hold(node, "child")
    node.freeze(pid)
    kill(node, pid)
    report = hook(node, "prolog", 42)
    assert f"reboot needed: pid {pid} (holder" in only(report, "drain")
    assert report["job_action"] == "stop"
    configure(node, grace="1s")
    again = node.run(node.railcheck_command("health", "--hook"), check=False)
    assert "won't die" in again.stderr and again.stderr.count("wait:") == 1, "it waited again"


def test_a_rank_that_its_owner_blocks_in_fuse_does_not_drain(node):
    hook(node, "prolog")
    node.run("modprobe fuse && mkdir -p /mnt/stall")
    server = node.start(f"exec unshare -m stall fuse /mnt/stall {NOBODY}").wait_for("stalled")
    holder = node.start(f"exec nsenter -m -t {server.pid} -S {NOBODY} -G {NOBODY} "
                        "holder rxe0 3 stat /mnt/stall/file")
    server.wait_for("asked")
    holder.kill()
    wait_until(lambda: "State:\tD" in node.read(f"/proc/{holder.pid}/status"), "state D")
    assert "cannot die while it waits for a FUSE file system" in only(hook(node, "epilog"), "warn")


def test_a_rank_that_waits_for_a_live_processs_lock_does_not_drain(node):
    hook(node, "prolog")
    pid = hold(node, "pipe")
    wait_until(lambda: "State:\tD" in node.read(f"/proc/{pid}/status"), "state D")
    kill(node, pid)
    assert "may have a lock that it needs (in pipe_read" in only(hook(node, "epilog"), "warn")


def test_a_rank_that_its_owner_freezes_does_not_drain(node):
    step = "/sys/fs/cgroup/freezer/slurm/uid_65534/job_41/step_1"
    hook(node, "prolog")
    pid = hold(node)
    node.run(f"mkdir -p {step} && chown nobody {step}")
    node.lab.on_mend(lambda: node.run(f"echo THAWED > {step}/own/freezer.state"))
    node.run(f"mkdir -p {step}/own && cd {step}/own && echo {pid} > cgroup.procs && "
             "echo FROZEN > freezer.state && until grep -q FROZEN freezer.state; do :; done",
             user="nobody")
    kill(node, pid)
    assert "cannot die while its owner has frozen it" in only(hook(node, "epilog"), "warn")


def test_a_site_limit_drains_for_as_long_as_the_leftover_stays(node):
    configure(node, max_leftover_queue_pairs=2)
    hook(node, "prolog")
    pid = hold(node)
    report = hook(node, "epilog")
    assert report["verdict"] == "drain" and "(max_leftover_queue_pairs 2)" in report["reason"]
    assert node.railcheck("health")["verdict"] == "drain"
    end(node, pid)
    assert_ok(node.railcheck("health"))
    node.run(f"test ! -e {node.state_dir}/resources.json")


@pytest.mark.parametrize("failures, verdict", [(1, "ok"), (2, "drain")])
def test_the_self_test_must_fail_twice(node, failures, verdict):
    library = BUILD / "tests/lab/libbroken.so"
    report = Report(node.run(["env", f"LD_PRELOAD={library}", f"BROKEN_CALLS={failures}",
                              *node.railcheck_command("check", "--json")], check=False))
    assert report["verdict"] == verdict, report["findings"]
    if verdict == "drain":
        assert "rxe1/1 reboot needed: the self-test failed twice" in only(report, "drain")


def test_a_port_that_cannot_be_self_tested_is_no_warning(node):
    node.run("ip -4 address flush dev eth1")
    report = node.railcheck("check")
    assert_ok(report)
    assert any("rxe1/1 has no self-test" in f["message"] for f in report["findings"])


def test_a_user_without_privilege_gets_no_false_orphan(node):
    hold(node, "child", user="root")
    report = node.railcheck("check", user="nobody")
    assert report["verdict"] != "drain"
    assert any("finding the holder takes root" in f["message"] for f in report["findings"])


def test_queue_pairs_used_up_by_a_co_tenant_are_no_fault(node):
    """Soft-RoCE has a million, so the two share an allowance that the co-tenant fills."""
    group = "/sys/fs/cgroup/unified/allowance"
    node.run(f"mkdir -p {group} && echo +rdma > {group}/../cgroup.subtree_control && "
             f"echo 'rxe0 hca_object=100' > {group}/rdma.max")
    join = f"echo $$ > {group}/cgroup.procs && exec "
    node.start(join + "holder rxe0 96 stay").wait_for("ready")
    check = shlex.join(map(str, node.railcheck_command("check", "--json")))
    message = only(Report(node.run(join + check, check=False)), "warn")
    assert "rxe0/1 self-test unchecked" in message and "Resource temporarily unavailable" in message


def test_a_driver_call_that_never_returns_drains_and_leaves_one_worker(node):
    configure(node, timeout="3s", hang_timeout="4s")
    hook(node, "prolog")
    stall = node.start("exec stall rtnl").wait_for("stalled")
    reports = [hook(node, "epilog"), hook(node, "prolog", 42), node.railcheck("health")]
    workers = node.run("grep -l '^railcheck' /proc/[0-9]*/comm").stdout.split()
    stall.stop()
    for report in reports:
        assert report["verdict"] == "drain" and "reboot needed" in report["reason"], report
    assert len(workers) == 1
    wait_until(lambda: node.railcheck("check")["verdict"] == "ok", "the call to return")
