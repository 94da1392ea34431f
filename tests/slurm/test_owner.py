"""The job's owner is told what happened, and root writes nothing where the owner points."""

import os

import pytest

from rig import wait_until

NOBODY = 65534


def flap_in(job, node):
    node.port.bump(link_downed=3)
    return job.finish()


def test_error_file_names_the_node_and_the_link(cluster):
    job = flap_in(cluster.slurm.hold_nodes("-N2", "printf 'MPI error' >&2"), cluster.n2)
    own, note = job.stderr.split("\n", 1)
    assert own == "MPI error" and job.stdout == ""
    assert all(line.startswith("railcheck: ") for line in note.splitlines())
    assert "n2" in note and "mlx5_0/1 link down 3x" in note


def test_error_file_with_a_pattern_in_its_name(cluster):
    job = cluster.slurm.hold_nodes("-w n1 -J 'my job' --error=%x-%u-%j.log")
    flap_in(job, cluster.n1)
    assert "link down 3x" in (cluster.shared / f"my job-nobody-{job.id}.log").read_text()


def test_default_output_of_an_array_task_and_of_a_heterogeneous_job(cluster):
    slurm, script = cluster.slurm, "touch $$.up; until [ -e go ]; do sleep 0.1; done"
    slurm.run("sbatch", "--array=7", "-w", "n1", "--wrap", script, user="nobody")
    slurm.submit_heterogeneous(script, "-w n2", "-w n3")
    wait_until(lambda: len(list(cluster.shared.glob("*.up"))) == 2, "both jobs")
    wait_until(lambda: "Prolog" not in slurm.run("squeue", "-o%r").stdout, "every prolog")
    cluster.n1.port.bump(link_downed=3)
    cluster.n3.port.bump(link_downed=3)
    (cluster.shared / "go").touch()
    slurm.wait_empty()
    assert "node n1" in (cluster.shared / "slurm-1_7.out").read_text()
    assert "node n3" in (cluster.shared / "slurm-2.out").read_text()


def test_requeued_job_says_why(known):
    known.n1.port.set_state("DOWN")
    job = known.slurm.submit(options="--comment=mine --hold")
    known.slurm.scontrol("update", f"JobId={job.id}", "AdminComment=the site's")
    known.slurm.scontrol("release", job.id)
    comment = job.wait_requeued()["AdminComment"]
    assert comment.startswith("the site's railcheck: ") and "n1: mlx5_0/1" in comment
    assert job["Comment"] == "mine"


@pytest.mark.parametrize("kind", ["symlink", "hard-link", "fifo", "linked-folder"])
def test_error_file_that_was_swapped(cluster, kind):
    folder, victim = cluster.shared / "logs", cluster.shared / "roots/err"
    for path in (folder, victim.parent):
        path.mkdir()
    os.chown(folder, NOBODY, NOBODY)
    victim.write_text("root's\n")
    job = cluster.slurm.hold_nodes(f"-w n1 --error={folder}/err")
    (folder / "err").unlink()
    if kind == "symlink":
        (folder / "err").symlink_to(victim)
    elif kind == "hard-link":
        (folder / "err").hardlink_to(victim)
    elif kind == "fifo":
        os.mkfifo(folder / "err", 0o666)
    else:
        folder.rmdir()
        folder.symlink_to(victim.parent)

    assert flap_in(job, cluster.n1).state == "COMPLETED"
    assert victim.read_text() == "root's\n"
    assert list(cluster.slurm.drained()) == ["n1"]
    log = cluster.slurm.log(cluster.n1)
    assert "cannot tell the owner" in log and "did not end" not in log


@pytest.mark.skipif(not os.path.exists("/dev/fuse"), reason="needs FUSE")
def test_error_file_on_a_hung_file_system(cluster):
    folder = cluster.shared / "logs"
    folder.mkdir()
    os.chown(folder, NOBODY, NOBODY)
    cluster.configure(timeout="3s")
    job = cluster.slurm.hold_nodes(f"-w n1 --error={folder}/err")
    cluster.n1.start(  # a FUSE mount whose server never answers
        "exec 3<>/dev/fuse; mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,"
        f"allow_other hung {folder} && echo mounted && exec sleep infinity").wait_for("mounted")

    assert flap_in(job, cluster.n1).state == "COMPLETED"
    assert list(cluster.slurm.drained()) == ["n1"]
    log = cluster.slurm.log(cluster.n1)
    assert "could not be written in time" in log and "did not end" not in log
