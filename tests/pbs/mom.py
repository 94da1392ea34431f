"""One made-up MoM, which runs a hook against the stand-in `pbs` module."""

import json
import os
import pwd
import subprocess
import sys
from pathlib import Path

from rig import ROOT

HOOK = ROOT / "hooks/railcheck_pbs.py"
STANDIN = Path(__file__).parent / "standin/pbs.py"
OWNER = "daemon" if os.geteuid() == 0 else pwd.getpwuid(os.geteuid()).pw_name


class Mom:
    """It is n1, and the first host of a job on n1 and n2, until a test changes `given`."""

    def __init__(self, home, python=sys.executable):
        self.home = home
        self.python = python
        self.priv = home / "mom_priv"
        self.program = home / "railcheck"
        (self.priv / "hooks/tmp").mkdir(parents=True)
        (home / "spool").mkdir()
        self.set_alarm(300)
        self.configure()
        self.job = {
            "id": "7.ctl", "euser": OWNER, "egroup": "staff", "Job_Name": "solver", "run_count": 1,
            "queue": "workq", "Join_Path": "n", "Resource_List": "ncpus=2",
            "exec_host2": "n1.pbs.test:15002/0+n2.pbs.test:15002/0",
            "exec_vnode": "(n1:ncpus=1)+(n2.pbs.test:ncpus=1)"}
        self.given = {"home": str(home), "config": str(self.priv / "hooks/railcheck.CF"),
                      "node": "n1", "primary": True, "vnodes": ["n1", "n2.pbs.test"],
                      "job": self.job}

    def set_alarm(self, seconds):
        (self.priv / "hooks/railcheck.HK").write_text(f"hook_name=railcheck\nalarm={seconds}\n")

    def configure(self, **settings):
        settings["program"] = self.program
        lines = [f"{key} = {value}\n" for key, value in settings.items()]
        (self.priv / "hooks/railcheck.CF").write_text("".join(lines))

    def script(self, path, text):
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def fire(self, event, hook=HOOK):
        path = self.home / "event.json"
        path.write_text(json.dumps({**self.given, "type": event}))
        process = subprocess.run([self.python, "-B", STANDIN, path, hook], check=True, timeout=60,
                                 stdout=subprocess.PIPE, env={"PATH": "/bin:/usr/bin"})
        result = json.loads(process.stdout)
        result["log"] = "\n".join(result["log"])
        return result
