"""A pytest plugin for `make coverage`: adds what the lab's guests have counted to the host's."""

import mmap

import pytest

from rig import BUILD


def add(source, target):
    """Counts are added more than once, so only whether one is zero means anything."""
    more = memoryview(source.read_bytes()).cast("q")
    with open(target, "r+b") as file:
        file.truncate(more.nbytes)
        with mmap.mmap(file.fileno(), 0) as pages, memoryview(pages).cast("q") as counts:
            for place, count in enumerate(more):
                counts[place] += count


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    lab = getattr(item, "funcargs", {}).get("lab")
    for node in lab.nodes if lab else ():
        for name in ("railcheck.counters", "railcheck.so.counters"):
            copy = lab.shared / name
            node.run(["cp", BUILD / name, copy])
            if copy.stat().st_size:
                add(copy, BUILD / name)
