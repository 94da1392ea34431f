"""The promises that tests/soak/simulate must show."""

import json
import subprocess

from . import BUILD


def simulate(jobs, seed):
    """Check the promises, and return {kind of fault: {what was counted: how often}}."""
    process = subprocess.run([BUILD / "tests/soak/simulate", str(jobs), str(seed)],
                             capture_output=True, text=True, check=True)
    rows = json.loads(process.stdout)
    for row in rows.values():
        assert "healthy drained" not in row and "single missed" not in row, process.stderr
    assert rows["bad node"]["single drained"] > 0.8 * rows["bad node"]["jobs"]
    assert [rows[kind]["stopped"] for kind in ("none", "silent", "busy responders")] == [0, 0, 0]
    assert sum(row["jobs"] for row in rows.values()) == jobs
    return rows
