"""OpenPBS with its MoMs in the soft-RoCE guests. The scheduler fills the hosts in order."""

import json
import shutil

import pytest

from pbs.namespaces import need_pbs
from pbs.openpbs import Complex
from rig import wait_until


@pytest.fixture(scope="module", autouse=True)
def _skip_before_the_lab_boots():
    need_pbs()


@pytest.fixture
def pbs(lab):
    """PBS knows each guest by its host name. The hook has started the responders."""
    pbs = Complex(lab.hub, lab.nodes, lab.shared, lab.sandbox.dir / "pbs")
    try:
        lab.run("rm -rf /var/lib/rig/pbs")
        lab.configure(timeout="20s")  # emulated guests that all start Python at once are slow
        lab.each(pbs.add_mom)
        pbs.qmgr(*(f"create node {node.hostname}" for node in lab.nodes))
        pbs.await_free()
        pbs.install()
        lab.run("until pgrep -f 'railcheck [s]erve'; do sleep 0.5; done")
        yield pbs
        pbs.print_logs()
    finally:
        pbs.close()
        shutil.rmtree(pbs.server_dir)


@pytest.mark.parametrize("bad", ["n1", "n2"], ids=["first host", "sister"])
def test_a_bad_host_goes_offline_before_the_script_starts(lab, pbs, bad):
    node = getattr(lab, bad)
    pbs.submit("4").finish()  # the hosts learn whom they can reach
    lab.drop_rdma(node, 1)
    job = pbs.submit("3")
    assert job.finish()["Exit_status"] == "0"
    assert len(job.starts) == 1 and node.hostname not in job.starts[0]
    offline = pbs.offline()
    assert list(offline) == [node.hostname]
    assert offline[node.hostname].startswith("railcheck: rxe1/1")
    assert f"moved off {node.hostname}" in job.stderr


@pytest.mark.parametrize("bad", ["n1", "n2"], ids=["first host", "sister"])
def test_a_link_that_flaps_during_the_job(lab, pbs, bad):
    node = getattr(lab, bad)
    job = pbs.submit("4", "exit 1", hold=True)
    job.wait_for_script()
    waiting = pbs.submit(f"1:host={node.hostname}")
    elsewhere = pbs.submit()
    node.flap(0, 3)
    job.release()
    status = job.finish()
    assert status["Exit_status"] == "1"
    assert "rxe0/1 link down 3x" in json.loads(
        status["resources_used.railcheck"].strip("'"))[node.hostname]
    elsewhere.finish()
    assert list(pbs.offline()) == [node.hostname]
    assert "run_count" not in waiting.status and elsewhere.starts != [[node.hostname]]


def test_a_fault_of_the_whole_fabric_takes_nobody_offline_and_holds_no_job(lab, pbs):
    pbs.submit("4").finish()
    for node in lab.nodes:
        lab.switch_mtu(node, 0)
    job = pbs.submit("4")
    status = job.finish()
    assert (status["Exit_status"], status["run_count"], pbs.offline()) == ("0", "1", {})
    wait_until(lambda: "fabric" in lab.n1.run(["railcheck", "report", job.id], check=False).stdout,
               "the fabric to be blamed")
