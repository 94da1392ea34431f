"""`history` and `report` on a history that is full, and what the metrics add to a hook."""

import subprocess

from rig import BUILD, bench
from rig.lone import LoneNode

FILE_SIZE = 8 << 20


def eight_rails(path):
    node = LoneNode(path)
    node.program = BUILD / "railcheck"
    for number in range(2, 8):
        node.tree.add_device(f"mlx5_{number}")
    return node


def test_a_full_history(tmp_path):
    node = eight_rails(tmp_path)
    node.job(port_xmit_data=10**9, port_rcv_data=10**9)
    files = [node.state / "history.1.jsonl", node.state / "history.jsonl"]
    pair = files[1].read_text().replace('"job":"2"', '"job":"ID"')
    count = FILE_SIZE // (len(pair) + 8)
    for place, file in enumerate(files):
        file.write_text("".join(pair.replace("ID", str(100000 + place * count + job))
                                for job in range(count)))
    assert node("history")["totals"]["job_starts"] == 2 * count
    for arguments in (["history"], ["report"], ["report", "100007"]):
        ours, theirs = bench.interleave(
            lambda: node.run(*arguments).check_returncode(),
            lambda: subprocess.run(["grep", "-c", "verdict", *files], capture_output=True),
            rounds=7)
        bench.record(f"{' '.join(arguments)}, 16 MiB", ours, "grep -c", theirs)


def test_the_metrics_file(tmp_path):
    plain, metered = eight_rails(tmp_path / "plain"), eight_rails(tmp_path / "metered")
    metered.configure(f"metrics_file = {tmp_path}/railcheck.prom")
    ours, theirs = bench.interleave(lambda: metered.run("health"), lambda: plain.run("health"))
    bench.record("health with metrics_file, eight ports", ours, "without", theirs)
