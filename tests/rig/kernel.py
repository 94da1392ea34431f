"""The guests' kernel and initramfs, made from Debian's kernel package and kept in a cache."""

import hashlib
import lzma
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .machine import PATH

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "railcheck"
# Loaded at boot. Any other module of the package can be loaded with modprobe.
MODULES = """virtio_pci virtio_net virtio_console 9p 9pnet_virtio overlay crc32_generic rdma_rxe
             rdma_ucm ib_uverbs sch_netem 8021q bonding dummy""".split()
PARAMETERS = {"bonding": "max_bonds=0", "dummy": "numdummies=0"}


def _run(*arguments, **options):
    return subprocess.run(arguments, check=True, text=True, stdout=subprocess.PIPE,
                          env={**os.environ, "PATH": PATH}, **options).stdout


def _unpack(target):
    """Unpack the package without installing it."""
    _run("apt-get", "-qq", "update")  # an old list names a kernel that is gone from the archive
    package = re.search(r"linux-image-\d\S+", _run("apt-cache", "depends", "linux-image-amd64"))[0]
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        tree = Path(scratch) / "tree"
        _run("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package, cwd=scratch)
        _run("dpkg-deb", "-x", next(Path(scratch).glob("*.deb")), tree)
        _run("depmod", "-b", tree, package.removeprefix("linux-image-"))
        # Decompressing under emulation would take longer than all the rest of the boot.
        packed = next(tree.glob("boot/vmlinuz-*")).read_bytes()
        image = lzma.LZMADecompressor().decompress(packed[packed.index(b"\xfd7zXZ\0"):])
        (tree / "vmlinux").write_bytes(image)
        tree.rename(target)


def _build_initramfs(kernel, target):
    release = next(kernel.glob("lib/modules/*")).name
    needed = _run("modprobe", "-d", kernel, "-S", release, "--show-depends", "-a", *MODULES)
    modules = [Path(path) for path in dict.fromkeys(re.findall(r"insmod (\S+)", needed))]
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        tree = Path(scratch) / "tree"
        (tree / "bin").mkdir(parents=True)
        shutil.copy("/bin/busybox", tree / "bin")
        shutil.copy(HERE / "init.sh", tree / "init")
        _run("cc", "-O2", "-o", tree / "agent", HERE / "agent.c")
        for module in modules:
            shutil.copy(module, tree)
        # A module for a feature that the emulated processor lacks refuses to load.
        (tree / "modules.sh").write_text("".join(
            f"insmod /{m.name} {PARAMETERS.get(m.stem, '')} || true\n" for m in modules))
        _run("find . | cpio --quiet -o -H newc > ../initramfs", shell=True, cwd=tree)
        (Path(scratch) / "initramfs").rename(target)


def prepare():
    """Return the paths of the kernel, its modules and the initramfs. Hold the lab's lock."""
    kernel = CACHE / "kernel"
    if not kernel.exists():
        _unpack(kernel)
    sources = b"".join((HERE / name).read_bytes() for name in ("init.sh", "agent.c", "kernel.py"))
    initramfs = kernel / f"initramfs-{hashlib.sha256(sources).hexdigest()[:12]}"
    if not initramfs.exists():
        _build_initramfs(kernel, initramfs)
    return kernel / "vmlinux", kernel / "lib/modules", initramfs
