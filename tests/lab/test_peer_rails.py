"""Rails that differ from node to node are paired rightly, and raise no alarm."""

import pytest

from rig.peers import (about_peers, assert_all_pass, large_job, prolog, results,
                       start_sixteen_peers)
from rig.peers import unhurried  # noqa: F401

pytestmark = pytest.mark.usefixtures("unhurried")


def assert_healthy(lab, count=4):
    lab.serve()
    for report in lab.each(prolog, [lab.n1, lab.n2]):
        assert_all_pass(report, count)


def remake_rails(node, commands, netdevs=("eth0", "eth1")):
    links = "; ".join(f"rdma link add rxe{rail} type rxe netdev {netdev}"
                      for rail, netdev in enumerate(netdevs))
    node.run(f"set -e; rdma link delete rxe0; rdma link delete rxe1; {commands}; {links}")


def test_rails_that_cannot_reach_each_other_pair_by_subnet_whatever_their_names(lab):
    remake_rails(lab.n2, "true", ("eth1", "eth0"))
    assert_healthy(lab)


def test_usable_gid_at_a_different_index_on_each_node(lab):
    def shift(node):
        spare = "".join(f"ip address add 172.{16 + node.number}.{i}.1/24 dev eth0; "
                        for i in range(node.number))
        node.run(f"ip address del {node.rail_address(0)}/24 dev eth0; {spare}"
                 f"ip address add {node.rail_address(0)}/24 dev eth0")
    lab.each(shift)
    where = "grep -l :ffff:0a0a:000 /sys/class/infiniband/rxe0/ports/1/gids/[0-9]"
    assert len({process.stdout for process in lab.run(where)}) == 4
    assert_healthy(lab)


def test_ipv6_on_one_rail_and_a_bond_on_the_other(lab):
    lab.each(lambda node: remake_rails(node, f"""
        ip -4 address flush dev eth0; ip address add fd00:10::{node.number}/64 dev eth0 nodad
        ip address flush dev eth1; ip link add bond0 mtu 9000 type bond mode active-backup
        ip link set eth1 down; ip link set eth1 master bond0; ip link set bond0 up
        ip address add {node.rail_address(1)}/24 dev bond0""", ("eth0", "bond0")))
    assert_healthy(lab)


def test_rails_setting_picks_a_vlan_and_leaves_other_ports_out(lab):
    lab.run(lambda node: "ip link add link eth0 name v7 up type vlan id 7; "
                         f"ip address add 10.70.0.{node.number}/24 dev v7")
    lab.drop("ip daddr 10.10.0.0/24")
    lab.configure(rails="10.70.0.0/16")
    assert_healthy(lab, count=2)


def test_routed_rails_pair_by_order_and_are_witnessed_once_reached(lab):
    lab.run(lambda node: "; ".join(
        f"ip -4 address flush dev eth{rail}; ip address add 10.2{rail}.{node.number}.1/24 "
        f"dev eth{rail}; ip route add 10.2{rail}.0.0/16 dev eth{rail}" for rail in (0, 1)))
    assert_healthy(lab)
    lab.drop_rdma(lab.n1, 1)
    assert prolog(lab.n1)["reason"].startswith("railcheck: rxe1/1 RDMA gets no answer")


def test_node_on_another_fabric_is_a_matter_of_configuration(lab):
    lab.n1.run("ip -4 address flush dev eth1; ip address add 10.99.0.1/24 dev eth1")
    lab.drop_rdma(lab.n1, 1)
    lab.serve()
    for report in lab.each(prolog, [lab.n1, lab.n4]):
        assert (report["verdict"], report["job_action"]) == ("warn", "run")
        assert [(f["blame"], f["device"]) for f in about_peers(report)] == [("config", "rxe1")]


def test_node_that_booted_without_a_rail_says_so(lab):
    lab.n1.run("rdma link delete rxe0")
    lab.serve()
    short, whole = lab.each(prolog, [lab.n1, lab.n4])
    [finding] = about_peers(short)
    assert finding["message"] == "this node has 1 working rail, and n2,n3 have 2"
    assert results(short) == {("n2", "rxe1"): "passed", ("n3", "rxe1"): "passed"}
    assert about_peers(whole) == [] and results(whole)["n1", "rxe1"] == "passed"


def test_a_lost_address_and_mtus_that_differ_are_warnings(lab):
    lab.n2.run("ip link set eth0 mtu 1500")
    lab.n4.run("ip -4 address flush dev eth1")
    lab.serve()
    assert any(finding["message"] == "rxe1/1 has no IP address, unlike its rail on n1,n2"
               for finding in prolog(lab.n4)["findings"])
    report = prolog(lab.n1)
    [finding] = about_peers(report)
    assert finding["message"] == "rxe0/1 MTUs differ: the RDMA MTU is 4096 here and 1024 on n2"
    assert set(results(report).values()) == {"passed"} and report["job_action"] == "run"


def test_probes_travel_in_the_traffic_class_of_the_jobs(lab):
    lab.drop("udp dport 4791 ip dscp != 26")
    lab.configure(traffic_class=104)
    assert_healthy(lab)


def test_job_of_10000_nodes_takes_as_many_probes_as_one_of_64(lab):
    addresses = start_sixteen_peers(lab)
    for size in (64, 10000):
        assert_all_pass(prolog(lab.n1, large_job(lab, size, addresses)), 16 * 2)
