"""Timing against a baseline. `make bench` prints every recorded row in one table.

    ours, theirs = bench.interleave(run_ours, run_theirs, rounds=50)
    bench.record("prolog, nine ports", ours, "NHC", theirs, at_most=0.25)
"""

import statistics
import time

ROWS = []


def timed(function):
    """Seconds that function() takes; or the float it returns, if it does its own timing."""
    start = time.perf_counter()
    result = function()
    return result if isinstance(result, float) else time.perf_counter() - start


def interleave(*functions, rounds=30, warm_up=2):
    """The median time of each function. They take turns, so a change in load hits all alike."""
    samples = [[] for _ in functions]
    for number in range(warm_up + rounds):
        turns = list(zip(functions, samples))
        for function, times in reversed(turns) if number % 2 else turns:
            times.append(timed(function))
    return [statistics.median(times[warm_up:]) for times in samples]


def record(work, ours, baseline=None, theirs=None, at_most=None, unit="s"):
    """Add a row. `at_most` is the target for ours / theirs, or for ours if there is no baseline."""
    def show(value):
        return f"{value * 1000:.2f} ms" if unit == "s" else f"{value:,.6g} {unit}"

    judged = ours / theirs if baseline else ours
    target = ""
    if at_most is not None:
        limit = f"{at_most:g}" if baseline else show(at_most)
        target = f"<= {limit} {'met' if judged <= at_most else 'MISSED'}"
    compared = (baseline, show(theirs), f"{judged:.2f}") if baseline else ("", "", "")
    ROWS.append((work, show(ours), *compared, target))


def table():
    rows = [("work", "ours", "baseline", "theirs", "ratio", "target"), *ROWS]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
