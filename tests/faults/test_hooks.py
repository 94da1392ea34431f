"""Seeded samples of the faults that tests/soak/soak_faults.py goes through in full."""

import errno

import pytest

from rig.faults import Allocation, Call, Tally, Victim, Victims, sample


@pytest.fixture(scope="module")
def victims(tmp_path_factory):
    return Victims(tmp_path_factory.mktemp("victims"))


def test_the_faults_do_arrive(tmp_path):
    node = Victim(tmp_path)
    node.begin(broken=False)
    assert "Cannot allocate memory" in node.suffer("prolog", Allocation(1)).stderr
    assert "Input/output error" in node.suffer("prolog", Call(0, 3, errno.EIO)).stderr
    assert node.suffer("prolog", Call(1, 9, "kill-hook")).returncode == 137
    process = node.suffer("prolog", Call(2, 9, "kill-caller"))
    assert "worker process failed" in process.stderr and Tally(process.stderr).spoilt


def test_sigkill(victims):
    victims.run(victims.kills(100))


@pytest.mark.parametrize("event", ["prolog", "epilog"])
def test_a_system_call_fails(victims, event):
    victims.run(sample(victims.calls(event, False, errno.ENOMEM), 100))


@pytest.mark.parametrize("event", ["prolog", "epilog"])
def test_an_allocation_fails(victims, event):
    victims.run(sample(victims.allocations(event, False), 50))


def test_an_allocation_fails_while_the_ledger_is_parsed(victims):
    victims.run(victims.allocations("prolog", False)[:60])


@pytest.mark.parametrize("name", ["proc/net/route", "sys/class/net/eth0/speed"])
def test_nothing_false_is_learnt_while_a_file_cannot_be_read(tmp_path, name):
    node = Victim(tmp_path)
    file = tmp_path / name
    saved = file.rename(tmp_path / "unreadable")
    file.mkdir()
    assert node("health")["verdict"] == "ok"
    file.rmdir()
    saved.rename(file)
    result = node.prolog()
    assert result.messages() == [] and result.port("siw0")["watched"]
