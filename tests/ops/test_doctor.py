"""doctor's checks that need no scheduler. Each test breaks one thing, and follows the advice."""

import os
import subprocess

import pytest

from ops import failures, outcome
from rig import ibsim

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root checks this")


def follow(advice):
    subprocess.run(advice.split(" -> ")[1], shell=True, check=True)


@pytest.fixture
def node(node):
    node.configure("min_ports = 2\nmin_rate = 400")  # the test's folder may be in memory
    return node


def test_a_sound_node_has_nothing_to_mend_and_is_left_untouched(node):
    done = node.run("doctor")
    assert done.returncode == 0 and "\nnothing to mend" in done.stdout
    assert "2 of 2 watched" in done.stdout and not node.state.exists()


def test_an_error_in_the_config(node):
    node.configure("\ndry_rn = yes")
    report = node("doctor")
    assert (report.status, report["verdict"], report["node"]) == (1, "fail", "n1")
    advice = outcome(report, "config", "fail")
    assert f"{node.config}:2:" in advice and "dry_run" in advice


def test_a_bad_command_line_is_not_blamed_on_the_installation(node):
    done = node.run("doctor", "--nodes=n[1")
    assert (done.returncode, done.stdout) == (2, "")


@as_root
@pytest.mark.parametrize("check", ["config", "state"])
@pytest.mark.parametrize("spoil, command", [(lambda path: path.chmod(0o777), "chmod go-w"),
                                            (lambda path: os.chown(path, 1, 0), "chown root")])
def test_ownership(node, check, spoil, command):
    node.state.mkdir()
    path = getattr(node, check)
    spoil(path)
    done = node.run("doctor")
    assert done.returncode == 1 and f"-> {command} {path}\n" in done.stdout
    follow(outcome(node("doctor"), check, "fail"))
    assert node("doctor").status == 0


def test_a_state_folder_that_cannot_be_made(node):
    node.state = node.path / "no/such/folder"
    assert f"-> mkdir -p {node.state}" in outcome(node("doctor"), "state", "fail")


def test_a_missing_metrics_folder(node):
    node.configure(f"metrics_file = {node.path}/textfile/railcheck.prom")
    follow(outcome(node("doctor"), "metrics", "fail"))
    assert outcome(node("doctor"), "metrics", "ok")


def test_volatile_state_needs_min_ports(make_cluster):
    node = make_cluster(1).n1  # whose folders are on a tmpfs
    assert "min_ports = 1 and min_rate = 400" in outcome(node.railcheck("doctor"), "state", "fail")
    node.configure(min_ports=1)
    assert "boots slow" in outcome(node.railcheck("doctor"), "state", "warn")
    node.configure(min_ports=1, min_rate=400)
    assert outcome(node.railcheck("doctor"), "state", "ok")


def test_a_state_folder_that_is_full_or_read_only(make_cluster):
    node = make_cluster(1).n1
    node.run(f"mkdir {node.state_dir} && mount -t tmpfs -o size=4k,mode=755 none {node.state_dir}"
             f" && echo > {node.state_dir}/filler")
    assert "No space left" in outcome(node.railcheck("doctor"), "state", "fail")
    node.run(f"mount -o remount,ro {node.state_dir}")
    assert "Read-only" in outcome(node.railcheck("doctor"), "state", "fail")


def test_infiniband_without_ib_umad(make_cluster):
    node = make_cluster(1).n1
    node.run(f"mount --bind {node.paths.pop('sysfs')} /sys")
    assert "-> modprobe ib_umad" in outcome(node.railcheck("doctor", "--scheduler=none"), "mads",
                                            "fail")


def test_dry_run_is_a_warning_and_no_failure(node):
    assert outcome(node("doctor"), "dry-run", "ok")
    node.configure("dry_run = yes\nmin_ports = 2")
    report = node("doctor")
    assert f"dry_run = no in {node.config}" in outcome(report, "dry-run", "warn")
    assert (report.status, report["verdict"]) == (0, "warn")


def test_a_pause(node):
    node("pause", "2h")
    assert outcome(node("doctor"), "pause", "warn").endswith("-> railcheck pause 0")


def test_no_port_is_watched(node):
    node.configure("ports = mlx4_0")
    assert "set ports = mlx5_0" in outcome(node("doctor"), "ports", "fail")
    node.tree["mlx5_0"].remove()
    node.tree["mlx5_1"].remove()
    node.configure()
    assert "modprobe" in outcome(node("doctor"), "ports", "warn")


def test_a_scheduler_that_is_not_there(node):
    node.configure(f"scheduler_path = {node.path}")
    assert "scheduler_path" in outcome(node("doctor", "--scheduler=slurm"), "scheduler", "fail")
    node.environment["PBS_CONF_FILE"] = str(node.path / "pbs.conf")
    assert "PBS_CONF_FILE" in outcome(node("doctor", "--scheduler=pbs"), "scheduler", "fail")


@pytest.mark.skipif(not ibsim.installed(), reason="needs ibsim, opensm and infiniband-diags")
def test_a_switch_that_answers_no_mad():
    with ibsim.Fabric(leaves=2, hosts=2, spines=1) as fabric:
        node = fabric.node("n2")
        assert "1 switch port" in outcome(node.railcheck("doctor"), "mads", "ok")
        fabric.console('Error "leaf1" 100 18')
        node.railcheck("health")  # after which the hooks leave that switch alone
        advice = outcome(node.railcheck("doctor"), "mads", "fail")
        assert "smpquery -C mlx5_0 -P 1" in advice and "switch_counters = no" in advice
        fabric.console('Error "leaf1" 0')
        assert outcome(node.railcheck("doctor"), "mads", "ok")


# The files that a MoM has of a hook. tests/pbs/test_doctor.py has a real MoM write them.

EVENTS = "event=execjob_begin,execjob_epilogue,exechost_periodic,exechost_startup,execjob_abort"


@pytest.fixture
def mom_priv(node):
    folder = node.path / "mom_priv"
    (folder / "hooks").mkdir(parents=True)
    (folder / "hooks/railcheck.HK").write_text(f"hook_name=railcheck\n{EVENTS}\nalarm=100\n")
    (folder / "hooks/railcheck.PY").write_text(f'PROGRAM = "{node.program}"\n')
    (node.path / "pbs.conf").write_text(f"PBS_SERVER=ctl\nPBS_HOME={node.path}\n")
    node.environment["PBS_CONF_FILE"] = str(node.path / "pbs.conf")
    assert failures(node("doctor", "--scheduler=pbs")) == []
    return folder


@as_root
@pytest.mark.parametrize("file, text, check, status, advice", [
    ("railcheck.HK", None, "hook", "fail", "railcheck-pbs-hook install"),
    ("railcheck.PY", None, "hook", "fail", "has no script"),
    ("railcheck.HK", "event=execjob_begin", "hook", "fail", "has no execjob_epilogue"),
    ("railcheck.HK", f"{EVENTS}\nenabled=false", "hook", "fail", "railcheck enabled=true'"),
    ("railcheck.HK", f"{EVENTS}\nfail_action=offline_vnodes", "hook", "fail", "fail_action=none'"),
    ("railcheck.HK", EVENTS, "alarm", "fail", "qmgr -c 'set hook railcheck alarm=300'"),
    ("railcheck.PY", 'PROGRAM = "/gone"', "hook", "fail", "cannot run /gone"),
    ("railcheck.CF", "dry_run = yes", "dry-run", "warn", "pbs-hook.conf"),
    ("railcheck.CF", "config = /other", "hook", "warn", "railcheck doctor --config /other"),
    ("../epilogue", "", "alarm", "fail", "may take 110 s"),
])
def test_the_pbs_hook(node, mom_priv, file, text, check, status, advice):
    path = mom_priv / "hooks" / file
    path.unlink() if text is None else path.write_text(text + "\n")
    assert advice in outcome(node("doctor", "--scheduler=pbs"), check, status)


@as_root
def test_the_alarm_follows_the_waits_that_are_set(node, mom_priv):
    node.configure("grace = 10m")
    assert "alarm=650'" in outcome(node("doctor", "--scheduler=pbs"), "alarm", "fail")
