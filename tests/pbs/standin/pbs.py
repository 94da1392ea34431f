"""As much of PBS's `pbs` module as the hook uses. test_standin.py holds it to the real one.

    python pbs.py EVENT.json HOOK.py

runs a hook as a MoM would, and prints what came of it. It runs on Python 2.7 too.
"""

import json
import sys
import traceback

EXECJOB_BEGIN, EXECJOB_EPILOGUE, EXECJOB_ABORT = 0x40, 0x100, 0x40000
EXECHOST_PERIODIC, EXECHOST_STARTUP = 0x1000, 0x2000
EVENT_ERROR, EVENT_DEBUG = 0x1, 0x80
ND_FREE, ND_OFFLINE = 0, 1

with open(sys.argv[1]) as file:
    _given = json.load(file)
_result = {"rejected": False, "vnodes": {}, "resources_used": {}, "log": []}
pbs_conf = {"PBS_HOME": str(_given["home"]), "PBS_MOM_HOME": "", "PBS_EXEC": str(_given["home"])}
hook_config_filename = _given["config"] and str(_given["config"])


class _Value(object):
    """PBS's own types are text only through str()."""

    def __init__(self, text):
        self._text = text

    def __str__(self):
        return str(self._text)


class _Used(_Value):
    def __setitem__(self, key, value):
        assert type(value) is str
        _result["resources_used"][key] = value


class vnode(object):
    def __init__(self, name):
        assert type(name) is str
        self.__dict__.update(name=name, state=None, comment=None)

    def __setattr__(self, key, value):
        if key == "comment" and value is not None and (type(value) is not str or not value):
            raise ValueError("bad comment")
        self.__dict__[key] = value
        _result["vnodes"].setdefault(self.name, {})[key] = value


class _Job(object):
    exec_host = Account_Name = interactive = sandbox = jobdir = session_id = Exit_status = None

    def __init__(self, attributes):
        for key, value in attributes.items():
            setattr(self, key, value if isinstance(value, int) else _Value(value))
        self.resources_used = _Used("cput=00:00:01")

    def in_ms_mom(self):
        return _given["primary"] and "True"

    def is_checkpointed(self):
        return _given.get("checkpointed", False)

    def rerun(self):
        _result["rerun"] = True

    def stdout_file(self):
        return str(_given["home"] + "/spool/OU")

    def stderr_file(self):
        return str(_given["home"] + "/spool/ER")


class _Event(object):
    hook_name = "railcheck"

    def __init__(self):
        self.type = globals()[_given["type"].upper()]
        self.vnode_list = {str(name): vnode(str(name)) for name in _given["vnodes"]}
        if _given["type"].startswith("execjob"):
            self.job = _Job(_given["job"])

    def accept(self):
        raise SystemExit(0)

    def reject(self, message):
        _result.update(rejected=True, message=message)
        raise SystemExit(255)


_event = _Event()


def event():
    return _event


def get_local_nodename():
    return str(_given["node"])


def logmsg(level, text):
    _result["log"].append(text)


def _run_hook():
    try:
        with open(sys.argv[2]) as file:
            exec(compile(file.read(), sys.argv[2], "exec"), {"__name__": "__main__"})
    except SystemExit:
        pass
    except Exception:
        _result.update(rejected=True, vnodes={}, exception=traceback.format_exc())
    if any("\n" in (change.get("comment") or "") for change in _result["vnodes"].values()):
        _result.update(rejected=True, vnodes={})


if __name__ == "__main__":
    sys.modules["pbs"] = sys.modules["__main__"]
    _run_hook()
    json.dump(_result, sys.stdout)
