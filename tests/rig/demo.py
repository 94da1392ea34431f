"""What `contrib/quickstart demo` runs. Everything that it prints is read back from the lab."""

import contextlib
import sys
import textwrap

from .lab import Lab


def say(text=""):
    print(text, flush=True)


def show_job(job):
    restarts = job["Restarts"]
    requeued = "" if restarts == "0" else f"requeued {restarts}x, "
    say(f"   job {job.id}: {requeued}{job.state}; its script started {len(job.starts)}x, "
        f"on {' and '.join(job.starts)}")


def expect(slurm, job, drained):
    show_job(job)
    found = slurm.drained()
    say(f"   drained: {', '.join(found) or 'none'}")
    if job.state != "COMPLETED" or len(job.starts) != 1 or set(found) != drained:
        sys.exit("That is not what should have happened.\n" + "".join(map(slurm.log, slurm.nodes)))


def play(lab, slurm):
    say("\n1. A healthy job on all four nodes.")
    expect(slurm, slurm.submit(options="-N4").wait(), set())

    say("\n2. n2's switch port on rail 0 now has an MTU of 1500, under hosts at 9000. Ping works.")
    lab.switch_mtu(lab.n2, rail=0)
    expect(slurm, slurm.submit(options="-N3").wait(), {"n2"})

    say("\n3. n3's link on rail 1 flaps three times in a job, and is up again before its end.")
    job = slurm.hold_nodes("-N3")
    lab.n3.flap(rail=1, times=3)
    expect(slurm, job.finish(), {"n2", "n3"})

    say("\n$ sinfo -R")
    say(slurm.run("sinfo", "-R").stdout)
    say("The whole reasons:")
    for name, reason in slurm.drained().items():
        say(textwrap.fill(f"{name}  {reason}", 96, subsequent_indent="    "))


def main():
    say("Booting four guests with soft-RoCE on two rails, and Slurm with railcheck.so.")
    with contextlib.closing(Lab()) as lab:
        lab.configure(timeout="30s")  # emulation on a slow machine can need more than the default
        play(lab, lab.use_slurm())


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
