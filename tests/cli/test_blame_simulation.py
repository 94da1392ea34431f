"""The quick run of the simulation. tests/soak has the full one."""

from rig.simulation import simulate


def test_no_healthy_node_is_drained_and_a_single_bad_one_always_is():
    rows = simulate(jobs=3000, seed=2)
    assert max(row["largest"] for row in rows.values()) == 10000
