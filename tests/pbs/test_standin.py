"""The stand-in `pbs` module behaves as the real one: the same hooks give the same results."""

import json

import pytest

from pbs.mom import Mom

PREAMBLE = """
import json, pbs
e = pbs.event()
job = e.job
def raises(work):
    try:
        work()
    except Exception:
        return True
    return False
def offline(comment):
    e.vnode_list["n1"] = vnode = pbs.vnode("n1")
    vnode.state = pbs.ND_OFFLINE
    vnode.comment = comment
if job.run_count != 1 or pbs.get_local_nodename() != "n1":
    e.accept()
"""
# The hook, then whether the start is rejected, and which vnodes go offline.
EFFECTS = {
    "accept": ("e.accept(); offline('late')", False, {}),
    "offline": ("offline('a, \"b\" = [c].d'); e.accept()", False, {"n1": 'a, "b" = [c].d'}),
    "offline and reject": ("offline('why'); e.reject('no')", True, {"n1": "why"}),
    "no comment": ("offline(None); e.reject('no')", True, {"n1": ""}),
    "exception": ("offline('why'); 1 / 0", True, {}),
    "empty comment": ("offline('')", True, {}),
    "newline": ("offline('two\\nlines'); e.accept()", True, {}),
}
FACTS = """
facts = [pbs.EXECJOB_BEGIN, pbs.EXECJOB_EPILOGUE, pbs.EXECJOB_ABORT, pbs.EXECHOST_PERIODIC,
         pbs.EXECHOST_STARTUP, pbs.EVENT_ERROR, pbs.EVENT_DEBUG, pbs.ND_FREE, pbs.ND_OFFLINE,
         e.type, raises(lambda: e.alarm), sorted(e.vnode_list.keys()), "n9" in e.vnode_list,
         e.vnode_list["n1"].state, e.vnode_list["n1"].comment, pbs.pbs_conf["PBS_MOM_HOME"],
         job.exec_host, str(job.exec_host2), str(job.exec_vnode), job.run_count, job.in_ms_mom(),
         job.is_checkpointed(), job.Job_Name == str(job.Job_Name), str(job.Join_Path),
         str(job.queue), job.interactive, job.sandbox, job.Account_Name, job.Exit_status,
         pbs.hook_config_filename]
with open(%r, "w") as file:
    json.dump(facts, file)
"""


def fire_standin(tmp_path, script):
    (tmp_path / "hook.py").write_text(PREAMBLE + script)
    mom = Mom(tmp_path)
    mom.given["config"] = None
    return mom.fire("execjob_begin", tmp_path / "hook.py")


@pytest.mark.parametrize("case", EFFECTS)
def test_effects_in_the_standin(tmp_path, case):
    script, rejected, offline = EFFECTS[case]
    result = fire_standin(tmp_path, script)
    assert result["rejected"] == rejected
    assert {name: change["comment"] or "" for name, change in result["vnodes"].items()} == offline


@pytest.mark.parametrize("case", EFFECTS)
def test_effects_in_pbs(pbs, case):
    script, rejected, offline = EFFECTS[case]
    pbs.add_hook("execjob_begin", PREAMBLE + script)
    assert pbs.submit().finish()["run_count"] == ("2" if rejected else "1")
    assert pbs.offline() == offline


def test_both_show_a_hook_the_same(pbs, tmp_path):
    real, standin = pbs.shared / "facts", tmp_path / "facts"
    pbs.add_hook("execjob_begin", PREAMBLE + FACTS % str(real))
    pbs.submit("1:host=n1+1:host=n2").finish()
    assert "exception" not in fire_standin(tmp_path, FACTS % str(standin))
    assert json.loads(standin.read_text()) == json.loads(real.read_text())
