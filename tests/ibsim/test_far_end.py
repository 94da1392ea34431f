"""The switch's end of a node's cable, over real MADs. n10 is on port 3 of leaf1."""

import signal

import pytest

from rig import ibsim


def job(nodes, during=lambda: None, job_id=1):
    """Run a job's hooks on the nodes, and return the epilogs' reports."""
    for node in nodes:
        assert node.railcheck("prolog", "--job", job_id)["verdict"] != "drain"
    during()
    return [node.railcheck("epilog", "--job", job_id) for node in nodes]


def messages(report):
    return "\n".join(finding["message"] for finding in report["findings"])


@pytest.mark.parametrize("counter, count", [
    ("SymbolErrorCounter", 5000), ("LinkDownedCounter", 3), ("LinkErrorRecoveryCounter", 10),
    ("LocalLinkIntegrityErrors", 1)])
def test_errors_at_the_switch_drain_that_node_alone(fabric, counter, count):
    nodes = [fabric.node(name) for name in ("n9", "n10", "n11")]
    left, victim, right = job(nodes, lambda: fabric.set_counters("leaf1", 3, **{counter: count}))
    assert (victim["verdict"], victim.returncode) == ("drain", 1)
    assert "mlx5_0/1" in victim["reason"] and "switch leaf1 port 3" in victim["reason"]
    assert (left["verdict"], right["verdict"]) == ("ok", "ok")


def test_slurm_shows_the_cable_in_its_reason(cluster):
    hub = cluster.hub
    with ibsim.Fabric(leaves=1, hosts=5, spines=1, on=hub) as fabric:
        def health():
            for node in (fabric.node(each.name) for each in cluster.nodes):
                node.configure(cluster.n1.base_config)
                settings = {**fabric.environment(node.name), "SLURM_CONF": cluster.slurm.conf(hub)}
                hub.run(["env", "-C", fabric.dir, *(f"{k}={v}" for k, v in settings.items()),
                         *node.command("health", "--scheduler=slurm")], check=False)
                fabric.free_slots()
        health()
        fabric.set_counters("leaf0", 3, SymbolErrorCounter=5000)
        health()
    (name, reason), = cluster.slurm.drained().items()
    assert name == "n2" and "switch leaf0 port 3" in reason


def test_old_errors_and_cleared_counters_drain_nobody(fabric):
    node = fabric.node("n10")
    fabric.set_counters("leaf1", 3, SymbolErrorCounter=5000, LinkDownedCounter=40)
    assert job([node])[0]["verdict"] == "ok"
    report, = job([node], lambda: fabric.set_counters("leaf1", 3, SymbolErrorCounter=0,
                                                      LinkDownedCounter=0), job_id=2)
    assert report["verdict"] == "ok"


def test_a_pegged_switch_counter_is_blind(fabric):
    fabric.set_counters("leaf1", 3, SymbolErrorCounter=65535)
    report = fabric.node("n10").railcheck("health")
    assert report["verdict"] == "warn"
    assert "blind" in messages(report) and "leaf1 port 3" in messages(report)


def test_a_flap_seen_from_both_ends_counts_once(fabric):
    node = fabric.node("n10")

    def flap_twice():
        node.port.bump(link_downed=2)
        fabric.set_counters("leaf1", 3, LinkDownedCounter=2, SymbolErrorCounter=5000)
    report, = job([node], flap_twice)
    assert report["verdict"] == "warn"
    assert messages(report).count("link down") == 1 and "link down 2x" in messages(report)


def test_a_moved_cable_starts_a_new_baseline(fabric):
    node = fabric.node("n10")
    fabric.set_counters("leaf2", 13, SymbolErrorCounter=5000, LinkDownedCounter=40)

    def move():
        fabric.console('Unlink "n10"[1]', 'Link "n10"[1] "leaf2"[13]')
        node.await_active()
    assert job([node], move)[0]["verdict"] == "ok"
    report, = job([node], lambda: fabric.set_counters("leaf2", 13, SymbolErrorCounter=9000), 2)
    assert report["verdict"] == "drain" and "switch leaf2 port 13" in report["reason"]


def test_a_link_at_1x_drains(fabric):
    node = fabric.node("n10")

    def narrow():
        fabric.stop_opensm()  # it would widen the link again
        node.run("ibportstate", "-D", "0", "1", "width", "1")
        node.copy_link()
    report, = job([node], narrow)
    assert report["verdict"] == "drain" and "rate 25 Gb/s" in report["reason"]
    assert "runs at 1x" in messages(fabric.node("n40").railcheck("trace", node.lid))


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_no_subnet_manager_is_needed(fabric, blow):
    node, peer = fabric.node("n10"), fabric.node("n40")
    fabric.opensm.send_signal(blow)
    assert job([node])[0]["verdict"] == "ok"
    assert node.railcheck("trace", peer.lid)["traces"][0]["back"]["outcome"] == "arrived"


def test_a_link_that_no_subnet_manager_brings_up_is_a_warning(fabric):
    node = fabric.node("n10")

    def flap():
        fabric.stop_opensm()
        fabric.console('Unlink "n10"[1]', 'ReLink "n10"[1]')
        node.copy_link()
    report, = job([node], flap)
    assert report["verdict"] == "warn" and "INIT" in messages(report)


@pytest.mark.parametrize("attribute", [0x11, 0x15, 0x12], ids=["node", "port", "counters"])
def test_a_silent_switch_is_unchecked_and_left_alone(fabric, attribute):
    node = fabric.node("n10")
    fabric.console(f'Error "leaf1" 100 {attribute}')
    report = node.railcheck("prolog", "--job", 1)
    assert report["verdict"] == "warn" and "switch port unchecked" in messages(report)
    reports = []
    assert fabric.count_mads(lambda: reports.append(node.railcheck("epilog", "--job", 1))) == 0
    assert "switch port unchecked" in messages(reports[0])

    fabric.console('Error "leaf1" 0')
    node.port.bump(link_downed=1)
    assert "unchecked" not in messages(node.railcheck("health"))


def test_lost_mads_drain_nobody(fabric):
    nodes = [fabric.node(f"n{number}") for number in range(8, 16)]
    fabric.console('Error "leaf1" 30')
    for job_id in range(5):
        assert all(report["verdict"] != "drain" for report in job(nodes, job_id=job_id))


@pytest.mark.parametrize("change, said", [
    (lambda node: node.configure("switch_counters = no"), ""),
    (lambda node: node.device.write("node_guid", "0200:0000:0000:0bad"), ""),
    (lambda node: node.port.write("link_layer", "Ethernet"), ""),
    (lambda node: node.port.write("cap_mask", "0x2651ec48"), "no QP0"),
    (lambda node: (node.device.pci.path / "driver").symlink_to("../hfi1"), "Omni-Path"),
], ids=["switched off", "another adapter", "Ethernet", "virtual function", "Omni-Path"])
def test_no_mad_is_sent_where_there_is_nothing_to_ask(fabric, change, said):
    node = fabric.node("n10")
    change(node)
    reports = []
    assert fabric.count_mads(lambda: reports.append(node.railcheck("health"))) == 0
    assert reports[0]["verdict"] == "ok" and said in messages(reports[0])


def mads_of_two_hooks(fabric):
    node = fabric.node("n10")
    return [fabric.count_mads(lambda: node.railcheck(hook, "--job", 1))
            for hook in ("prolog", "epilog")]


def test_a_hook_sends_as_many_mads_on_10000_nodes_as_on_72(fabric):
    assert mads_of_two_hooks(fabric) == [5, 3]
    with ibsim.Fabric(leaves=250, hosts=40, spines=8) as large:
        assert mads_of_two_hooks(large) == [5, 3]
