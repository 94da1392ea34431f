"""The ledger and the counter rules, through the hooks."""

import subprocess

import pytest


def test_a_healthy_job_is_ok_and_shows_its_traffic(node):
    result = node.job(port_xmit_data=1 << 28, port_xmit_wait=5000)
    assert (result.status, result["verdict"], result["job_action"]) == (0, "ok", "run")
    assert result.port()["deltas"]["port_xmit_data"] == 1 << 28
    assert result.port()["deltas"]["symbol_error"] == 0


def test_old_errors_are_no_evidence(node):
    node.port.set(link_downed=200, symbol_error=60000, local_link_integrity_errors=9)
    assert node.job()["verdict"] == "ok"


def test_flaps_in_a_job_drain_with_the_port_and_fault_first(node):
    node.prolog()
    node.port.bump(link_downed=4)
    result = node.epilog()
    assert (result.status, result["verdict"], result["job_action"]) == (1, "drain", "run")
    assert result["reason"] == "railcheck: mlx5_0/1 link down 4x in 24h (limit 3), job 41"
    finding = result["findings"][0]
    assert (finding["blame"], finding["device"], finding["port"]) == ("self", "mlx5_0", 1)
    assert "link_downed" in finding["message"] and "cable" in finding["advice"]


def test_flaps_add_up_over_jobs_and_are_spent_by_the_drain(node):
    verdicts = [node.job(link_downed=1)["verdict"] for _ in range(4)]
    assert verdicts == ["warn", "warn", "drain", "warn"]


def test_a_flap_warns_once(node):
    node.job(link_downed=1)
    assert node.job()["verdict"] == "ok"


def test_switch_work_between_jobs_drains_only_from_ten_flaps(node):
    node.job()
    node.port.bump(link_downed=9)
    assert node("health")["verdict"] == "warn"
    node.port.bump(link_downed=1)
    result = node.prolog()
    assert (result["verdict"], result["job_action"]) == ("drain", "stop")


def test_a_job_whose_epilog_was_lost_does_not_turn_switch_work_into_a_fault(node):
    node("prolog", "--job", 7, "--user", 54321)
    node.port.bump(link_downed=3)
    assert node.prolog()["verdict"] == "warn"


def test_flaps_under_a_running_job_keep_the_next_one_off(node):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=54321):
        node("prolog", "--job", 7, "--user", 54321)
        node.port.bump(link_downed=3)
        assert node.prolog()["verdict"] == "drain"


def test_overlapping_jobs_each_see_an_error_that_counts_once(node):
    node.prolog(1)
    node.port.bump(link_downed=1)
    node.prolog(2)
    node.port.bump(link_downed=1)
    first, second = node.epilog(1), node.epilog(2)
    assert [result.port()["deltas"]["link_downed"] for result in (first, second)] == [2, 1]
    assert "link down 2x" in second.messages()[0] and second["verdict"] == "warn"


def test_overlapping_jobs_drain_once_for_the_same_errors(node):
    node.prolog(1)
    node.prolog(2)
    node.port.bump(local_link_integrity_errors=1)
    assert [node.epilog(job)["verdict"] for job in (1, 2)] == ["drain", "ok"]


def test_a_reset_in_mid_job_gives_a_small_delta(node):
    node.port.set(symbol_error=50000, link_downed=200, port_xmit_data=1 << 50)
    node.prolog()
    node.port.set(symbol_error=400, link_downed=0, port_xmit_data=7)
    result = node.epilog()
    deltas = result.port()["deltas"]
    assert (deltas["symbol_error"], deltas["link_downed"], deltas["port_xmit_data"]) == (400, 0, 7)
    assert result["verdict"] == "ok"


def test_a_reboot_in_mid_job_starts_afresh(node):
    node.prolog()
    node.reboot()
    node.port.set(link_downed=12, symbol_error=9000)
    assert node.epilog()["verdict"] == "ok"
    assert not list(node.state.glob("job-*"))
    assert node.job(link_downed=3)["verdict"] == "drain"


def test_a_saturated_counter_is_blind_and_drains_nobody(node):
    node.port.set(symbol_error=65535, port_xmit_wait=2**32 - 1)
    result = node.job()
    assert result["verdict"] == "warn"
    assert result.messages() == ["mlx5_0/1 symbol_error is blind: stuck at its ceiling of 65535"]
    assert "symbol_error" not in result.port()["deltas"]


@pytest.mark.parametrize("text", ["N/A (no PMA)", "", "-1", "18446744073709551615", "12x"])
def test_an_unreadable_counter_is_unknown_and_keeps_its_baseline(node, text):
    node.port.set(link_downed=100)
    node.prolog()
    node.port.set(link_downed=text)
    result = node.epilog()
    assert result.port()["counters"]["link_downed"] is None
    assert result.messages() == ["mlx5_0/1 link_downed unchecked: it cannot be read"]
    node.port.set(link_downed=100)
    assert node.job()["verdict"] == "ok"


@pytest.mark.parametrize("rises, verdict, blame", [
    (dict(symbol_error=20000), "drain", "self"),
    (dict(symbol_error=99), "warn", "self"),
    (dict(symbol_error=2), "ok", None),
    (dict(symbol_error=20000, local_link_integrity_errors=3, link_downed=1), "warn", "self"),
    (dict(local_link_integrity_errors=1), "drain", "self"),
    (dict(link_error_recovery=9), "warn", "self"),
    (dict(link_error_recovery=10), "drain", "self"),
    (dict(port_rcv_errors=9000, port_xmit_discards=9000), "warn", "unknown"),
    (dict(local_ack_timeout_err=10**6), "warn", "unknown"),
    (dict(rnr_nak_retry_err=10**6, out_of_buffer=10**6), "ok", "application"),
    (dict(req_remote_access_errors=10**6), "warn", "application"),
    (dict(VL15_dropped=9, port_rcv_remote_physical_errors=900, req_cqe_flush_error=9), "ok", None),
])
def test_the_default_policy(node, rises, verdict, blame):
    result = node.job(**rises)
    blames = {finding["blame"] for finding in result["findings"] if finding["counter"]}
    assert (result["verdict"], blames) == (verdict, {blame} - {None})


def test_remote_access_errors_in_three_lone_jobs_advise_a_reboot(node):
    def advised(**rises):
        return any("reboot advised" in message for message in node.job(**rises).messages())
    assert not advised(req_remote_access_errors=1)
    assert not advised(port_xmit_data=1 << 30)  # a sound RDMA job ends the run
    assert not advised(req_remote_access_errors=1)
    assert not advised()  # a job without RDMA does not
    assert not advised(req_remote_access_errors=1)
    assert advised(req_remote_access_errors=1)


@pytest.mark.parametrize("rule, rises, verdict", [
    ("link_down]\naction = warn", dict(link_downed=50), "warn"),
    ("link_down]\naction = off", dict(link_downed=50, symbol_error=20000), "ok"),
    ("link_down]\nper_window_with_job = 1", dict(link_downed=1), "drain"),
    ("receive_errors]\naction = drain\nper_job = 50", dict(port_rcv_errors=49), "ok"),
    ("receive_errors]\naction = drain\nper_job = 50", dict(port_rcv_errors=50), "drain"),
    ("congestion]\naction = warn", dict(port_xmit_wait=1), "warn"),
    ("mine]\ncounters = rx_dct_*\nper_window = 5\naction = drain", dict(rx_dct_connect=5), "drain"),
    ("mine]\ncounters = link_downed\naction = info", dict(link_downed=50), "ok"),
])
def test_any_rule_and_limit_can_be_set(node, rule, rises, verdict):
    node.configure(f"[rule {rule}")
    assert node.job(**rises)["verdict"] == verdict


def test_an_epilog_with_no_prolog_judges_since_the_last_look(node):
    node.port.set(link_downed=50)
    result = node.epilog()
    assert result["verdict"] == "ok" and "no prolog" in result.stderr


def test_check_changes_nothing(node):
    node("check")
    assert not node.state.exists()
    node.job()
    before = {path: path.read_bytes() for path in node.state.iterdir()}
    node.port.bump(local_link_integrity_errors=1)
    assert [node("check").status for _ in range(2)] == [1, 1]
    assert {path: path.read_bytes() for path in node.state.iterdir()} == before


def test_a_dry_run_is_recorded_as_such_and_exits_as_the_real_one(node):
    node.configure("dry_run = yes")
    assert node.job(link_downed=3).status == 1
    assert [(record["verdict"], record["dry_run"]) for record in node.history()] == [
        ("ok", True), ("drain", True)]


def test_a_pause_hides_planned_work_for_good(node):
    node.job()
    assert node.run("pause", "1h").returncode == 0
    node.port.set_state("DOWN")
    assert node.job(link_downed=20)["verdict"] == "ok"
    node.port.set_state("ACTIVE")
    node.port.bump(link_downed=20)
    node.run("pause", "0")
    assert node.job()["verdict"] == "ok"
    assert node.job(link_downed=3)["verdict"] == "drain"
