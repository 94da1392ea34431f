"""Verdicts of single prologs on real verbs, without a scheduler."""

import json

import pytest

from rig.peers import about_peers, assert_all_pass, prolog, results, with_faults
from rig.peers import unhurried  # noqa: F401


@pytest.fixture(autouse=True)
def responders(lab, unhurried):  # noqa: F811
    lab.serve()


def verdict(report):
    [finding] = about_peers(report)
    return finding["blame"], report["verdict"], report["job_action"], finding["message"]


def test_healthy_node_remembers_its_peers_once(lab):
    assert_all_pass(prolog(lab.n1), 4)
    stamp = "stat -c %i,%y /var/lib/railcheck/peers.json"
    before = lab.n1.run(stamp).stdout
    assert_all_pass(prolog(lab.n1, job=2), 4)
    assert lab.n1.run(stamp).stdout == before
    assert "peers" not in prolog(lab.n1, "n1", job=3)


def test_one_way_mtu_fault_is_seen_from_both_sides(lab):
    lab.switch_mtu(lab.n2, 0)
    own, other = lab.each(prolog, [lab.n2, lab.n1])
    assert verdict(own)[:3] == ("self", "drain", "stop")
    assert "large transfers fail while small ones pass (read rung)" in verdict(own)[3]
    assert verdict(other)[:3] == ("peer", "warn", "stop")
    assert "(write rung) with n2; n2 is at fault" in verdict(other)[3]
    assert results(own)["n3", "rxe1"] == "passed"


def test_two_node_job_is_decided_by_witnesses_of_each_kind(lab):
    lab.drop_rdma(lab.n1, 0)
    assert verdict(prolog(lab.n1, "n[1-2]"))[:3] == ("config", "warn", "run")
    lab.n1.configure(witnesses="n[3-4]")
    assert verdict(prolog(lab.n1, "n[1-2]"))[:2] == ("self", "drain")

    lab.mend()
    lab.n1.configure()
    lab.n1.run("rm /var/lib/railcheck/peers.json")
    prolog(lab.n1, "n[1-2]")
    prolog(lab.n3, "n[2-3]")
    prolog(lab.n3, "n[3-4]")
    lab.drop_rdma(lab.n1, 0)
    lab.drop_rdma(lab.n3, 1)
    alone, acquainted = lab.each(lambda node: prolog(node, f"n2,{node.name}"), [lab.n1, lab.n3])
    assert verdict(alone)[:3] == ("path", "warn", "stop") and "no witness" in verdict(alone)[3]
    assert verdict(acquainted)[:2] == ("self", "drain")


def test_dead_switch_drains_none_of_its_nodes(lab):
    lab.drop_rdma(lab.n1, 0)
    lab.drop_rdma(lab.n2, 0)
    found = verdict(prolog(lab.n1))
    assert found[:3] == ("fabric", "warn", "stop") and "n2 is cut off too" in found[3]


def test_settings_turn_stops_into_warnings(lab):
    lab.drop_rdma_between(lab.n1, lab.n2, 0)
    lab.drop_rdma(lab.n3, 1)
    lab.n1.configure(on_path_fault="warn", ports="rxe0")
    lab.n3.configure("[rule peer_check]\naction = warn")
    path, own = lab.each(prolog, [lab.n1, lab.n3])
    assert {finding["blame"] for finding in about_peers(path)} == {"path", "config"}
    assert (path["verdict"], path["job_action"]) == ("warn", "run")
    assert verdict(own)[:3] == ("self", "warn", "run")


def test_loss_that_retransmission_hides_is_a_warning(lab):
    lab.n2.netem(0, "loss 5%")
    report = prolog(lab.n2)
    assert (report["verdict"], report["job_action"]) == ("warn", "run")
    assert any("rxe0/1 loses packets" in finding["message"] for finding in report["findings"])


def test_peer_whose_port_is_down_is_avoided(lab):
    prolog(lab.n2, "n2")
    lab.n2.link(0, "down")
    report = prolog(lab.n1)
    assert verdict(report) == ("peer", "warn", "stop",
                               "rxe0/1 cannot reach n2, whose port rxe0/1 is down")
    assert results(report)["n2", "rxe1"] == "passed"


def test_silent_peer_and_slow_names_do_not_cost_the_verdict(lab):
    lab.drop_rdma(lab.n1, 0)
    lab.n1.configure(witnesses="n4")
    lab.n1.run("touch /tmp/slow-names")
    command = with_faults(lab.n1, "prolog", "--job", 1, "--nodes", "n[1-3]", "--json")
    report = json.loads(lab.n1.run(command, check=False).stdout)
    drain, unchecked = about_peers(report)
    assert (drain["blame"], drain["severity"]) == ("self", "drain")
    assert "peer n3 unchecked" in unchecked["message"] and report["elapsed_ms"] < 15000

    lab.drop_management(lab.n3)
    drain, unchecked = about_peers(prolog(lab.n1, "n[1-3]"))
    assert drain["blame"] == "self" and "no responder at 10.77.0.3" in unchecked["message"]


def test_peers_out_of_memory_count_against_nobody(lab):
    for node in (lab.n2, lab.n3):
        node.run(node.railcheck_command("serve", "--stop"))
        node.run(f"touch /tmp/no-memory; {with_faults(node, 'serve', '--detach')}")
    report = prolog(lab.n1)
    assert (report["verdict"], report["job_action"]) == ("warn", "run")
    assert set(results(report).values()) == {"unchecked"}
    assert all("Cannot allocate memory" in finding["message"] for finding in about_peers(report))


def test_own_blocked_driver_call_is_found_by_the_watchdog(lab):
    lab.n1.configure(hang_timeout="3s")
    lab.n1.run("touch /tmp/block")
    command = with_faults(lab.n1, "prolog", "--job", 1, "--nodes", "n[1-2]", "--json")
    report = json.loads(lab.n1.run(command, check=False).stdout)
    assert report["verdict"] == "drain" and "blocked in ibv_create_qp" in report["reason"]


def test_name_pattern_and_a_name_that_leads_back_home(lab):
    lab.n1.configure(peer_name="{node}-m")
    lab.n1.run("printf '10.77.0.2 n2-m\\n127.0.1.1 n3-m\\n' >> /etc/hosts")
    report = prolog(lab.n1)
    assert verdict(report)[1:] == ("warn", "run", "peer n3 unchecked: its address is that of n1")
    assert results(report)["n2", "rxe0"] == "passed"


def test_check_from_outside_the_list_changes_nothing(lab):
    assert_all_pass(lab.n4.railcheck("check", "--nodes", "n[1-3]"), 6)
    assert "peers.json" not in lab.n4.run("ls /var/lib/railcheck").stdout
    report = lab.n4.railcheck("check", "--nodes", "n[1-3]", user="nobody")
    assert "only root" in verdict(report)[3]
