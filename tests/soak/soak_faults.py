"""SIGKILL at 1,000 moments, and every system call and allocation of a hook failing in turn."""

import errno

import pytest

from rig.faults import EVENTS, Victims, sample


@pytest.fixture
def victims(tmp_path):
    return Victims(tmp_path)


def test_sigkill(victims):
    victims.run(victims.kills(1000))


@pytest.mark.parametrize("failure", [errno.ENOMEM, errno.EINTR], ids=errno.errorcode.get)
@pytest.mark.parametrize("event", EVENTS)
def test_each_system_call_fails(victims, event, failure):
    victims.run(victims.calls(event, False, failure))


@pytest.mark.parametrize("event", ["prolog", "epilog"])
def test_a_kind_of_system_call_fails_for_good(victims, event):
    victims.run(victims.calls(event, False, f"{errno.ENOMEM}+"))


@pytest.mark.parametrize("event", ["prolog", "epilog"])
def test_each_allocation_fails(victims, event):
    victims.run(victims.allocations(event, False))


@pytest.mark.parametrize("event", EVENTS)
def test_memory_runs_out_for_good(victims, event):
    victims.run(sample(victims.allocations(event, False, lasting=True), 100))


@pytest.mark.parametrize("event", ["prolog", "epilog"])
def test_no_failure_loses_a_drain(victims, event):
    calls = [trial for trial in victims.calls(event, True, errno.ENOMEM) if trial[2].task == 0]
    victims.run(calls + sample(victims.allocations(event, True), 100))
