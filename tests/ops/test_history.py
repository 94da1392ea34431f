"""`report` and `history`, on records that real hooks wrote and on made-up weeks of them."""

import json
import time

import pytest

from ops import run_job

HOUR = 3600


def finding(cause="port", severity="drain", device="mlx5_0", **more):
    return {"severity": severity, "blame": "self", "device": device, "port": 1, "peer": None,
            "message": f"{device}/1 is broken", "advice": "Mend it.", "rule": cause,
            "cause": cause if severity == "drain" else None, **more}


def record(age, event="health", fault=None, **more):
    drain = fault and fault["severity"] == "drain"
    return {"time": time.strftime("%FT%TZ", time.gmtime(time.time() - age)), "event": event,
            "node": "n1", "job": None, "verdict": fault["severity"] if fault else "ok",
            "job_action": "stop" if drain and event == "prolog" else "run",
            "reason": "railcheck: " + fault["message"] if drain else None, "outcome": None,
            "dry_run": True, **more, "findings": [fault] if fault else [], "ports": []}


def write(node, records, name="history.jsonl"):
    node.state.mkdir(exist_ok=True)
    (node.state / name).write_text("".join(json.dumps(r, separators=",:") + "\n" for r in records))


def test_report_gives_traffic_errors_verdict_and_advice(node):
    run_job(node, 40, link_downed=1)
    run_job(node, 41, "--user=0", port_xmit_data=2**28, port_rcv_data=2**18, link_downed=4)
    run_job(node, 410)
    text = node.run("report", 41).stdout
    assert text.startswith("job 41 of root: ") and ", ran " in text
    assert "link down 1x" not in text
    for part in ("1 GiB", "1 MiB", "link_downed +4", "n1: drain", "-> Reseat", "job 41\n"):
        assert part in text.replace(".0 ", " ")
    report = node("report", 41)
    assert (report["job"], report["verdict"], report["job_action"]) == ("41", "drain", "run")
    assert report["ports"][0]["deltas"]["link_downed"] == 4
    assert [event["event"] for event in report["events"]] == ["prolog", "epilog"]
    assert node("report")["job"] == "410"


def test_report_follows_a_job_across_restarts(node):
    probes = [{"device": "mlx5_0", "port": 1, "peer": peer, "result": "passed"}
              for peer in ("n3", "n4", "n3")]
    write(node, [record(90, "prolog", finding(), job="7.srv", dry_run=False, outcome="drained"),
                 record(89, "epilog", finding(), job="7.srv", outcome="still drained")],
          "history.1.jsonl")
    write(node, [record(70, "prolog", job="7.srv", peers=probes),
                 record(60, "prolog", job="70.srv"),
                 record(10, "epilog", job="7.srv", job_ms=60000),
                 record(5, "prolog", job="7.srv")])
    text = node.run("report", 7).stdout
    headings = [line for line in text.splitlines() if line.startswith("job ")]
    assert [line.split(", ")[-1] for line in headings] == [
        "stopped in its prolog", "ran 1m", "no epilog yet"]
    assert "start 2 of 3" in headings[1] and "probed: n3,n4\n" in text
    assert text.count("Mend it.") == 1 and "node drained, job stopped" in text
    report = node("report", "7.srv")
    assert [start["verdict"] for start in report["starts"]] == ["drain", "ok", "ok"]
    assert (report["verdict"], report["job_action"]) == ("drain", "stop")


def test_errors_from_before_a_job_are_not_shown_as_its_own(node):
    node.run("health")
    node.port.bump(port_xmit_data=2**28)
    node.run("prolog", "--job=5")
    assert "GiB" not in node.run("report", 5).stdout


def test_a_node_with_nothing_to_say_says_one_line_that_clush_can_fold(node):
    assert node.run("report").stdout == "no record of any job\n"
    assert node.run("history").stdout == "no hook has left a record yet\n"
    run_job(node, 41)
    done = node.run("report", 4)
    assert (done.stdout, done.stderr, done.returncode) == ("no record of job 4\n", "", 2)
    assert node("report", 4)["verdict"] is None
    assert node.run("history", "--job=4").stdout == "no record matches\n"


@pytest.mark.parametrize("filters, jobs", [
    ([], ["1", "2", "3"]),
    (["--since=150m"], ["2", "3"]),
    (["--verdict=ok"], ["4"]),
    (["--verdict=WARN"], ["3"]),
    (["--verdict=drain"], ["1", "2"]),
    (["--verdict=stop"], ["2"]),
    (["--port=mlx5_1/1"], ["2"]),
    (["--port=mlx5_0", "--verdict=drain"], ["1"]),
    (["--job=4"], ["4"]),
    (["--user=root"], ["4"]),
    (["--user=1000"], ["1"]),
])
def test_filters(node, filters, jobs):
    write(node, [record(3 * HOUR, "epilog", finding(), job="1", user=1000),
                 record(2 * HOUR, "prolog", finding(device="mlx5_1"), job="2"),
                 record(HOUR, "epilog", finding(severity="warn"), job="3"),
                 record(60, "epilog", job="4", user=0)])
    assert [event["job"] for event in node("history", *filters)["events"]] == jobs
    rows = node.run("history", *filters).stdout.split("\n\n")[0].splitlines()[1:]
    assert [row.split()[3] for row in rows] == jobs


@pytest.mark.parametrize("option", ["--since=yesterday", "--verdict=bad"])
def test_a_bad_filter_is_named(node, option):
    done = node.run("history", option)
    assert done.returncode == 2 and f"bad {option.split('=')[0]} " in done.stderr


def test_a_standing_fault_is_one_drain_and_one_row(node):
    node.configure("dry_run = yes")
    node.run("health")
    node.port.set_rate("100 Gb/sec (4X EDR)")
    for _ in range(3):
        node.run("health")
    run_job(node, 1)
    run_job(node, 2)
    text = node.run("history").stdout
    assert text.count(" health ") == 1 and "[3 times, until " in text
    assert "would have made 1 drain (port 1) and stopped 2 jobs\n" in text
    assert "would still be drained: railcheck: mlx5_0/1" in text
    assert node("history")["totals"]["drains"] == 0


PORT, PEER, ERRORS = finding("port"), finding("peer"), finding("errors")


@pytest.mark.parametrize("records, drains", [
    ([(90, "health", PORT), (40, "health", PORT)], 1),
    ([(90, "health", PORT), (89, "prolog", None), (40, "health", PORT)], 2),
    ([(90, "health", PORT), (89.98, "prolog", None), (89.9, "health", PORT)], 1),
    ([(90, "prolog", PEER), (89, "epilog", None), (40, "prolog", PEER)], 1),
    ([(90, "prolog", PEER), (89, "prolog", None), (40, "prolog", PEER)], 2),
    ([(90, "epilog", ERRORS), (80, "prolog", None), (70, "health", PORT)], 1),
    ([(90, "epilog", ERRORS), (40, "epilog", ERRORS)], 2),
])
def test_a_dry_run_drains_again_only_after_it_would_have_resumed(node, records, drains):
    write(node, [record(hours * HOUR, event, fault, nodes=2) for hours, event, fault in records])
    totals = node("history")["totals"]["dry_run"]
    assert (totals["drains"], totals["standing"]) == (drains, None)
    assert sum(totals["drains_by_cause"].values()) == drains


def test_real_drains_are_totalled_apart(node):
    write(node, [record(90, "prolog", PORT, dry_run=False, outcome="drained"),
                 record(80, "health", PORT, dry_run=False, outcome="still drained"),
                 record(70, dry_run=False, outcome="resumed", reason="railcheck: it was down")])
    text = node.run("history").stdout
    assert "1 job start, 0 warnings, 1 drain, 1 resume, 1 job stopped\n" in text
    assert "drained, job stopped" in text and "it was down" in text and "dry run" not in text


def test_a_stop_is_listed_by_its_cause_and_ends_the_dry_run(node):
    stop = record(80, "prolog", finding(severity="warn"), dry_run=False, job_action="stop")
    stop["findings"].append(finding(severity="warn", blame="peer", message="n2 is at fault"))
    write(node, [record(90, "prolog", PORT), stop])
    text = node.run("history").stdout
    assert "n2 is at fault" in text and "would have made 1" in text and "would still" not in text


def test_damaged_records_are_passed_over_and_no_escape_reaches_the_terminal(node):
    odd = {"time": 5, "job": "9", "findings": [7, {"severity": "drain"}], "ports": [3], "peers": 1}
    write(node, [odd, [], record(9, "epilog", finding(message="a\x1b[2Jb\n%s"), job="9")])
    with open(node.state / "history.jsonl", "a") as file:
        file.write('{"job":"9","verdict":"warn","ports":[{"dev')
    for command in ("history", "report"):
        done = node.run(command)
        assert done.returncode == 0 and "%s" in done.stdout and "\x1b" not in done.stdout
        assert len(node(command)["events"]) == 2


def test_a_history_that_cannot_be_read_is_not_called_empty(node):
    (node.state / "history.jsonl").mkdir(parents=True)
    for command in ("history", "report"):
        done = node.run(command)
        assert (done.returncode, done.stdout) == (2, "") and "history.jsonl" in done.stderr
