"""Many jobs under real Slurm, with faults mixed in. SOAK_SCALE=0.1 makes a tenth of them."""

import os
import random
import re

SCALE = float(os.environ.get("SOAK_SCALE", 1))


def run_healthy_jobs(slurm, rng, count):
    """They overlap on the nodes, and none may be stopped."""
    jobs = [slurm.submit(options=f"-N{rng.randint(1, 4)}") for _ in range(count)]
    for job in jobs:
        assert (job.wait().state, job["Restarts"], len(job.starts)) == ("COMPLETED", "0", 1)
    assert slurm.drained() == {}


def catch_in_prolog(slurm, node, make_fault, mend):
    make_fault()
    job = slurm.submit(options="-N4").wait_requeued()
    assert list(slurm.drained()) == [node.name] and job.starts == []
    job.cancel().wait()
    mend()


def catch_in_epilog(slurm, node, make_fault):
    job = slurm.hold_nodes("-N4")
    make_fault()
    assert job.finish().state == "COMPLETED"
    assert list(slurm.drained()) == [node.name]


def footprint(machine, pid):
    """Open descriptors, and KiB of private memory."""
    status = machine.read(f"/proc/{pid}/status")
    return (len(machine.run(f"ls /proc/{pid}/fd").stdout.split()),
            int(re.search(r"RssAnon:\s+(\d+)", status)[1]))


def soak(slurm, total, per_round, catch_a_fault, measure):
    """Returns measure() after the first round and after the last."""
    rng = random.Random(1)
    measured = []
    for _ in range(max(2, round(total * SCALE / per_round))):
        node = rng.choice(slurm.nodes)
        run_healthy_jobs(slurm, rng, per_round - 1)
        catch_a_fault(rng, node)
        slurm.resume(node)
        slurm.wait_idle()
        measured.append(measure())
    for node in slurm.nodes:
        assert not re.search("carrying on without", slurm.log(node))
    print("first and last round:", measured[0], measured[-1])
    return measured[0], measured[-1]


def test_2000_jobs_in_namespaces(cluster):
    slurm, first = cluster.slurm, cluster.n1

    def catch_a_fault(rng, node):
        port = node.port
        rng.choice([
            lambda: catch_in_prolog(slurm, node, lambda: port.set_state("DOWN"),
                                    lambda: port.set_state("ACTIVE")),
            lambda: catch_in_prolog(slurm, node, lambda: port.set_rate("200 Gb/sec (2X NDR)"),
                                    lambda: port.set_rate("400 Gb/sec (4X NDR)")),
            lambda: catch_in_epilog(slurm, node, lambda: port.bump(link_downed=3)),
            lambda: catch_in_epilog(slurm, node, lambda: port.bump(symbol_error=2000)),
        ])()

    def measure():
        descriptors, _ = footprint(first, first.read(f"{first.local}/slurmd.pid").strip())
        return descriptors, int(first.run(f"du -sk {first.state_dir}").stdout.split()[0])

    before, after = soak(slurm, 2000, 50, catch_a_fault, measure)
    assert after[0] <= before[0] + 2  # slurmd may have a connection open
    assert after[1] < 32 * 1024


def test_200_jobs_in_the_lab(lab, slurm):
    lab.configure(timeout="30s")  # up to two jobs' prologs at once on each emulated guest
    lab.serve()
    pid = re.search(r'"railcheck",pid=(\d+)', lab.n1.run("ss -Htlnp").stdout)[1]
    idle = [process.stdout for process in lab.run("rdma resource")]

    def catch_a_fault(rng, node):
        rail = rng.randrange(2)
        fault = rng.choice([lab.switch_mtu, lab.drop_rdma, lab.drop_arp, None])
        if fault:
            catch_in_prolog(slurm, node, lambda: fault(node, rail), lab.mend)
        else:
            catch_in_epilog(slurm, node, lambda: node.flap(rail, times=3))

    before, after = soak(slurm, 200, 10, catch_a_fault, lambda: footprint(lab.n1, pid))
    assert after[0] == before[0] and after[1] <= before[1] + 256
    assert [process.stdout for process in lab.run("rdma resource")] == idle
