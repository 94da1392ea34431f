"""The switch port's counters, and a trace, beside the tools that an admin would script."""

import re
import subprocess
import time

import pytest

from rig import BUILD, bench, ibsim

pytestmark = pytest.mark.skipif(not ibsim.installed(), reason="needs ibsim and opensm")


@pytest.fixture(scope="module")
def fabric():
    with ibsim.Fabric(leaves=9, hosts=8, spines=4) as fabric:
        yield fabric


def timer(node, *commands):
    """A function that runs the commands on the node, and returns the time of that alone."""
    def run():
        environment = node.fabric.environment(node.name)
        start = time.perf_counter()
        for command in commands:
            subprocess.run(list(map(str, command)), env=environment, cwd=node.fabric.dir,
                           stdout=subprocess.DEVNULL, check=True)
        elapsed = time.perf_counter() - start
        node.fabric.free_slots()
        return elapsed
    return run


def test_far_end(fabric):
    node = fabric.node("n10")
    lid = re.search(r"^Lid:\.+(\d+)", node.run("smpquery", "-D", "portinfo", "0,1", "0").stdout,
                    re.M)[1]
    node.railcheck("health")
    assert fabric.count_mads(lambda: node.railcheck("check")) == 3
    # As for us, the tools must find the port and the LID before they can trust the counters.
    tools = timer(node, ["smpquery", "-D", "nodeinfo", "0,1"],
                  ["smpquery", "-D", "portinfo", "0,1", "0"], ["perfquery", lid, "3"])
    quiet = fabric.node("n11")
    quiet.configure("switch_counters = no")
    quiet.railcheck("health")
    whole, without, theirs, attach, empty = bench.interleave(
        timer(node, node.command("check")), timer(quiet, quiet.command("check")), tools,
        timer(node, [BUILD / "tests/ibsim/attach"]), timer(node, ["true"]), rounds=200)
    bench.record("check of one port and its switch", whole, "smpquery, perfquery", theirs)
    bench.record("the switch's share of that", whole - without, "smpquery, perfquery", theirs,
                 at_most=0.2)
    bench.record("the switch's share of that", whole - without, "attaching to ibsim",
                 attach - empty, at_most=1.2)


def test_trace(fabric):
    node = fabric.node("n10")
    here, there = node.lid, fabric.node("n44").lid
    trace = node.railcheck("trace", there)["traces"][0]
    ports = {(link[side]["lid"], link[side]["port"]) for way in ("out", "back")
             for link in trace[way]["links"] for side in ("from", "to")}
    tools = timer(node, ["ibtracert", here, there], ["ibtracert", there, here],
                  *(["perfquery", lid, port] for lid, port in ports))
    ours, theirs = bench.interleave(timer(node, node.command("trace", there)), tools)
    bench.record("trace, both ways with errors", ours, "ibtracert, perfquery", theirs, at_most=0.2)
