"""doctor's checks of the responder and of real peers."""

from ops import failures, outcome


def test_a_new_cluster_has_nothing_to_mend_and_doctor_finds_a_peer_by_itself(lab, slurm):
    def doctor():
        command = ["env", f"SLURM_CONF={slurm.conf(lab.n1)}", "railcheck", "doctor", "--node=n1"]
        return lab.n1.run(command).stdout

    text = doctor()
    assert "nothing to mend" in text and "n2 answers, and has 2 rails" in text
    lab.n2.run("railcheck serve --stop")
    text = doctor()
    assert "nothing to mend" in text and "on n2: railcheck serve" in text and "n3 answers" in text


def test_the_responder(lab):
    node = lab.n1

    def advice(status, check="responder"):
        return outcome(node.railcheck("doctor", "--scheduler=none"), check, status)

    assert "railcheck serve --detach" in advice("fail")
    node.run("railcheck serve --detach")
    assert "port 977" in advice("ok") and advice("ok", "memlock")
    node.configure(port=978)
    assert advice("warn").endswith("-> railcheck serve --detach")
    node.run("railcheck serve --stop")

    node.run("prlimit --memlock=65536 setpriv --bounding-set=-sys_resource "
             "railcheck serve --detach")
    assert "LimitMEMLOCK=infinity" in advice("fail", "memlock")
    node.run("railcheck serve --stop")
    node.configure(spawn="no")
    assert "systemctl enable --now railcheck-responder" in advice("fail")
    node.sysctl("net.ipv4.ip_unprivileged_port_start", 0)
    assert "ip_unprivileged_port_start=1024" in advice("fail")

    report = node.railcheck("doctor", "--scheduler=none", user="nobody")
    assert "sudo " in outcome(report, "root", "warn")


def test_peers_that_cannot_be_reached(lab):
    def doctor(peer):
        return lab.n1.railcheck("doctor", "--scheduler=none", "--nodes", peer)

    lab.n4.configure(allow="192.0.2.0/24")
    lab.serve(lab.n1, lab.n2, lab.n4)
    assert failures(doctor("n2")) == []
    lab.drop(f'oifname "{lab.n2.tap("mgmt")}" tcp dport 977')
    assert "firewall-cmd --permanent --add-port=977/tcp" in outcome(doctor("n2"), "peer", "fail")
    assert "on n3: railcheck serve --detach" in outcome(doctor("n3"), "peer", "fail")
    assert "'auth' and 'allow'" in outcome(doctor("n4"), "peer", "fail")
    lab.n1.write("/etc/nsswitch.conf.lab", "hosts: files\n")
    lab.n1.run("mount --bind /etc/nsswitch.conf.lab /etc/nsswitch.conf")
    lab.on_mend(lambda: lab.n1.run("umount /etc/nsswitch.conf"))
    assert "/etc/hosts" in outcome(doctor("n9"), "peer", "fail")
