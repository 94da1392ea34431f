"""railcheck's own troubles are logged, and cost no job and no node."""

import re


def assert_runs(cluster, logged):
    job = cluster.slurm.submit(options="-w n1").wait()
    assert (job.state, job["Restarts"], job.starts) == ("COMPLETED", "0", ["n1"])
    assert cluster.slurm.drained() == {}
    assert re.search(f"railcheck: .*{logged}", cluster.slurm.log(cluster.n1))


def test_broken_config(known):
    known.n1.configure("timeot = 5s")
    known.n1.port.set_state("DOWN")
    assert_runs(known, r"railcheck.conf:\d+: .*timeot")


def test_read_only_state_folder(known):
    state = known.n1.state_dir
    known.n1.run(f"mount --bind -o ro {state} {state}")
    assert_runs(known, "Read-only file system")


def test_state_folder_that_cannot_be_made(cluster):
    cluster.slurm.plug(f"state_dir={cluster.n1.config}/state")
    assert_runs(cluster, "Not a directory")


def test_epilog_with_no_prolog(make_cluster):
    cluster = make_cluster(2)
    cluster.slurm.start(PrologFlags=None)  # n2 runs no prolog for a job that starts no step there
    cluster.n2.port.set(link_downed=50, symbol_error=9000)
    assert cluster.slurm.submit(options="-N2").wait().state == "COMPLETED"
    assert cluster.slurm.drained() == {}
    assert re.search("railcheck: .*no prolog", cluster.slurm.log(cluster.n2))
