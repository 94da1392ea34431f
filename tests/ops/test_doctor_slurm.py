"""doctor's checks of a real Slurm. With SLURM_PREFIX they meet another release."""

import shutil
import subprocess

import pytest

from ops import failures, outcome
from rig import BUILD, ROOT
from rig.slurm import PREFIX


@pytest.fixture
def cluster(make_cluster):
    cluster = make_cluster(1)
    cluster.configure(min_ports=1, min_rate=400)
    shutil.copy(BUILD / "san/railcheck", cluster.shared / "doctor")
    return cluster


def doctor(cluster):
    node = cluster.n1
    program, node.program = node.program, cluster.shared / "doctor"
    report = node.railcheck("doctor", "--scheduler=slurm")
    node.program = program
    assert report.stderr == ""
    return report


def release(cluster):
    return cluster.slurm.scontrol("--version").split()[1][:5]


def compile_plugin(path, *arguments):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, *arguments], check=True)


def test_plugstack(cluster):
    slurm, node = cluster.slurm, cluster.n1
    slurm.start()
    file = slurm.conf(node).with_name("plugstack.conf")
    report = doctor(cluster)
    assert failures(report) == [] and f"Slurm {release(cluster)}" in outcome(report, "plugin", "ok")

    for text, check, status, advice in [
        (f"#optional {node.plugin}", "plugstack", "fail", f"/slurm/railcheck.so' >> {file} "),
        ("include plugstack.conf", "plugstack", "fail", "does not load railcheck"),
        (f"required {node.plugin}", "plugstack", "fail", "change 'required' to 'optional'"),
        (f"optional {node.plugin} dryrun", "plugstack", "fail", "does not take 'dryrun'"),
        (f"optional {node.plugin} program=/gone", "plugstack", "fail", "cannot run /gone"),
        (f"optional {node.plugin} config=/other", "plugstack", "warn", "doctor --config /other"),
        ("optional /gone/railcheck.so", "plugin", "fail", "install railcheck-slurm"),
        (f"optional {node.config}", "plugin", "fail", "is no Slurm plugin"),
    ]:
        slurm.plugstack(text, [node])
        assert advice in outcome(doctor(cluster), check, status)

    node.write(file.parent / "more/50-rail.conf", f"optional\t{node.plugin}")
    slurm.plugstack("optional other.so\ninclude more/*.conf", [node])
    assert "50-rail.conf loads railcheck" in outcome(doctor(cluster), "plugstack", "ok")


def test_a_plugin_for_another_release_or_cut_short(cluster):
    cluster.slurm.start()
    plugin, source = cluster.shared / "railcheck.so", cluster.shared / "old.c"
    source.write_text("const unsigned plugin_version = 0x140209;")
    compile_plugin(plugin, source)
    cluster.slurm.plugstack(f"optional {plugin}", [cluster.n1])
    advice = outcome(doctor(cluster), "plugin", "fail")
    assert "built for Slurm 20.02" in advice and f"headers of Slurm {release(cluster)}" in advice
    whole = plugin.read_bytes()
    for size in (0, 40, len(whole) // 2):
        plugin.write_bytes(whole[:size])
        assert "is no Slurm plugin" in outcome(doctor(cluster), "plugin", "fail")


@pytest.mark.skipif(str(PREFIX) == "/usr", reason="SLURM_PREFIX names no second Slurm")
def test_doctor_and_slurmd_agree_on_a_plugin_from_the_systems_headers(cluster):
    compile_plugin(cluster.n1.plugin, "-D_GNU_SOURCE", f"-I{ROOT}/plugin", f"-I{BUILD}",
                   *ROOT.glob("plugin/spank/*.c"))
    cluster.slurm.start()
    assert "Incompatible Slurm plugin" in cluster.slurm.log(cluster.n1)
    assert f"{release(cluster)} will not load it" in outcome(doctor(cluster), "plugin", "fail")


@pytest.mark.parametrize("flags, advice", [
    (None, "PrologFlags=Alloc,DeferBatch "),
    ("Alloc,Serial", "PrologFlags=Alloc,Serial,DeferBatch "),
])
def test_prolog_flags(cluster, flags, advice):
    cluster.slurm.start(PrologFlags=flags)
    report = doctor(cluster)
    assert advice in outcome(report, "prologflags", "fail") and report.returncode == 1


def site_script(cluster):
    cluster.n1.write(cluster.shared / "site.sh", "#!/bin/sh\n: railcheck\n", 0o755)
    return cluster.shared / "site.sh"


def test_run_in_job_needs_the_scripts(cluster):
    if not (PREFIX / "include/slurm/slurm.h").read_text().count("PROLOG_FLAG_RUN_IN_JOB"):
        pytest.skip("RunInJob came with Slurm 24.05: set SLURM_PREFIX")
    flags = {"PrologFlags": "Alloc,DeferBatch,RunInJob"}
    cluster.slurm.start(**flags)
    assert "slurm-prolog.sh" in outcome(doctor(cluster), "prologflags", "fail")
    cluster.slurm.start(**flags, Prolog=site_script(cluster), Epilog=site_script(cluster))
    assert failures(doctor(cluster)) == []


def test_scripts_health_and_timeout(cluster):
    slurm, script = cluster.slurm, site_script(cluster)
    slurm.plugstack("")
    slurm.start(PrologEpilogTimeout=20, Prolog=script)
    report = doctor(cluster)
    assert failures(report)[:2] == ["plugstack", "timeout"]
    assert "PrologEpilogTimeout=70 " in outcome(report, "timeout", "fail")
    assert "railcheck-health.timer" in outcome(report, "health", "warn")
    slurm.start(PrologEpilogTimeout=70, Prolog=script, Epilog=script, HealthCheckProgram=script,
                HealthCheckInterval=300)
    report = doctor(cluster)
    assert failures(report) == [] and outcome(report, "health", "ok")


def test_slurmds_memlock(cluster):
    cluster.slurm.start()
    cluster.n1.run("prlimit --memlock=65536 --pid $(pgrep -xo slurmd)")
    advice = outcome(doctor(cluster), "memlock", "warn")
    assert "64 KiB" in advice.replace(".0", "") and "LimitMEMLOCK=infinity" in advice


def test_an_scontrol_that_only_the_admins_path_has(cluster):
    cluster.slurm.start()
    node, own = cluster.n1, cluster.shared / "bin"
    own.mkdir()
    shutil.copy(PREFIX / "bin/scontrol", own)
    node.write(node.config, "min_ports = 1")
    node.run(f"for f in /usr/bin {PREFIX}/bin; do mount --bind /dev/null $f/scontrol; done")
    node.environment["PATH"] = f"{own}:/usr/bin"
    assert "set scheduler_path" in outcome(doctor(cluster), "scheduler", "fail")


def test_a_controller_that_does_not_answer(cluster):
    cluster.slurm.start(MessageTimeout=1)
    cluster.slurm.stop_daemon(cluster.hub)
    report = doctor(cluster)
    assert "scontrol show config" in outcome(report, "scheduler", "fail")
