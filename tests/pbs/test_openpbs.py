"""The hook in a real OpenPBS. The scheduler fills the hosts in order, from n1."""

import json
import re
import signal

import pytest

from pbs.openpbs import EXEC, INSTALLER
from rig import wait_until

N3 = ["n3", "n3[0]", "n3[1]"]
DOWN = "railcheck: mlx5_0/1 "


def notes(job):
    """{host: its note}, from `qstat -xf`."""
    return json.loads(job.finish()["resources_used.railcheck"].strip("'"))


def await_offline(pbs, *vnodes):
    wait_until(lambda: sorted(pbs.offline()) == sorted(vnodes), f"just {vnodes} to be offline")
    return pbs.offline()


def queries(pbs):
    """How many requests the server has had from commands or hooks on the hosts."""
    return len(re.findall(r"request received from root@n\d", pbs.log(pbs.hub)))


def count_runs(node):
    """Return a file that gets a line for each run of the program, once it has ended."""
    real, runs = node.local / "real", node.local / "runs"
    node.run(f"cp {node.program} {real}; : > {runs}")
    node.replace_program(f'{real} "$@"; echo "$1" >> {runs}')
    return runs


def await_health(runs):
    """Wait until a whole `health` has run from now, and PBS has applied it."""
    before = runs.read_text().count("health")
    wait_until(lambda: runs.read_text().count("health") >= before + 3, "health")


def test_a_healthy_job_is_left_alone(pbs):
    before = queries(pbs)
    job = pbs.submit("4", "echo out; exit 7")
    status = job.finish()
    assert (status["Exit_status"], status["run_count"]) == ("7", "1")
    assert (job.stdout, job.stderr, notes(job), pbs.offline()) == ("out\n", "", {}, {})
    assert queries(pbs) == before
    for node in pbs.nodes:
        assert node.railcheck("report", job.id).returncode == 0
        assert "railcheck: error" not in pbs.log(node)


@pytest.mark.parametrize("bad, vnodes", [("n1", ["n1"]), ("n2", ["n2.pbs.test"]), ("n3", N3)])
def test_a_bad_host_goes_offline_and_the_job_runs_elsewhere(pbs, bad, vnodes):
    getattr(pbs, bad).port.set_state("DOWN")
    before = queries(pbs)
    job = pbs.submit("3", "", "-r", "n")
    assert job.finish()["Exit_status"] == "0"
    assert len(job.starts) == 1 and bad not in job.starts[0]
    for comment in await_offline(pbs, *vnodes).values():
        assert comment.startswith(DOWN) and job.id in comment
    assert f"moved off {bad}" in job.stderr and "mlx5_0/1" in job.stderr
    assert queries(pbs) > before


@pytest.mark.parametrize("bad, vnode", [("n1", "n1"), ("n2", "n2.pbs.test")])
def test_a_fault_during_the_job(pbs, bad, vnode):
    job = pbs.submit("2", "exit 5", hold=True)
    job.wait_for_script()
    waiting = pbs.submit(f"1:host={bad}")
    getattr(pbs, bad).port.bump(link_downed=3)
    job.release()
    status = job.finish()
    assert (status["Exit_status"], status["run_count"]) == ("5", "1")
    assert "link down 3x" in await_offline(pbs, vnode)[vnode]
    assert list(notes(job)) == [bad] and "mlx5_0/1 link down 3x" in notes(job)[bad]
    assert ("link down 3x" in job.stderr) == (bad == "n1")
    assert "run_count" not in waiting.status


def test_an_output_file_that_is_written_in_place(pbs):
    job = pbs.submit("1", "", "-k", "oed", "-j", "oe", hold=True)
    job.wait_for_script()
    pbs.n1.port.bump(link_downed=3)
    job.release()
    job.finish()
    assert "link down 3x" in job.stdout


def test_release_takes_effect_at_the_next_health(pbs):
    pbs.n3.configure(scheduler_path=f"{EXEC}/bin")
    pbs.n3.environment["PBS_CONF_FILE"] = f"{pbs.n3.local}/pbs/pbs.conf"
    pbs.set_health_interval(1)
    pbs.n3.port.bump(link_downed=10)
    await_offline(pbs, *N3)
    pbs.n3.run(pbs.n3.railcheck_command("release", "--scheduler=pbs"))
    pbs.await_free()


def test_a_job_array(pbs):
    pbs.n1.port.set_state("DOWN")
    array = pbs.submit("1", "", "-J", "1-6")
    array.finish()
    starts = [path.read_text() for path in pbs.shared.glob(array.id.split("[")[0] + "[[]*.starts")]
    assert len(starts) == 6 and not any("n1" in hosts for hosts in starts)
    assert re.search(r", job \d+\[\d\]\.ctl", await_offline(pbs, "n1")["n1"])


def test_jobs_that_share_a_host(pbs):
    first, second = (pbs.submit("1:host=n1", hold=True, place="shared") for _ in range(2))
    first.wait_for_script()
    second.wait_for_script()
    pbs.n1.port.bump(link_downed=3)
    first.release()
    assert "link down 3x" in notes(first)["n1"]
    offline = await_offline(pbs, "n1")
    assert second.status["job_state"] == "R"
    second.release()
    assert second.finish()["Exit_status"] == "0" and "link down 3x" in second.stderr
    assert pbs.offline() == offline


def test_qdel(pbs):
    job = pbs.submit("2", hold=True)
    job.wait_for_script()
    pbs.n2.port.bump(link_downed=3)
    pbs.run("qdel", job.id)
    assert job.finish()["Exit_status"] == "271"
    await_offline(pbs, "n2.pbs.test")


def test_a_failed_start_closes_the_job_on_a_sister(pbs):
    runs = count_runs(pbs.n2)
    counter = pbs.n2.port.path / "counters/link_downed"
    pbs.add_hook("execjob_prologue", f"""
import pbs
if pbs.event().job.run_count == 1:
    open("{counter}", "w").write("3")
    pbs.event().reject("not yet")
""")
    job = pbs.submit("2")
    assert job.finish()["Exit_status"] == "0"
    assert "link down 3x" in await_offline(pbs, "n2.pbs.test")["n2.pbs.test"]
    assert runs.read_text().split() == ["prolog", "epilog"]
    assert job.starts == [["n1", "n3"]]


@pytest.mark.parametrize("bad, vnodes", [("n2", ["n2.pbs.test"]), ("n3", N3)])
def test_health_drains_and_resumes(pbs, bad, vnodes):
    node = getattr(pbs, bad)
    node.configure(resume_after_fault="1s")
    pbs.set_health_interval(1)
    node.port.set_state("DOWN")
    await_offline(pbs, *vnodes)
    node.port.set_state("ACTIVE")
    pbs.await_free()
    assert not any(vnode.get("comment") for vnode in pbs.vnodes().values())
    assert pbs.submit(f"1:host={bad}").finish()["run_count"] == "1"


def test_the_admins_offline_is_never_touched(pbs):
    pbs.configure(resume_after_fault="0")
    runs = count_runs(pbs.n1)
    pbs.run("pbsnodes", "-o", "-C", "new DIMM", "n1")
    pbs.qmgr("set node n3[1] state = offline")
    pbs.set_health_interval(1)
    for state, offline in ("DOWN", N3), ("ACTIVE", ["n3[1]"]):
        pbs.n1.port.set_state(state)
        pbs.n3.port.set_state(state)
        await_health(runs)
        comments = await_offline(pbs, "n1", *offline)
        assert (comments["n1"], comments["n3[1]"]) == ("new DIMM", "")


def test_our_comment_goes_when_the_admin_resumes(pbs):
    runs = count_runs(pbs.n1)
    pbs.set_health_interval(1)
    pbs.n1.port.bump(link_downed=10)
    await_offline(pbs, "n1")
    pbs.run("pbsnodes", "-r", "n1")
    wait_until(lambda: not pbs.vnodes()["n1"].get("comment"), "the comment to go")
    await_health(runs)
    assert pbs.offline() == {}


def test_the_cap_holds_no_job(pbs):
    for node in pbs.nodes:
        node.port.set_state("DOWN")
    job = pbs.submit()
    assert job.finish()["Exit_status"] == "0"
    assert sorted(pbs.offline()) == ["n1", "n2.pbs.test"] and job.starts == [["n3"]]


def test_hosts_that_fail_together_come_back_to_the_cap(pbs):
    runs = [count_runs(node) for node in pbs.nodes]
    for node in pbs.nodes:
        node.port.set_state("DOWN")
    pbs.set_health_interval(1)  # the first `health` runs everywhere at once
    for file in runs:
        await_health(file)
    wait_until(lambda: len({name[:2] for name in pbs.offline()}) == 2, "two hosts to stay offline")


@pytest.mark.parametrize("script, logged", [
    (None, "cannot run"), ("exec sleep 100", "no answer in time"),
    ("echo '\"orders\": {\"a'", "the hook failed in")])
def test_a_broken_program_costs_nothing(pbs, script, logged):
    for node in pbs.n1, pbs.n2:
        node.replace_program(script) if script else node.program.unlink()
    status = pbs.submit("2", "exit 3").finish()
    assert (status["Exit_status"], status["run_count"], pbs.offline()) == ("3", "1", {})
    assert logged in pbs.log(pbs.n1) and logged in pbs.log(pbs.n2)


def test_a_newline_in_a_reason(pbs):
    orders = {"vnodes": {"n1": {"offline": True, "comment": 'railcheck: a\nb """'}}, "reject": True}
    pbs.n1.replace_program(f"cat <<'END'\n{json.dumps({'orders': orders})}\nEND")
    assert pbs.submit().finish()["Exit_status"] == "0"
    assert pbs.offline() == {"n1": 'railcheck: a b "'}


def test_a_stalled_server_loses_no_offline(pbs):
    runs = count_runs(pbs.n3)
    job = pbs.submit("1:host=n3", "exit 4", hold=True)
    job.wait_for_script()
    pbs.n3.port.bump(link_downed=3)
    pbs.stall_server(True)
    job.release()
    wait_until(lambda: "epilog" in runs.read_text(), "the epilog")
    pbs.stall_server(False)
    assert job.finish()["Exit_status"] == "4"
    await_offline(pbs, *N3)
    pbs.set_health_interval(1)
    wait_until(lambda: all("link down 3x" in text for text in pbs.offline().values()), "comments")
    assert sorted(pbs.offline()) == N3


@pytest.mark.parametrize("where", ["hook", "railcheck.conf"])
def test_a_dry_run_touches_nothing(pbs, where):
    if where == "hook":
        pbs.install(dry_run="yes", **pbs.settings)
        pbs.install()  # an update keeps the settings
    else:
        pbs.configure(dry_run="yes")
    pbs.n1.port.set_state("DOWN")
    job = pbs.submit("2")
    status = job.finish()
    assert (status["run_count"], job.stderr, pbs.offline()) == ("1", "", {})
    assert "resources_used.railcheck" not in status
    assert "mlx5_0/1" in pbs.n1.run(pbs.n1.railcheck_command("history")).stdout


def test_the_moms_start_up_starts_the_responder(pbs):
    runs = count_runs(pbs.n1)
    pbs.moms["n1"].kill(signal.SIGHUP)
    wait_until(lambda: "serve" in runs.read_text(), "the start-up event")
    pbs.submit().finish()  # by now PBS has killed all that is left in the hook's process group
    assert pbs.n1.run("ss -Hltn sport = :977").stdout
    pbs.n1.run(pbs.n1.railcheck_command("serve", "--stop"))


SITE_SCRIPT = """#!/bin/sh
echo "${0##*/} $2 $3 $4 $6 $8 $9 ${10} $# $PWD $PBS_JOBDIR $(id) $(umask)"
echo "$7" | tr , '\\n' | cut -d= -f1 | sort
[ "${5:-1}" -gt 0 ] && echo "$1" | tr -d 0-9 >&2
"""


@pytest.mark.parametrize("options", [(), ("-j", "oe", "-A", "physics", "-W", "sandbox=PRIVATE")])
def test_the_sites_scripts_run_as_before(pbs, options):
    def output():
        job = pbs.submit("2", "exit 3", *options)
        assert job.finish()["Exit_status"] == "3"
        return re.sub(r"pbs\.\d+\.ctl\.\w+", "SANDBOX", job.stdout), "" if options else job.stderr
    for node in pbs.n1, pbs.n2:
        for name in "prologue", "epilogue":
            node.write(f"{pbs.home(node)}/mom_priv/{name}", SITE_SCRIPT, 0o755)
    with_hook = output()
    pbs.remove()
    assert with_hook == output()
    assert with_hook[0].count("prologue") == with_hook[0].count("epilogue") == 1


def test_an_epilogue_that_another_hook_has_displaced_stays_so(pbs):
    pbs.n1.write(f"{pbs.home(pbs.n1)}/mom_priv/epilogue", SITE_SCRIPT, 0o755)
    pbs.add_hook("execjob_epilogue", "pass")
    job = pbs.submit()
    job.finish()
    assert job.stdout == ""


def test_install_updates_and_remove_removes(pbs):
    pbs.qmgr("set hook railcheck alarm=400")
    pbs.install()
    assert re.search(r"alarm = 400\b", hook := pbs.qmgr("list hook railcheck"))
    assert "execjob_abort" in hook and "fail_action = none" in hook
    pbs.remove()
    pbs.remove()
    pbs.n1.port.set_state("DOWN")
    assert pbs.submit().finish()["run_count"] == "1"


def test_install_refuses_a_bad_setting(pbs):
    (pbs.shared / "bad").write_text("# fine\ndry_run = maybe\n")
    process = pbs.run(INSTALLER, "install", "--config", pbs.shared / "bad", check=False)
    assert process.returncode == 2 and "bad:2:dry_run = maybe" in process.stderr
