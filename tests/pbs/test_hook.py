"""The hook against the stand-in `pbs` module. PYTHON2 may name a Python 2.7 to run it on too."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from pbs.mom import OWNER, Mom
from rig import BUILD, sysfs

BEGIN, EPILOGUE, ABORT = "execjob_begin", "execjob_epilogue", "execjob_abort"
PERIODIC, STARTUP = "exechost_periodic", "exechost_startup"
EVENTS = BEGIN, EPILOGUE, ABORT, PERIODIC, STARTUP
DRAIN = {"vnodes": {"n1": {"offline": True, "comment": "railcheck: why"}}, "reject": True}
OFFLINE = {"n1": {"state": 1, "comment": "railcheck: why"}}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acting as the job's owner needs root")


@pytest.fixture(params=[sys.executable, *filter(None, [os.environ.get("PYTHON2")])])
def mom(request):
    with tempfile.TemporaryDirectory() as home:  # the job's owner can't enter pytest's folders
        os.chmod(home, 0o755)
        mom = Mom(Path(home), request.param)
        for name in ("OU", "ER"):
            (mom.home / "spool" / name).touch()
            shutil.chown(mom.home / "spool" / name, OWNER)
        answer(mom, {})
        yield mom


def answer(mom, orders, before="", after=""):
    """Make the program one that notes its arguments and gives these orders."""
    (mom.home / "answer").write_text(json.dumps({"verdict": "ok", "orders": orders}) + "\n")
    mom.script(mom.program, f'printf "%s\\n" "$@" > {mom.home}/arguments\n'
                            f"{before}\ncat {mom.home}/answer\n{after}")


def arguments(mom):
    return (mom.home / "arguments").read_text().splitlines()


def option(mom, name):
    return arguments(mom)[arguments(mom).index(name) + 1]


def spool(mom, name):
    return (mom.home / "spool" / name).read_text()


def untouched(result):
    return not result["rejected"] and not result["vnodes"] and not result["resources_used"]


# What the program is told

@pytest.mark.parametrize("event, command", zip(EVENTS, "prolog epilog epilog health serve".split()))
def test_each_event_runs_its_command(mom, event, command):
    result = mom.fire(event)
    assert arguments(mom)[:5] == [command, "--hook", "--scheduler=pbs", "--node", "n1"]
    assert ("--detach" in arguments(mom)) == (event == STARTUP)
    assert (result["rejected"], result["vnodes"], result["log"]) == (False, {}, "")


def test_the_jobs_identity(mom):
    mom.job.update(id="7[3].ctl.pbs.test", run_count=3,
                   exec_host2="n9.a:1/0*2+n1.a:1/0+n9.a:1/1+10.0.0.5:1/0",
                   exec_vnode="(n9[0]:ncpus=1+n9[1]:ncpus=1)+(n1:ncpus=1)+(n9[1]:ncpus=1)"
                              "+(x:mem=1kb)")
    mom.fire(BEGIN)
    assert [option(mom, name) for name in ("--job", "--user", "--restarts", "--nodes")] == [
        "7[3].ctl.pbs.test", OWNER, "2", "n9,n1,10.0.0.5"]


def test_a_mom_that_is_named_for_an_interface(mom):
    mom.job["exec_host2"] = "n1-mgmt:15002/0+n2-mgmt:15002/0"
    mom.fire(BEGIN)
    assert option(mom, "--nodes") == "n1,n2-mgmt"


def test_a_huge_job_passes_its_hosts_in_a_file(mom):
    names = [f"compute-{number}" for number in range(20000)]
    mom.job.update(exec_host2="+".join(f"{name}.a:15002/0" for name in names),
                   exec_vnode="+".join(f"({name}:ncpus=1)" for name in names))
    answer(mom, {}, f'for last; do :; done; cp "${{last#@}}" {mom.home}/nodes')
    mom.fire(BEGIN)
    assert (mom.home / "nodes").read_text() == ",".join(names)
    assert not list((mom.priv / "hooks/tmp").iterdir())


def test_settings(mom):
    mom.configure(dry_run="yes", state_dir="/a b")
    mom.fire(BEGIN)
    assert "--dry-run" in arguments(mom) and option(mom, "--state-dir") == "/a b"


def test_a_bad_setting_is_named_and_nothing_runs(mom):
    answer(mom, DRAIN)
    mom.configure(dryrun="yes")
    result = mom.fire(BEGIN)
    assert untouched(result) and "dryrun = yes" in result["log"]


def test_log_lines_reach_the_mom(mom):
    answer(mom, {}, r"printf 'warning: a\ninfo: 100%%s \377\nwait: 3\nstray\n' >&2")
    assert mom.fire(BEGIN)["log"].splitlines() == [
        "railcheck: warning: a", "railcheck: info: 100%s  ", "railcheck: error: stray"]


# Orders

@pytest.mark.parametrize("event", [BEGIN, EPILOGUE, ABORT, PERIODIC])
def test_only_a_start_is_ever_rejected(mom, event):
    answer(mom, DRAIN, after="exit 1")
    result = mom.fire(event)
    assert result["vnodes"] == OFFLINE and result["rejected"] == (event == BEGIN)


@pytest.mark.parametrize("reason, comment", [
    ("a\nb", "a b"), ('a"""', 'a"'), ("a\u00e9\0b", "a  b")])
def test_no_reason_loses_the_offline(mom, reason, comment):
    answer(mom, {"vnodes": {"n1[0]": {"offline": True, "comment": reason}}, "reject": True})
    result = mom.fire(BEGIN)
    assert result["rejected"] and result["vnodes"] == {"n1[0]": {"state": 1, "comment": comment}}


def test_no_reject_if_the_offline_fails(mom):
    answer(mom, {"vnodes": {"n1": None}, "reject": True})
    result = mom.fire(BEGIN)
    assert untouched(result) and "failed in set_vnode" in result["log"]


def test_a_failure_after_the_offline_does_not_lose_it(mom):
    answer(mom, {**DRAIN, "note": 5})
    result = mom.fire(EPILOGUE)
    assert result["vnodes"] == OFFLINE and not result["rejected"] and "failed" in result["log"]


def test_without_the_server_a_start_still_explains_itself(mom):
    answer(mom, {"offline_unseen": "railcheck: why", "reject": True})
    result = mom.fire(BEGIN)
    assert result["rejected"] and result["vnodes"] == OFFLINE
    assert mom.fire(EPILOGUE)["vnodes"] == {"n1": {"state": 1}}


def test_without_the_server_every_vnode_is_known(mom):
    mom.given["vnodes"] = ["n1", "n1[0]", "n1[1]"]
    mom.fire(PERIODIC)
    mom.given["vnodes"] = ["n1[0]", "n2"]
    mom.job["exec_vnode"] = "(n1[0]:ncpus=1)+(n2:ncpus=1)"
    answer(mom, {"offline_unseen": "railcheck: why", "reject": True})
    assert mom.fire(BEGIN)["vnodes"] == dict.fromkeys(["n1", "n1[0]", "n1[1]"], {"state": 1})


# A program that misbehaves

@pytest.mark.parametrize("event", EVENTS)
def test_a_missing_program(mom, event):
    mom.program.unlink()
    result = mom.fire(event)
    assert untouched(result) and f"cannot run {mom.program}" in result["log"]


@pytest.mark.parametrize("script, logged", [
    ("kill -SEGV $$", "died of signal 11"),
    ("echo '{\"orders\": {\"reject\": tr'", "failed in begin_job"),
    ("echo 'error: bad config' >&2; exit 2", "error: bad config"),
    ("exec sleep 100", "no answer in time"),
    ("exec sleep 100 >&- 2>&-", "no answer in time"),
    ("echo 'wait: 1000' >&2; exec sleep 100", "no answer in time"),
])
def test_a_broken_program(mom, script, logged):
    mom.set_alarm(3)
    mom.script(mom.program, script)
    result = mom.fire(BEGIN)
    assert untouched(result) and logged in result["log"]


def test_a_program_that_hangs_after_its_answer(mom):
    answer(mom, DRAIN, after="echo 'wait: 0' >&2; exec sleep 100")
    assert mom.fire(BEGIN)["vnodes"] == OFFLINE


def test_the_program_may_ask_for_more_time(mom):
    answer(mom, DRAIN, before="echo 'wait: 0' >&2; echo 'wait: 50' >&2; sleep 2.5")
    assert mom.fire(EPILOGUE)["vnodes"] == OFFLINE


# The owner

@needs_root
@pytest.mark.parametrize("join, file", [("n", "ER"), ("oe", "OU"), ("eo", "ER")])
def test_a_note_on_the_first_host(mom, join, file):
    mom.job["Join_Path"] = join
    answer(mom, {"note": "one; \"two\"\nit's three\n"})
    used = mom.fire(EPILOGUE)["resources_used"]
    assert json.loads(used["railcheck"]) == {"n1": "one, two its three"}
    assert spool(mom, file) == "one; \"two\"\nit's three\n"


def test_a_note_on_a_sister(mom):
    mom.given["primary"] = False
    answer(mom, {"note": "one\n"})
    assert mom.fire(EPILOGUE)["resources_used"] == {"railcheck": '{"n1": "one"}'}
    assert spool(mom, "ER") == ""


@needs_root
@pytest.mark.parametrize("kind", ["symlink", "root's", "fifo"])
def test_a_note_goes_only_where_the_owner_may_write(mom, kind):
    error_file, secret = mom.home / "spool/ER", mom.home / "secret"
    secret.touch(0o660)
    error_file.unlink()
    {"symlink": os.symlink, "root's": os.link,
     "fifo": lambda _, path: os.mkfifo(path, 0o666)}[kind](secret, error_file)
    answer(mom, {**DRAIN, "note": "one\n"})
    assert mom.fire(EPILOGUE)["vnodes"] == OFFLINE
    assert secret.read_text() == ""


# The site's epilogue

@needs_root
def test_the_sites_epilogue_runs_once_on_the_first_host(mom):
    mom.job.update(session_id=44, Exit_status=3)
    mom.script(mom.priv / "epilogue", 'echo "$@"; id -u >&2; exit 2')
    assert "rerun" not in mom.fire(EPILOGUE)
    mom.fire(ABORT)
    mom.given["primary"] = False
    mom.fire(EPILOGUE)
    assert spool(mom, "OU") == f"7.ctl {OWNER} staff solver 44 ncpus=2 cput=00:00:01 workq null 3\n"
    assert spool(mom, "ER") == "0\n"
    mom.given.update(primary=True, checkpointed=True)
    assert mom.fire(EPILOGUE)["rerun"]


@needs_root
def test_an_epilogue_that_others_can_write_is_refused(mom):
    mom.script(mom.priv / "epilogue", "echo ran")
    (mom.priv / "epilogue").chmod(0o775)
    assert "writable by no other" in mom.fire(EPILOGUE)["log"]
    assert spool(mom, "OU") == ""


@needs_root
def test_an_epilogue_that_hangs_does_not_keep_us_from_checking(mom):
    (mom.priv / "config").write_text("$prologalarm 1\n")
    mom.script(mom.priv / "epilogue", "sleep 100")
    answer(mom, DRAIN)
    result = mom.fire(EPILOGUE)
    assert result["vnodes"] == OFFLINE and "epilogue was killed" in result["log"]


# With the real program, and a made-up pbsnodes

class Server:
    def __init__(self, mom):
        self.mom = mom
        shutil.copy(BUILD / "railcheck", mom.program)
        self.port = sysfs.Tree(mom.home / "sys").add_device("mlx5_0").port
        self.settings = {"config": mom.home / "conf", "state_dir": mom.home / "state",
                         "sysfs": mom.home / "sys"}
        mom.configure(**self.settings)
        (mom.home / "bin").mkdir()
        (mom.home / "conf").write_text("[railcheck]\nresume_after_fault = 0\n")
        mom.script(mom.home / "bin/pbsnodes", f"cd {mom.home}; touch asked; cat vnodes")
        self.vnodes = {name: {"state": 0} for name in ("n1", "n1[0]", "n1[1]", "n2", "n3", "n4")}
        self.fire(PERIODIC)

    def fire(self, event):
        (self.mom.home / "asked").unlink(missing_ok=True)
        (self.mom.home / "vnodes").write_text("".join(
            f"{name}\n     Mom = {name[:2]}.pbs.test\n     resources_available.ncpus = 1\n"
            f"     state = {'offline' if vnode['state'] else 'free'}\n"
            + f"     comment = {vnode.get('comment')}\n" * bool(vnode.get("comment")) + "\n"
            for name, vnode in self.vnodes.items()))
        result = self.mom.fire(event)
        for name, change in result["vnodes"].items():
            self.vnodes[name].update(change)
        return result


@pytest.fixture
def server(mom):
    return Server(mom)


def test_a_healthy_job_asks_nothing(server, mom):
    for event in (BEGIN, EPILOGUE, PERIODIC):
        result = server.fire(event)
        assert not result["rejected"] and not result["vnodes"]
        assert not (mom.home / "asked").exists()


def test_a_drain_and_its_end_keep_what_the_admin_set(server):
    server.vnodes["n1"] = {"state": 0, "comment": "rack 4"}
    server.vnodes["n1[1]"] = {"state": 1, "comment": "bad DIMM"}
    server.port.set_state("DOWN")
    result = server.fire(BEGIN)
    assert result["rejected"] and sorted(result["vnodes"]) == ["n1", "n1[0]"]
    reason = server.vnodes["n1[0]"]["comment"]
    assert reason.startswith("railcheck: mlx5_0/1")
    assert server.vnodes["n1"] == {"state": 1, "comment": f"{reason} | before: rack 4"}
    assert not server.fire(PERIODIC)["vnodes"]
    server.port.set_state("ACTIVE")
    server.fire(PERIODIC)
    server.fire(PERIODIC)
    assert [server.vnodes[name] for name in ("n1", "n1[0]", "n1[1]")] == [
        {"state": 0, "comment": "rack 4"}, {"state": 0, "comment": None},
        {"state": 1, "comment": "bad DIMM"}]


def test_a_hang_after_the_drain_is_saved_loses_no_offline(server, mom):
    """The evidence is spent by then, so no later hook would find it again."""
    server.fire(BEGIN)
    history = mom.home / "state/history.jsonl"
    history.unlink()
    os.mkfifo(history)
    with open(os.open(history, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as pipe:
        while pipe.write(bytes(4096)):
            pass
        mom.set_alarm(6)
        server.port.bump(link_downed=3)
        assert "no answer in time" in server.fire(EPILOGUE)["log"]
    assert server.vnodes["n1"]["state"] == 1 and "link down 3x" in server.vnodes["n1"]["comment"]


def test_beyond_the_cap_nothing_is_rejected(server):
    for name in ("n2", "n3"):
        server.vnodes[name] = {"state": 1, "comment": "railcheck: mlx5_0/1 is down"}
    server.port.set_state("DOWN")
    assert untouched(server.fire(BEGIN))


def test_health_undoes_a_drain_that_ranks_beyond_the_cap(server):
    server.port.set_state("DOWN")
    assert server.fire(BEGIN)["rejected"]
    for name in ("a1", "a2"):
        server.vnodes[name] = dict(server.vnodes["n1"])
    for _ in range(2):
        server.fire(PERIODIC)
        assert [name for name, vnode in server.vnodes.items() if vnode["state"]] == ["a1", "a2"]


@pytest.mark.parametrize("event", [BEGIN, EPILOGUE, PERIODIC])
def test_a_dry_run_touches_nothing(server, mom, event):
    mom.configure(dry_run="yes", **server.settings)
    server.fire(BEGIN)
    server.port.set_state("DOWN")
    assert untouched(server.fire(event))
    assert spool(mom, "ER") == ""
