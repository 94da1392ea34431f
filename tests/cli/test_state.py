"""Whatever happens to the state folder, the job runs and the next one is judged rightly."""

import fcntl
import json
import subprocess

import pytest

from rig import ROOT


@pytest.mark.parametrize("damage", [
    lambda text: "", lambda text: text[:len(text) // 2], lambda text: "\0" * len(text),
    lambda text: "[]", lambda text: text.replace('"raw":50', '"raw":"x"'),
    lambda text: text.replace('"now":', '"now":-'),
])
def test_a_corrupt_ledger_is_set_aside(node, damage):
    node.port.set(link_downed=50)
    node.prolog()
    ledger = node.state / "ledger.json"
    ledger.write_text(damage(ledger.read_text()))
    result = node.epilog()
    assert result.status == 0 and "ledger.json is corrupt" in result.stderr
    assert (node.state / "ledger.json.corrupt").exists()
    assert node.job()["verdict"] == "ok"
    assert node.job(link_downed=3)["verdict"] == "drain"


def test_a_lost_job_record_costs_only_the_older_part_of_the_delta(node):
    node.job(port_xmit_data=1000)
    node.prolog()
    (node.state / "job-41").write_text("{")
    node.port.bump(port_xmit_data=5)
    assert node.epilog().port()["deltas"]["port_xmit_data"] == 5


def test_a_later_releases_ledger_is_left_untouched(node):
    node.job()
    (node.state / "ledger.json").write_text('{"format": 2}')
    result = node.prolog()
    assert result.status == 0 and "later release" in result.stderr
    assert (node.state / "ledger.json").read_text() == '{"format": 2}'


def test_state_of_format_1_opens_whole(node):
    """These files are as that format was released. They must never be regenerated."""
    node.state.mkdir()
    for path in (ROOT / "tests/cli/format1").iterdir():
        (node.state / path.name).write_bytes(path.read_bytes())
    ledger = json.loads((node.state / "ledger.json").read_text())
    ledger["moment.uptime"] = 2**50  # so that no time passes
    (node.state / "ledger.json").write_text(json.dumps(ledger))
    node.port.set(link_downed=3, port_xmit_data=1500)
    node.other.set_rate("100 Gb/sec (4X EDR)")
    result = node.epilog()
    assert result.port()["deltas"]["port_xmit_data"] == 500
    assert result.messages() == ["mlx5_1/1 rate 100 Gb/s, below its best of 400",
                                 "mlx5_0/1 link down 3x in 24h (limit 3), by link_downed"]
    assert [record["job"] for record in node.history()] == ["2", "2", "41", "41"]


@pytest.fixture
def small_disk(node):
    node.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-osize=256k,mode=755", "none", node.state], check=True)
    yield
    subprocess.run(["umount", node.state], check=True)


@pytest.mark.parametrize("harm, mend, cause", [
    ("cat /dev/zero > {0}/filler", "rm {0}/filler", "No space left on device"),
    ("mount -o remount,ro {0}", "mount -o remount,rw {0}", "Read-only file system"),
])
def test_errors_drain_only_once_they_can_be_recorded(node, small_disk, harm, mend, cause):
    node.job()
    subprocess.run(harm.format(node.state), shell=True, capture_output=True)
    result = node.job(local_link_integrity_errors=1)
    assert result.status == 0 and cause in result.stderr
    subprocess.run(mend.format(node.state), shell=True, check=True)
    assert [node("health")["verdict"] for _ in range(2)] == ["drain", "ok"]


def test_a_state_folder_that_others_can_write_is_not_believed(node):
    node.job()
    node.state.chmod(0o777)
    node.port.set_state("DOWN")
    result = node.prolog()
    assert result.status == 0 and f"chmod go-w {node.state}" in result.stderr


def test_a_lock_that_is_never_given_up_costs_no_job(node):
    node.job()
    node.configure("timeout = 1s")
    with open(node.state / "lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        result = node.prolog()
    assert result.status == 0 and "cannot lock" in result.stderr
    assert (node.state / "lock").stat().st_mode & 0o077 == 0


def test_hooks_that_run_at_once_lose_nothing_and_count_nothing_twice(node):
    node.configure("timeout = 80s")

    def at_once(event):
        hooks = [subprocess.Popen(node.command(event, "--job", job, "--hook")) for job in range(16)]
        return [hook.wait() for hook in hooks]
    assert at_once("prolog") == [0] * 16
    node.port.bump(link_downed=2)
    assert at_once("epilog") == [0] * 16
    epilogs = [record for record in node.history() if record["event"] == "epilog"]
    assert [record["ports"][0]["deltas"] for record in epilogs] == [{"link_downed": 2}] * 16
    assert not list(node.state.glob("job-*"))


def test_the_history_turns_over_and_survives_a_torn_line(node):
    node.job()
    history = node.state / "history.jsonl"
    history.write_text("x" * (8 << 20))
    node.prolog()
    with open(history, "a") as file:
        file.write('{"torn')
    node.epilog()
    lines = history.read_text().splitlines()
    assert [json.loads(lines[i])["event"] for i in (0, 2)] == ["prolog", "epilog"]
    assert (node.state / "history.1.jsonl").stat().st_size == 8 << 20
