"""The scripts in hooks/, as Prolog=, Epilog= and HealthCheckProgram=."""

import pytest

from rig import ROOT, wait_until


def install_scripts(cluster):
    """Install them as `make install` does, and return their lines for slurm.conf."""
    top = cluster.sandbox.dir
    (top / "etc/railcheck").mkdir(parents=True)
    own = f"{top}/$SLURMD_NODENAME"
    (top / "etc/railcheck/hooks.env").write_text(
        f'RAILCHECK_OPTIONS="--config {own}/railcheck.conf --state-dir {own}/railcheck '
        f'--sysfs {own}/sys"\nexport SLURM_CONF={cluster.slurm.dir}/$SLURMD_NODENAME/slurm.conf\n')
    scripts = {"Prolog": "prolog", "Epilog": "epilog", "HealthCheckProgram": "health"}
    for name in scripts.values():
        text = (ROOT / f"hooks/slurm-{name}.sh").read_text()
        (top / name).write_text(text.replace("@SBINDIR@", str(top))
                                .replace("@SYSCONFDIR@", f"{top}/etc"))
        (top / name).chmod(0o755)
    return {setting: top / name for setting, name in scripts.items()}


@pytest.mark.parametrize("plugin_too", [False, True], ids=["alone", "with-the-plugin"])
def test_prolog_and_epilog(make_cluster, plugin_too):
    cluster = make_cluster(3)
    slurm = cluster.slurm
    if not plugin_too:
        slurm.plugstack("")
    slurm.start(**install_scripts(cluster))

    job = slurm.hold_nodes("-N3")
    cluster.n1.port.bump(link_downed=2)
    cluster.n3.port.bump(link_downed=3)
    assert job.finish().state == "COMPLETED"
    assert list(slurm.drained()) == ["n3"] and "link down 3x" in slurm.drained()["n3"]
    assert job.stderr.count("link down 3x") == 1

    cluster.n2.port.set_state("DOWN")
    job = slurm.submit(options="-N2").wait_requeued()
    assert list(slurm.drained()) == ["n2", "n3"]
    assert (job["Restarts"], job.starts) == ("1", []) and job["Priority"] != "0"


def test_health_drains_and_resumes(make_cluster):
    cluster = make_cluster(1)
    slurm = cluster.slurm
    cluster.configure(resume_after_fault="0s")
    slurm.start(**install_scripts(cluster), HealthCheckInterval=1)
    slurm.submit().wait()
    cluster.n1.port.set_state("DOWN")
    assert wait_until(slurm.drained, "the drain")["n1"].startswith("railcheck: mlx5_0/1")
    cluster.n1.port.set_state("ACTIVE")
    slurm.wait_idle()


@pytest.mark.parametrize("line", ["RAILCHECK=/nonexistent", "if then (", "exit 3",
                                  "RAILCHECK=$SLEEPER RAILCHECK_LIMIT=0.2"])
def test_broken_set_up_costs_nothing(make_cluster, line):
    cluster = make_cluster(1)
    settings = install_scripts(cluster)
    sleeper = cluster.shared / "sleeper"
    cluster.n1.write(sleeper, "#!/bin/sh\nsleep 600\n", 0o755)
    (cluster.sandbox.dir / "etc/railcheck/hooks.env").write_text(f"SLEEPER={sleeper}\n{line}\n")
    cluster.slurm.plugstack("")
    cluster.slurm.start(**settings)
    assert cluster.slurm.submit().wait().state == "COMPLETED"
    assert cluster.slurm.drained() == {}
    by_hand = cluster.n1.run(f"SLURMD_NODENAME=n1 {settings['Prolog']}")
    assert "prolog failed with status" in by_hand.stderr
