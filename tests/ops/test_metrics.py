"""The Prometheus text file, and the alerts on it."""

import fcntl
import re
import subprocess

import pytest

from ops import run_job
from rig import BUILD, ROOT

RULES = ROOT / "contrib/prometheus/railcheck-alerts.yml"


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def read(path):
    """{series: value}, of a file that promtool finds no fault with."""
    text = path.read_text()
    promtool("check", "metrics", input=text)
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#"]
    assert len(dict(pairs)) == len(pairs)
    return {series.removeprefix("railcheck_"): float(value) for series, value in pairs}


@pytest.fixture
def file(node):
    file = node.path / "railcheck.prom"
    node.configure(f"metrics_file = {file}\ntimeout = 60s")
    return file


def test_state_deltas_and_times(node, file):
    port = 'device="mlx5_0",port="1",id="0000:11:00.0/1"'
    downs = f'{{{port},end="adapter",counter="link_downed"}}'
    run_job(node, 1, link_downed=1)
    run_job(node, 2, link_downed=3, port_xmit_data=123456789012345)
    metrics = read(file)
    assert metrics["last_job_events" + downs] == 3 and metrics["port_events_total" + downs] == 4
    assert metrics["port_events_total" + downs.replace("link_downed", "port_xmit_data")] == (
        123456789012345)
    assert metrics['verdict{verdict="drain"}'] == metrics[f"port_up{{{port}}}"] == 1
    assert metrics[f"port_rate_bytes_per_second{{{port}}}"] == 50e9
    assert metrics['findings_total{severity="drain",blame="self"}'] == 1
    assert metrics['hooks_total{hook="epilog"}'] == 2
    assert abs(metrics['last_success_timestamp_seconds{hook="epilog"}'] - file.stat().st_mtime) < 60
    assert file.stat().st_mode & 0o777 == 0o644
    run_job(node, 3)
    metrics = read(file)
    assert "last_job_events" + downs not in metrics and metrics['verdict{verdict="drain"}'] == 0


def test_check_changes_nothing(node, file):
    node.run("check")
    assert not file.exists()


def test_hooks_that_run_together_lose_no_count(node, file):
    node.program = BUILD / "railcheck"
    hooks = [subprocess.Popen(node.command("prolog", "--hook", "--job", job)) for job in range(40)]
    assert [hook.wait() for hook in hooks] == [0] * 40
    assert read(file)['hooks_total{hook="prolog"}'] == 40


def test_label_values_are_escaped(node, file):
    node.tree.add_device('a"b\\c')
    node.run("health")
    assert any('device="a\\"b\\\\c"' in series for series in read(file))


def test_a_file_that_cannot_be_written_costs_neither_the_job_nor_the_count(node):
    file = node.path / "missing/railcheck.prom"
    node.configure(f"metrics_file = {file}")
    done = node.run("prolog", "--job=1")
    assert done.returncode == 0 and f"cannot write {file}: No such file" in done.stderr
    file.parent.mkdir()
    node.run("prolog", "--job=2")
    assert read(file)['hooks_total{hook="prolog"}'] == 2


def test_a_write_that_hangs_does_not_hold_the_hook(node, file):
    node.run("health")
    node.configure(f"metrics_file = {file}\ntimeout = 1s")
    with open(node.state / "metrics.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = node.run("prolog", "--job=1")
    assert done.returncode == 0 and "not written in time" in done.stderr


def test_corrupt_counts_begin_again(node, file):
    node.run("health")
    (node.state / "metrics.json").write_text("{")
    node.run("health")
    assert read(file)['hooks_total{hook="health"}'] == 1


def test_a_drain_under_slurm_is_counted_once_by_its_cause(cluster):
    node = cluster.n1
    file = node.local / "railcheck.prom"
    node.configure(metrics_file=file, resume_after_fault="0s")
    node.railcheck("health", "--scheduler=slurm")
    node.port.set_rate("100 Gb/sec (4X EDR)")
    for _ in range(2):
        node.railcheck("health", "--scheduler=slurm")
    metrics = read(file)
    assert metrics['drains_total{cause="port"}'] == metrics['drained{cause="port"}'] == 1
    assert metrics['drains_total{cause="errors"}'] == metrics["drain_withheld"] == 0
    node.port.set_rate("400 Gb/sec (4X NDR)")
    for _ in range(2):
        node.railcheck("health", "--scheduler=slurm")
    metrics = read(file)
    assert (metrics['drained{cause="port"}'], metrics["resumes_total"]) == (0, 1)


def test_the_alerts_pass_promtool():
    promtool("check", "rules", RULES)
    promtool("test", "rules", ROOT / "tests/ops/alerts.yml")


def test_each_alert_is_tested_and_uses_only_metrics_that_are_written(node, file):
    run_job(node, 1)
    rules = RULES.read_text()
    written = {series.split("{")[0] for series in read(file)}
    assert set(re.findall(r"railcheck_(\w+)", rules)) <= written
    tested = re.findall(r'alertname="(\w+)"', (ROOT / "tests/ops/alerts.yml").read_text())
    assert set(re.findall(r"alert: (\w+)", rules)) == set(tested)
