"""The responder's life and its guards, on a namespace node without RDMA. The lab has the rest."""

import shutil

import pytest

from rig import BUILD, wait_until
from rig.peers import CALLER, await_idle, call, processes


@pytest.fixture
def cluster(make_cluster):
    cluster = make_cluster(1)
    del cluster.n1.paths["sysfs"]
    shutil.copy(BUILD / "san/railcheck", cluster.n1.program)
    cluster.n1.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # that needs ptrace, and so root
    return cluster


def serve(node, *options, **run_options):
    return node.run(node.railcheck_command("serve", *options), **run_options)


def refusal(cluster, *arguments):
    return call(cluster, *arguments, check=False).stderr


def test_it_is_started_once_and_replaced_when_outdated(cluster):
    node = cluster.n1
    for racer in [node.start(node.railcheck_command("serve", "--detach")) for _ in range(4)]:
        racer.wait().check()
    first = await_idle(node)
    serve(node, "--detach")
    assert await_idle(node) == first
    node.configure(allow="10.77.0.0/24")
    serve(node, "--detach")
    second = await_idle(node)
    node.run(f"cp {node.program} {node.local}/new && mv {node.local}/new {node.program}")
    serve(node, "--detach")
    assert len({first, second, await_idle(node)}) == 3
    call(cluster, "rails", node)
    serve(node, "--stop")
    assert "Connection refused" in refusal(cluster, "rails", node)
    serve(node, "--stop")


def test_prolog_starts_none_on_a_node_without_rdma(cluster):
    assert cluster.n1.railcheck("prolog", "--job", 1, "--nodes", "n[1-2]")["verdict"] == "ok"
    assert processes(cluster.n1) == []


def test_with_spawn_off_only_the_site_runs_it(cluster):
    node = cluster.n1
    node.configure(spawn="no")
    assert "started nothing, as spawn = no" in serve(node, "--detach").stderr
    assert processes(node) == []
    service = node.start(node.railcheck_command("serve"))
    wait_until(lambda: not refusal(cluster, "rails", node), "an answer")
    serve(node, "--stop")
    assert "Address already in use" in serve(node, check=False).stderr
    assert service.running and service.stop().returncode == 0


def test_garbage_and_other_versions_are_refused(cluster):
    node = cluster.n1
    node.configure(timeout="2s")
    serve(node, "--detach")
    for data, answer in [(b"GET / HTTP/1.0\r\n\r\n", "the other end is not railcheck"),
                         (b"RCK\x09\x02\0\0\0", "protocol versions differ (9 and 1)"),
                         (b"RCK\x01\x02\xff\xff\xff", "a message is unknown or too long"),
                         (b"RCK\x01\x06\0\0\x03abc", "a message is malformed"),
                         (b"RCK\x01\x09\0\0\0", "that is no request"),
                         (b"RCK\x01\x04\0\0\x03\0\x01x", "no such port"),
                         (b"R", "no answer in time")]:
        assert f"refused: {answer}" in refusal(cluster, "send", node, data.hex())
    call(cluster, "rails", node)
    await_idle(node)


def test_callers_beyond_the_bound_are_turned_away(cluster):
    node = cluster.n1
    node.configure(timeout="60s")
    serve(node, "--detach")
    cluster.hub.ip("address add 10.77.0.253/24 dev mgmt")
    crowd = cluster.hub.start(["/usr/bin/python3", "-uc", f"""import socket, time
calls = [socket.create_connection(("{node.address}", 977), 60, (f"10.77.0.{{host}}", port))
         for host in (253, 254) for port in range(300, 556)]
print("seated")
time.sleep(600)"""]).wait_for("seated")
    assert "refused: the responder is busy" in refusal(cluster, "rails", node)
    crowd.stop()
    await_idle(node)
    call(cluster, "rails", node)


def test_unprivileged_caller_is_refused(cluster):
    node = cluster.n1
    serve(node, "--detach")
    command = ["bash", "-c", f"tr -cd '[:print:]' </dev/tcp/{node.address}/977"]
    assert "only root may call" in cluster.hub.run(command, user="nobody").stdout
    assert "only root" in serve(node, "--stop", user="nobody", check=False).stderr


@pytest.mark.parametrize("settings, complaint", [
    ({}, "ip_unprivileged_port_start is 80"),
    ({"listen": "10.9.0.0/16"}, "10.9.0.0/16"),
    ({"allow": "n[1-4]"}, "n[1-4]"),
    ({"user": "nemo"}, "no user 'nemo'"),
])
def test_it_refuses_to_start_unguarded(cluster, settings, complaint):
    node = cluster.n1
    if not settings:
        node.run("unshare -m sh -c 'mount -t proc proc /proc; "
                 "echo 80 > /proc/sys/net/ipv4/ip_unprivileged_port_start'")
    node.configure(**settings)
    started = serve(node, "--detach", check=False)
    assert started.returncode == 2 and complaint in started.stderr
    wait_until(lambda: processes(node) == [], "no responder")


def test_listen_and_allow_narrow_the_callers(cluster):
    node = cluster.n1
    node.configure(listen="10.77.0.0/24", allow="10.77.0.252/30")
    serve(node, "--detach")
    assert "10.77.0.1:977" in node.run("ss -Htln").stdout
    call(cluster, "rails", node)
    assert "not in 'allow'" in node.run([CALLER, "rails", node.address], check=False).stderr


def start_munged(node, name):
    folder = node.local / name
    node.write(folder / "key", name * 32, mode=0o600)
    node.start(f"exec munged -F -f --socket={folder}/socket --pid-file={folder}/pid "
               f"--seed-file={folder}/seed --key-file={folder}/key")
    node.run(f"until munge -n -S {folder}/socket; do sleep 0.1; done")
    return folder / "socket"


def test_munge_admits_only_root_with_the_same_key(cluster):
    def answer(socket, user="root"):
        shutil.copy(CALLER, node.local)
        drop = f"setpriv --reuid {user} --inh-caps +net_bind_service " \
               "--ambient-caps +net_bind_service"
        return node.run(f"CALLER_MUNGE={socket} {drop} {node.local}/caller rails {node.address}",
                        check=False).stderr
    node = cluster.n1
    ours, theirs = start_munged(node, "ours"), start_munged(node, "theirs")
    serve(node, "--detach")
    assert "does not have auth = munge" in answer(ours)
    node.configure(auth="munge", munge_socket=ours)
    serve(node, "--detach")
    assert answer(ours) == ""
    assert "MUNGE: Invalid credential" in answer(theirs)
    assert "the MUNGE credential is of uid 1" in answer(ours, user="daemon")
    assert "needs auth = munge" in refusal(cluster, "rails", node)
