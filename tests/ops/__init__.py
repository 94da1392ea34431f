"""Tests of what an admin runs and installs: report, history, metrics, doctor and the packages."""


def run_job(node, job, *options, **rises):
    """The hooks of a job on a LoneNode, during which the counters of its first port rise."""
    node.run("prolog", "--job", job, *options)
    node.port.bump(**rises)
    node.run("epilog", "--job", job, *options)
