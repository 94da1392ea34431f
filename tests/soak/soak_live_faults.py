"""Hooks on real verbs and netlink, with a failure in their own calls or in a peer's responder."""

import errno
import os

import pytest

from rig import wait_until
from rig.faults import INJECT, Call, Tally, assert_probes_pass, sample

TRIALS = int(os.environ.get("TRIALS", 200))  # of each kind
HOOKS = {"prolog": ("prolog", "--job", 1, "--nodes", "n[1-3]"), "health": ("health",)}
READERS = 3  # the hook, and the worker and thread that read sysfs, which soak_faults.py covers


@pytest.fixture
def lab(lab):
    lab.configure(timeout="15s")
    lab.serve()
    return lab


def hook(node, event, prefix=()):
    return node.run([*prefix, *node.railcheck_command(*HOOKS[event], "--hook")], check=False)


def harm_of(fault, process):
    """Status 1 would be a drain, or a stopped job."""
    tally = Tally(process.stderr)
    harmed = process.returncode not in (0, 2) or tally.crashed or tally.blocks or tally.descriptors
    if harmed:
        print(f"{fault}: {process}")
    return bool(harmed)


def assert_recovered(lab):
    assert_probes_pass(lab.n1)
    assert_probes_pass(lab.n2)
    for node in lab.nodes:
        wait_until(lambda: "pid" not in node.run("rdma resource show pd").stdout, "no resources")


@pytest.mark.parametrize("event", HOOKS)
def test_a_failure_in_a_hook(lab, event):
    """An idle node's `health` runs the self-test."""
    def suffer(calls, lasting):
        if calls:
            faults = [call for call in tally.each_call(f"{errno.ENOMEM}{'+' * lasting}")
                      if call.task >= READERS]
        else:
            faults = tally.each_allocation(lasting)
        print(f"{min(TRIALS, len(faults))} of {len(faults)} such as {faults[0]}")
        watch = [] if calls else Call().prefix()[:4]  # for crashes of workers
        return sum(harm_of(fault, hook(lab.n1, event, watch + fault.prefix()))
                   for fault in sample(faults, TRIALS))

    hook(lab.n1, event)
    tally = Tally(hook(lab.n1, event, Call().prefix()).check().stderr)
    assert sum(suffer(calls, lasting) for calls in (True, False) for lasting in (False, True)) == 0
    assert_recovered(lab)


def test_a_lasting_failure_in_a_peers_responder(lab):
    def prolog_against(call):
        responder = lab.n2.start([INJECT, call.task, call.number, call.effect,
                                  *lab.n2.railcheck_command("serve")])
        wait_until(lambda: not responder.running or "railcheck" in lab.n2.run("ss -Htlnp").stdout,
                   "the responder")
        process = hook(lab.n1, "prolog")
        lab.n2.run(f"kill -KILL $(pgrep -P {responder.pid})", check=False)
        return process, Tally(responder.wait().stderr)

    lab.n2.run(lab.n2.railcheck_command("serve", "--stop"))
    faults = [call for call in prolog_against(Call())[1].each_call(f"{errno.ENOMEM}+") if call.task]
    print(f"{min(TRIALS, len(faults))} of {len(faults)} calls")
    harms = 0
    for fault in sample(faults, TRIALS):
        process, tally = prolog_against(fault)
        if tally.crashed:
            print(f"{fault}: the responder crashed")
        harms += harm_of(fault, process) + tally.crashed
    assert harms == 0
    lab.serve()
    assert_recovered(lab)
