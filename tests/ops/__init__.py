"""Tests of what an admin runs and installs: report, history, metrics, doctor and the packages."""


def run_job(node, job, *options, **rises):
    """The hooks of a job on a LoneNode, during which the counters of its first port rise."""
    node.run("prolog", "--job", job, *options)
    node.port.bump(**rises)
    node.run("epilog", "--job", job, *options)


def outcome(report, check, status):
    """The first of doctor's outcomes with this name and status, as "message -> fix"."""
    found = [c for c in report["checks"] if (c["check"], c["status"]) == (check, status)]
    assert found, report["checks"]
    assert status in ("ok", "skip") or found[0]["fix"]
    return f"{found[0]['message']} -> {found[0]['fix']}"


def failures(report):
    return [check["check"] for check in report["checks"] if check["status"] == "fail"]
