"""doctor on a real MoM."""

from ops import outcome


def test_the_hook_and_its_alarm(pbs):
    def doctor(gone=False):
        pbs.await_hook("railcheck", gone)
        return pbs.n1.railcheck("doctor", "--scheduler=pbs")

    def follow(advice):
        pbs.qmgr(advice.split("qmgr -c ")[1].strip("'"))

    pbs.n1.environment["PBS_CONF_FILE"] = f"{pbs.n1.local}/pbs/pbs.conf"
    pbs.qmgr("set hook railcheck event -= exechost_periodic")
    assert "has no exechost_periodic" in outcome(doctor(), "hook", "fail")
    pbs.qmgr("set hook railcheck event += exechost_periodic")
    for spoiled, check in (("alarm=30", "alarm"), ("enabled=false", "hook")):
        pbs.qmgr(f"set hook railcheck {spoiled}")
        follow(outcome(doctor(), check, "fail"))
        assert outcome(doctor(), check, "ok")
    pbs.remove()
    assert "railcheck-pbs-hook install" in outcome(doctor(gone=True), "hook", "fail")
    del pbs.n1.environment["PBS_CONF_FILE"]
