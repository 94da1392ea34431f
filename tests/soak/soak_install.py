"""A new admin's first hour, on guests whose root is a clean Debian 12.

debootstrap makes that root once, in the lab's cache, with Slurm and nothing of railcheck's.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from rig import ROOT, kernel, wait_until
from rig.lab import Lab
from rig.machine import PATH
from rig.slurm import PREFIX, Slurm

CONFIG = "/etc/railcheck/railcheck.conf"
pytestmark = pytest.mark.skipif(not shutil.which("debootstrap", path=PATH) or str(PREFIX) != "/usr",
                                reason="needs debootstrap, and the system's Slurm")


def run(*command, **options):
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          env={"PATH": PATH, "DEBIAN_FRONTEND": "noninteractive"}, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def inside(root, script):
    run("unshare", "--pid", "--fork", f"--mount-proc={root}/proc", "chroot", root, "sh", "-ec",
        f'cd /root; sudo() {{ "$@"; }}; {script}')


@pytest.fixture(scope="module")
def debian():
    root, draft = kernel.CACHE / "debian12", kernel.CACHE / "debian12.new"
    if not root.exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        run("debootstrap", "--variant=minbase", "bookworm", draft)
        (draft / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (draft / "usr/sbin/policy-rc.d").chmod(0o755)
        (draft / "etc/apt/apt.conf.d/rig").write_text(
            'APT::Get::Assume-Yes "true"; APT::Install-Recommends "false";\n')
        inside(draft, "apt-get update; apt-get install slurmd slurm-client iproute2; apt-get clean")
        draft.rename(root)
    return root


@pytest.fixture
def root(debian):
    with tempfile.TemporaryDirectory(dir=kernel.CACHE) as folder:
        root = Path(folder, "root")
        run("cp", "-a", debian, root)
        run("git", "clone", "--bare", ROOT, root / "srv/railcheck.git")
        inside(root, "apt-get update")
        yield root


class InstalledLab(Lab):
    """The guests get nothing from the checkout."""

    def __init__(self, root):
        self.root = root
        (root / kernel.CACHE.relative_to("/") / "kernel/lib/modules").mkdir(parents=True)
        super().__init__()

    def _fill_stage(self):
        (self.stage / "usr/local/sbin").mkdir(parents=True)
        shutil.copy(kernel.HERE / "reset.sh", self.stage / "usr/local/sbin/rig-reset")
        shutil.copytree(self.root / "etc/railcheck", self.stage / "etc/railcheck")
        shutil.copy(self.sandbox.hosts, self.stage / "etc/hosts")


@pytest.fixture
def boot():
    labs = []

    def boot(root):
        labs.append(InstalledLab(root))
        return labs[-1]
    yield boot
    for lab in labs:
        lab.close()


def documented(beginning):
    """The block of commands in docs/install.md that begins so."""
    blocks = re.findall(r"```\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S)
    return next(block for block in blocks if block.startswith(beginning))


def responders(node):
    found = node.run("grep -lx railcheck /proc/[0-9]*/comm", check=False).stdout
    return set(re.findall(r"\d+", found))


def follow_the_readme(lab, plugin):
    slurm = Slurm(lab.sandbox, lab.nodes, lab.shared, cgroups=True)

    def admin(node, command):
        done = node.run(f"SLURM_CONF={slurm.conf(node)} {command}")
        print(done)
        return done.stdout

    assert not responders(lab.n1)
    lab.run(f"sed -i 's/^#dry_run = no/dry_run = yes/' {CONFIG}")
    slurm.plugstack(f"optional {plugin}", lab.nodes)
    slurm.start(PrologFlags="Alloc,DeferBatch")
    said = admin(lab.n1, "railcheck doctor")
    assert "nothing to mend" in said and "dry_run = no" in said and "answers" in said

    assert slurm.submit("true", "-N4").wait().state == "COMPLETED"
    lab.drop_rdma(lab.n2, 0)
    job = slurm.submit("true", "-N3 -x n4").wait()
    assert (job.state, job.starts, slurm.drained()) == ("COMPLETED", ["n[1-3]"], {})
    assert "would have made 1 drain (peer 1)" in admin(lab.n2, "railcheck history")
    assert "would have made 0 drains" in admin(lab.n1, "railcheck history")

    lab.run(f"sed -i 's/^dry_run = yes/dry_run = no/' {CONFIG}")
    job = slurm.submit("true", "-N3").wait()
    assert (job.state, job.starts) == ("COMPLETED", ["n[1,3-4]"])
    assert list(slurm.drained()) == ["n2"] and "railcheck: rxe0/1" in slurm.drained()["n2"]
    assert "node drained, job stopped" in admin(lab.n2, f"railcheck report {job.id}")
    assert "start 2 of 2" in admin(lab.n1, f"railcheck report {job.id}")
    admin(lab.n2, "railcheck history")
    return slurm


def test_the_debs(root, boot, tmp_path):
    run("git", "clone", ROOT, tmp_path / "clone")
    run("make", "deb", cwd=tmp_path / "clone")
    for package in tmp_path.glob("clone/build/*.deb"):
        shutil.copy(package, root / "srv")
    inside(root, "apt-get install /srv/railcheck*.deb")
    assert not list(root.glob("etc/systemd/system/*/railcheck*"))
    lab = boot(root)
    slurm = follow_the_readme(lab, "/usr/lib/slurm/railcheck.so")

    node = lab.n1
    old = responders(node)
    node.run("dpkg -i /srv/railcheck_*.deb")
    assert old and responders(node) and not old & responders(node)
    lab.n3.run("railcheck doctor --scheduler none --nodes n1")
    node.run("dpkg --purge railcheck")
    wait_until(lambda: not responders(node), "the responder to be reaped", timeout=5)
    node.run("! ls -d /var/lib/railcheck && ! ls -d /run/railcheck && ! ls -d /etc/railcheck")
    assert slurm.submit("true", "-w n1").wait().state == "COMPLETED"


def test_make_install(root, boot):
    inside(root, "apt-get install git; git clone file:///srv/railcheck.git; cd railcheck\n"
           + documented("sudo apt-get install gcc") + documented("make\n"))
    lab = boot(root)
    follow_the_readme(lab, "/usr/local/lib/slurm/railcheck.so")
    lab.n1.run("make -C /root/railcheck uninstall")
    wait_until(lambda: not responders(lab.n1), "the responder to be reaped", timeout=5)
    assert lab.n1.run("find /usr/local -name '*railcheck*'").stdout == ""


def test_the_program_is_packaged_without_slurms_headers(root):
    packages = documented("sudo apt-get install gcc").replace("libslurm-dev", "git rpm")
    inside(root, f"""{packages}
        {documented("sudo apt-get install build-essential").splitlines()[0]}
        export CFLAGS=-O0 DEB_BUILD_OPTIONS=noopt
        git clone file:///srv/railcheck.git; cd railcheck
        if make deb; then exit 1; fi
        make deb SPANK=no; make rpm SPANK=no RPMBUILD_FLAGS=--nodeps""")
    built = root.glob("root/railcheck/build/*.[dr][ep][bm]")
    assert sorted(re.sub(r"[-_]\d.*\.", ".", path.name) for path in built) == [
        "railcheck.deb", "railcheck.rpm"]


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="needs rpmbuild")
def test_the_rpms(tmp_path):
    """With Debian's rpmbuild, which knows none of the packages that the spec asks for."""
    run("git", "clone", ROOT, tmp_path)
    run("make", "rpm", "RPMBUILD_FLAGS=--nodeps", cwd=tmp_path)
    main, plugin = sorted(tmp_path.glob("build/*.rpm"))
    assert run("rpm", "-qpc", main) == CONFIG + "\n" and "slurm" not in run("rpm", "-qpR", main)
    assert "/slurm/railcheck.so\n" in run("rpm", "-qpl", plugin)
    assert re.search(r"\(slurm >= (\S+) with slurm < \1.999\)", run("rpm", "-qpR", plugin))
