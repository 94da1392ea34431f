"""What railcheck adds to the start of a one-node job under real Slurm."""

import re
import shutil
import time
from datetime import datetime
from statistics import median

from rig import BUILD, bench, sysfs, wait_until


def test_submit_to_script_start(make_cluster):
    cluster = make_cluster(1)
    slurm, node = cluster.slurm, cluster.n1
    node.paths["sysfs"] = sysfs.gpu_node(node.local / "nine-ports").path
    empty = shutil.copy(BUILD / "tests/bench/libempty_spank.so", node.local)
    slurm.start()

    def time_job(from_allocation):
        slurm.wait_idle()
        began = time.time()
        job = slurm.submit("date +%s.%N")
        wait_until(lambda: job.stdout, "the script")  # by its file: asking Slurm would slow it
        assert job.wait().state == "COMPLETED"
        allocated = re.search(rf"\[(\S+)\] sched\S* .*JobId={job.id} ", slurm.log(cluster.hub))[1]
        from_allocation.append(float(job.stdout) - datetime.fromisoformat(allocated).timestamp())
        return float(job.stdout) - began

    def with_railcheck():
        slurm.plug()
        return time_job(ours_allocated)

    def with_empty_plugin():
        slurm.plugstack(f"optional {empty}", [node])
        return time_job(theirs_allocated)

    ours_allocated, theirs_allocated = [], []
    ours, theirs = bench.interleave(with_railcheck, with_empty_plugin, rounds=20)
    assert "error: railcheck" not in slurm.log(node)
    baseline = "an empty SPANK prolog"
    bench.record("submit to script start, nine ports", ours, baseline, theirs, at_most=1.1)
    # Most of that is the wait for slurmctld's next scheduling pass, which would hide a slow hook.
    bench.record("  of which after the allocation", median(ours_allocated), baseline,
                 median(theirs_allocated))
