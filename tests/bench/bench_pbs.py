"""What railcheck's hook adds to an empty one, in a real MoM, on a node with nine ports.

Both hooks take every event, one after the other. The MoM logs how long each run took.
"""

import re
import shutil
import statistics

import pytest

from pbs.namespaces import NamespaceComplex, need_pbs
from rig import bench, sysfs

JOBS = 30


@pytest.fixture
def pbs():
    need_pbs()
    pbs = NamespaceComplex()
    yield pbs
    pbs.close()


def test_the_hook_against_an_empty_one(pbs):
    pbs.reset()
    for node in pbs.nodes:
        shutil.rmtree(node.paths["sysfs"])
        shutil.rmtree(node.state_dir)
        sysfs.gpu_node(node.paths["sysfs"])
    empty = pbs.add_hook("execjob_begin,execjob_epilogue", "import pbs\npbs.event().accept()\n")
    for _ in range(JOBS):
        assert pbs.submit("1:host=n1").finish()["Exit_status"] == "0"
    log = pbs.log(pbs.n1)
    assert "railcheck: error" not in log
    for event in "begin", "epilogue":
        times = [re.findall(rf"{event}_{hook}_\S+ action=mom_process_hooks walltime=([\d.]+)", log)
                 for hook in ("railcheck", empty)]
        assert [len(samples) for samples in times] == [JOBS, JOBS]
        ours, theirs = (statistics.median(map(float, samples)) for samples in times)
        bench.record(f"PBS {event} event", ours, "an empty hook", theirs)
        bench.record(f"PBS {event} event, added", ours - theirs, at_most=0.015)
