"""The lab's faults do what the other tests take them to do, as seen without railcheck."""


def pings(source, target, rail, size=56):
    command = f"ping -c1 -W1 -s{size} {target.rail_address(rail)}"
    return source.run(command, check=False).returncode == 0


def test_switch_faults_hit_one_port_and_are_mended(lab):
    lab.switch_mtu(lab.n2, 0)
    lab.drop_arp(lab.n3, 1)
    assert pings(lab.n1, lab.n2, 0) and not pings(lab.n1, lab.n2, 0, size=8000)
    assert pings(lab.n1, lab.n3, 0, size=8000) and not pings(lab.n1, lab.n3, 1)
    lab.mend()
    assert pings(lab.n1, lab.n2, 0, size=8000) and pings(lab.n4, lab.n3, 1)


def test_reset_undoes_what_a_test_did(lab):
    node = lab.n1
    node.flap(1, times=2)
    assert node.counter(1, "link_downed") == 2
    holder = node.start("exec stdbuf -oL ibv_rc_pingpong -d rxe0 -g 1", user="nobody")
    holder.wait_for("local address")
    node.freeze(holder.pid)
    holder.kill()
    assert "ibv_rc_pingpong" in node.run("rdma resource show qp").stdout
    node.netem(0, "loss 100%")
    node.run("ip link add link eth0 name v7 up type vlan id 7; ip link add b0 type bond")

    lab.reset()

    assert not holder.running
    assert node.counter(1, "link_downed") == 0
    assert node.run("ls /sys/class/net/*/ -d").stdout.count("\n") == 4
    assert pings(node, lab.n2, 0, size=8000)
