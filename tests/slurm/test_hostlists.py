"""Node lists mean to railcheck what they mean to Slurm."""

import random
import subprocess

import pytest

from rig import BUILD


def random_range(rng):
    width = rng.choice([0, 0, 2, 3, 5])
    low = rng.choice([0, 1, 8, 97, 995, rng.randrange(20000)])
    high = low + rng.randrange(1, 7)
    return f"{low:0{width}}" if rng.random() < 0.3 else f"{low:0{width}}-{high:0{width}}"


def random_list(rng):
    def word():
        return rng.choice(["n", "gpu-", "r1c", "node0", "a.b_", "X"])

    def brackets():
        return "[" + ",".join(random_range(rng) for _ in range(rng.randint(1, 3))) + "]"

    def element():
        dimensions = rng.choice([0, 1, 1, 1, 2, 3])
        if dimensions == 0:
            return word() + rng.choice(["", "7", "007", "12-ib"])
        return "".join(word() + brackets() for _ in range(dimensions))
    return ",".join(element() for _ in range(rng.randint(1, 4)))


def expand(text):
    return subprocess.run([BUILD / "tests/slurm/expand", text], capture_output=True, text=True,
                          timeout=10)


def test_random_lists_expand_as_scontrol_does(make_cluster):
    slurm = make_cluster(1).slurm
    slurm.start()
    rng = random.Random(1)
    for text in (random_list(rng) for _ in range(400)):
        assert expand(text).stdout == slurm.scontrol("show", "hostnames", text), text


@pytest.mark.parametrize("text", ["n[0-1000000]", "a[1-1000]b[1-1001]", "n[1-99999999999999]",
                                  "a[1-60000]b[1-60000]c[1-60000]d[1-60000]e[1-60000]"])
def test_over_a_million_names_are_refused(text):
    refused = expand(text)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "1000000" in refused.stderr.replace(",", "")
