"""`make install`, `make uninstall` and the packages, from a copy of the sources."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from rig import ROOT, wait_until
from rig.machine import PATH

BUILDER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (os.geteuid() == 0)


def run(*command, cwd=None, check=True):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True,
                          env={"PATH": PATH, "CFLAGS": "-O0", "DEB_CFLAGS_APPEND": "-O0"})
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout + done.stderr


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def source():
    """A tree in which an ordinary user has run a plain `make`."""
    with tempfile.TemporaryDirectory() as home:
        tree = Path(home, "railcheck")
        shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns("build", ".*", "tests"))
        if BUILDER:
            run("chown", "-R", "nobody", home)
        make(tree, f"-j{os.cpu_count()}")
        yield tree


def make(source, *arguments, **options):
    return run(*BUILDER, "make", "-s", *arguments, cwd=source, **options)


def test_a_user_installs_under_any_prefix_after_a_plain_make(source):
    prefix = source.parent / "a&b c"
    make(source, "install", f"PREFIX={prefix}")
    assert {"sbin/railcheck", "lib/slurm/railcheck.so", "share/man/man8/railcheck.8",
            "share/man/man5/railcheck.conf.5", "share/bash-completion/completions/railcheck",
            "lib/firewalld/services/railcheck.xml"} <= files(prefix)
    assert run(prefix / "sbin/railcheck", "--version").startswith("railcheck ")
    for name in ("lib/slurm/railcheck.so", "share/railcheck/slurm-prolog.sh",
                 "lib/systemd/system/railcheck-responder.service"):
        assert f"{prefix}/sbin/railcheck".encode() in (prefix / name).read_bytes()
    assert f"{prefix}/share/railcheck/railcheck_pbs.py" in run("cat", *prefix.glob("sbin/*hook"))
    assert run("grep", "-rIE", "@[A-Z]+@", prefix, check=False) == ""
    assert "railcheck" not in run("systemd-analyze", "verify", "--man=no",
                                  *prefix.glob("lib/systemd/system/*"))
    make(source, "uninstall", f"PREFIX={prefix}")
    assert files(prefix) == set()


def test_destdir_leaves_no_mark_and_a_changed_config_is_kept(source):
    stage = source.parent / "stage"
    make(source, "install", f"DESTDIR={stage}", "SPANK=no")
    assert run("grep", "-rl", stage, stage, check=False) == ""
    assert not (stage / "usr/local/lib/slurm").exists()
    assert files(stage / "etc") == {"railcheck/railcheck.conf"}
    (stage / "etc/railcheck/railcheck.conf").write_text("dry_run = yes\n")
    make(source, "install", f"DESTDIR={stage}")
    make(source, "uninstall", f"DESTDIR={stage}")
    assert files(stage) == {"etc/railcheck/railcheck.conf"}
    assert (stage / "etc/railcheck/railcheck.conf").read_text() == "dry_run = yes\n"


def test_a_relative_prefix_is_refused(source):
    assert "must begin with /" in make(source, "install", "PREFIX=here", check=False)


def test_a_responder_is_replaced_and_stopped_and_no_other_is_touched(make_cluster):
    cluster = make_cluster(2)
    one, other = cluster.nodes
    program, script = cluster.shared / "railcheck", ROOT / "contrib/responders"

    def running():
        exes = one.run("readlink /proc/[0-9]*/exe", check=False).stdout.splitlines()
        return [exe for exe in exes if "railcheck" in exe]

    one.run("mount -t tmpfs -o mode=755 none /etc/railcheck", check=False)
    shutil.copy(one.program, program)
    other.run(other.railcheck_command("serve", "--detach"))
    one.run([script, "replace", program])
    assert running() == [str(other.program)]
    one.run([program, "serve", "--detach"])
    program.unlink()
    shutil.copy(one.program, program)
    assert f"{program} (deleted)" in running()
    one.run([script, "replace", program])
    wait_until(lambda: sorted(running()) == sorted(map(str, (other.program, program))), "a new one")
    one.run([script, "stop", program])
    assert running() == [str(other.program)]


def test_the_debs(source):
    make(source, "deb")
    (main,), (plugin,) = source.glob("build/railcheck_*.deb"), source.glob("build/*slurm_*.deb")
    assert "E: " not in run("lintian", "--allow-root", main, plugin)

    def listed(package):
        return set(re.findall(r"^-.* \.(/.*)", run("dpkg-deb", "-c", package), re.M))
    assert {"/usr/sbin/railcheck", "/usr/sbin/railcheck-pbs-hook", "/etc/railcheck/railcheck.conf",
            "/lib/systemd/system/railcheck-health.timer", "/usr/share/man/man8/railcheck.8.gz",
            "/usr/share/railcheck/slurm-health.sh"} <= listed(main)
    assert {path for path in listed(plugin) if "/doc/" not in path} == {
        "/usr/lib/slurm/railcheck.so"}
    assert run("dpkg-deb", "-I", main, "conffiles") == "/etc/railcheck/railcheck.conf\n"
    assert "slurm" not in run("dpkg-deb", "-f", main, "Depends")
    release = run("dpkg-query", "-Wf", "${Version}", "libslurm-dev")[:5]
    assert f"(>= {release})" in run("dpkg-deb", "-f", plugin, "Depends")
    assert f"(<< {release}.999)" in run("dpkg-deb", "-f", plugin, "Depends")
