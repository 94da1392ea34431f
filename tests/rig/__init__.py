"""The rigs that railcheck is tested on.

    sysfs     made-up /sys trees
    cluster   real Slurm on nodes that are network namespaces, each with a made-up tree
    lab       four QEMU guests with soft-RoCE on two rails, with or without Slurm
    bench     interleaved timing against a baseline

The cluster and the lab stand on `sandbox`, which takes everything down with the test process,
and share `machine` (running commands on a node) and `slurm`.
"""

import os
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")  # as in `make test BUILD=...`
PATIENCE = float(os.environ.get("RIG_PATIENCE", 90))  # seconds; only a failing test waits so long


def wait_until(condition, what, timeout=PATIENCE):
    """Poll until condition() is true, and return its value."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def read_text(path):
    """The text of a file that may not be there yet."""
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""
