"""One QEMU guest of the lab, and the faults that can be made inside it."""

import contextlib
import shlex
import signal
import socket
import threading
import time

from . import PATIENCE, read_text, wait_until
from .machine import Node, Process
from .sandbox import HostProcess, management_address

RAILS = (0, 1)
FREEZER = "/sys/fs/cgroup/freezer/rig"
# On a busy host the guest misjudges the TSC's rate, by as much as 20 times, so it uses the HPET.
KERNEL_OPTIONS = ("console=ttyS0 quiet net.ifnames=0 mitigations=off nokaslr no_timer_check "
                  "tsc=unstable clocksource=hpet cryptomgr.notests init_on_alloc=0 audit=0 "
                  "lsm=capability")
# Guests that other work starves miss their deadlines. Linux ranks sessions by this, not by nice.
RAISE_PRIORITY = "[ ! -e /proc/self/autogroup ] || echo -10 > /proc/self/autogroup;"


class GuestProcess(Process):
    def __init__(self, guest, command):
        super().__init__(guest, command)
        self._boot = guest.boots
        guest.send(self.stem, command)

    @property
    def pid(self):
        """In the guest. It also names the command's session and process group."""
        pid = self.machine.receive(self.stem, "pid", PATIENCE)
        assert pid, f"{self.machine.name} does not answer:\n{self.machine.console}"
        return pid

    def _wait(self, timeout):
        if self._boot != self.machine.boots:
            self.returncode = self.machine.receive(self.stem, "status", 0, 128 + signal.SIGKILL)
        else:
            self.returncode = self.machine.receive(self.stem, "status", timeout)

    def kill(self, number=signal.SIGKILL):
        if self.running:
            self.machine.run(f"kill -{int(number)} -{self.pid}", check=False)


class Guest(Node):
    """Rail R is ethR, rxeR and 10.1R.0.N/24, at MTU 9000. eth2 is the management network."""

    local = "/var/lib/rig"
    program = "/usr/local/sbin/railcheck"
    plugin = "/usr/local/lib/railcheck.so"
    config = "/etc/railcheck/railcheck.conf"
    state_dir = "/var/lib/railcheck"

    def __init__(self, lab, number):
        self.lab = lab
        self.number = number
        self.name = f"n{number}"
        self.hostname = f"host{number}"
        self.address = management_address(number)
        self.paths = {"config": self.config, "state_dir": self.state_dir}
        self.io_dir = lab.sandbox.io_dir
        self.boots = 0
        self.spared = set()  # sessions that the reset between tests leaves alone
        self._boots_set_up = 0
        self._off = False
        self._replies = {}
        self._replied = threading.Condition()
        self._console = lab.sandbox.dir / f"{self.name}.console"
        self._disk = lab.sandbox.shared / f"{self.name}.disk"

    def rail_address(self, rail):
        return f"10.1{rail}.0.{self.number}"

    def tap(self, rail):
        """This guest's switch port on a rail, or on "mgmt": a device of `lab.hub`."""
        return f"{self.name}-{rail}"

    @property
    def console(self):
        return read_text(self._console) + self._qemu.stderr

    # Power

    def power_on(self, kernel, modules, initramfs):
        self._boot_files = kernel, modules, initramfs
        self._off = False
        self._port, theirs = socket.socketpair()
        root, shared = shlex.quote(f"path={self.lab.root}"), self.lab.sandbox.shared
        # With one possible CPU, a busy virtio NIC stops for good: TCG seems to omit barriers then.
        command = f"""{RAISE_PRIORITY}
            exec qemu-system-x86_64 -accel tcg -smp 1,maxcpus=2 -cpu Nehalem,+rdrand -m 768
            -nodefaults -display none -serial file:{self._console}
            -kernel {shlex.quote(str(kernel))} -initrd {shlex.quote(str(initramfs))}
            -append '{KERNEL_OPTIONS} SHARED={shared} MODULES="{modules}"'
            -virtfs local,{root},mount_tag=root,security_model=none,readonly=on,multidevs=remap
            -virtfs local,path={shared},mount_tag=shared,security_model=passthrough
            -chardev socket,id=agent,fd={theirs.fileno()}
            -device virtio-serial,max_ports=2 -device virtserialport,chardev=agent"""
        for index, network in enumerate((*RAILS, "mgmt")):
            mac = f"02:00:00:00:{index:02}:{self.number:02}"
            command += f"""
                -netdev tap,id=net{index},ifname={self.tap(network)},script=no,downscript=no
                -device virtio-net,netdev=net{index},romfile=,mac={mac}"""
        with theirs:
            self._qemu = HostProcess(self.lab.hub, command.replace("\n", " "), [theirs.fileno()])
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _power_cycle(self):
        self._qemu.kill()
        self._qemu.wait()
        self._listener.join()
        self.power_on(*self._boot_files)

    def await_boot(self):
        """Wait for a boot that is under way, and set the guest up."""
        def settled():
            return (self.boots > self._boots_set_up or not self._qemu.running
                    or "Kernel panic" in self.console)
        try:
            wait_until(settled, f"{self.name} to boot", timeout=45)
        except TimeoutError:  # now and then, the emulated kernel locks up early in a warm boot
            self._power_cycle()
            wait_until(settled, f"{self.name} to boot")
        assert self.boots > self._boots_set_up, f"{self.name} did not boot:\n{self.console}"
        self._boots_set_up = self.boots
        self.spared.clear()
        self.run(f"echo {self.hostname} > /proc/sys/kernel/hostname; mkdir -p {self.local}")
        self.reset()
        self.run(f"date -s @{time.time():.3f}")
        self.run(f"[ ! -e {self._disk} ] || {{ tar -C / -xf {self._disk} && rm {self._disk}; }}")

    def reboot_command(self, diskless=False):
        """Reboots at once. The configuration outlives that, and so does the state on a disk."""
        kept = "etc/railcheck" if diskless else "etc/railcheck var/lib/railcheck"
        return f"tar -C / --ignore-failed-read -cf {self._disk} {kept}; busybox reboot -f"

    def reboot(self, diskless=False):
        """A real reboot. Under Slurm, use `slurm.reboot(node)`, which also starts slurmd."""
        self.start(self.reboot_command(diskless))
        self.await_boot()

    def reset(self):
        stage = self.lab.stage
        self.run(["sh", stage / "usr/local/sbin/rig-reset", self.number, stage, *self.spared])

    # The agent

    def _spawn(self, command, keep):
        process = GuestProcess(self, command)
        if keep:
            self.spared.add(process.pid)
        return process

    def send(self, stem, command):
        self._port.sendall(f"{stem}\0{command}\0".encode())

    def receive(self, stem, kind, timeout, default=None):
        with self._replied:
            self._replied.wait_for(lambda: (stem, kind) in self._replies or self._off, timeout)
            return self._replies.get((stem, kind), default)

    def _listen(self):
        with contextlib.suppress(ConnectionError), self._port, self._port.makefile() as lines:
            for stem, kind, value in map(str.split, lines):
                with self._replied:
                    self.boots += kind == "boot"
                    self._replies[stem, kind] = int(value)
                    self._replied.notify_all()
        with self._replied:
            self._off = True
            self._replied.notify_all()

    # Faults. The reset between tests undoes them, and any change to the rails' devices.

    def link(self, rail, state):
        """Set a rail "down" or "up"."""
        wanted = "ACTIVE" if state == "up" else "DOWN"
        self.run(f"ip link set eth{rail} {state} && "
                 f"until grep -q {wanted} /sys/class/infiniband/rxe{rail}/ports/1/state; "
                 "do :; done")

    def flap(self, rail, times=1):
        """Each flap adds one to the port's link_downed."""
        for _ in range(times):
            self.link(rail, "down")
            self.link(rail, "up")

    def netem(self, rail, effect):
        """Spoil what this guest sends, as in "loss 10%" or "delay 50ms"."""
        self.run(f"tc qdisc replace dev eth{rail} root netem {effect}")
        self.lab.on_mend(lambda: self.run(f"tc qdisc del dev eth{rail} root", check=False))

    def sysctl(self, key, value):
        path = "/proc/sys/" + key.replace(".", "/")
        before = self.run(f"cat {path} && echo {value} > {path}").stdout.strip()
        self.lab.on_mend(lambda: self.run(f"echo {before} > {path}", check=False))

    def freeze(self, pid):
        """Hold a process in state D, where SIGKILL stays pending."""
        self.run(f"mkdir -p {FREEZER} && cd {FREEZER} && echo {pid} > cgroup.procs"
                 " && echo FROZEN > freezer.state"
                 " && until grep -q FROZEN freezer.state; do :; done")
        self.lab.on_mend(self.thaw)

    def thaw(self):
        self.run(f"[ ! -e {FREEZER} ] || echo THAWED > {FREEZER}/freezer.state")

    def counter(self, rail, name):
        return int(self.read(f"/sys/class/infiniband/rxe{rail}/ports/1/hw_counters/{name}"))
