"""The NHC check: its function alone, and under the copy of NHC that NHC= names."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from ops import run_job
from rig import ROOT

CHECK = ROOT / "contrib/nhc/railcheck.nhc"
STAND_INS = 'set -f; die() { echo "DIE $2"; }; log() { echo "LOG $*"; }'


def variables(node):
    return {"RAILCHECK": str(node.program), "RAILCHECK_MENDED": str(node.path / "mended"),
            "RAILCHECK_LIMIT": "60"}


def check(node):
    done = subprocess.run(["bash", "-c", f'{STAND_INS}; . "$0"; check_railcheck "$@"', CHECK,
                           *node.command()[1:]], env={**os.environ, **variables(node)},
                          capture_output=True, text=True)
    assert not done.stderr
    return done.returncode, done.stdout


def test_a_fault_fails_the_check_with_its_reason(node):
    assert check(node) == (0, "")
    node.port.set_rate("100 Gb/sec (4X EDR)")
    status, said = check(node)
    assert status == 1 and said.startswith("DIE railcheck: mlx5_0/1 ") and said.count("\n") == 1


def test_what_an_epilog_found_holds_until_the_admin_has_mended_it(node):
    node.configure("dry_run = yes")
    run_job(node, 41, link_downed=3)
    for _ in range(2):
        status, said = check(node)
        assert status == 1 and "link down 3x" in said and "job 41" in said
    mended = node.path / "mended"
    mended.touch()
    assert check(node) == (0, "")
    os.utime(mended, (time.time() - 600,) * 2)
    assert check(node)[0] == 1


def test_a_failure_of_railcheck_drains_nothing(node):
    node.configure("nonsense = 1")
    status, said = check(node)
    assert status == 0 and said.startswith("LOG ") and "nonsense" in said


@pytest.mark.skipif(not os.environ.get("NHC"), reason="NHC does not name a copy of NHC")
def test_real_nhc_marks_the_node_offline_and_back(node):
    nhc, scripts, marks = Path(os.environ["NHC"]), node.path / "scripts", node.path / "marks"
    shutil.copytree(nhc / "scripts", scripts)
    shutil.copy(CHECK, scripts)
    for name in ("offline", "online"):
        (node.path / name).write_text(f'#!/bin/sh\necho {name} "$2" > {marks}\n')
        (node.path / name).chmod(0o755)
    lines = [f"export {key}={value}" for key, value in variables(node).items()]
    lines += ["check_railcheck " + " ".join(node.command()[1:])]
    (node.path / "nhc.conf").write_text("".join(f"* || {line}\n" for line in lines))

    def run():
        status = subprocess.run(
            ["bash", nhc / "nhc", "-c", node.path / "nhc.conf", "-l", "-", f"INCDIR={scripts}",
             "NHC_RM=slurm", "MARK_OFFLINE=1", f"OFFLINE_NODE={node.path}/offline",
             f"ONLINE_NODE={node.path}/online"], start_new_session=True).returncode
        return status, marks.read_text()

    node.configure("resume_after_fault = 0s")
    assert run() == (0, "online \n")
    node.port.set_rate("100 Gb/sec (4X EDR)")
    status, mark = run()
    assert status == 1 and mark.startswith("offline railcheck: mlx5_0/1 ")
    node.port.set_rate("400 Gb/sec (4X NDR)")
    assert run() == (0, "online \n")
