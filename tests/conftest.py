"""The rigs as fixtures, the cmocka programs as tests, and the closing lines of a run."""

import functools
import os
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from rig import BUILD, ROOT, bench
from rig.cluster import Cluster
from rig.lab import Lab


def need_root():
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")


class LabKeeper:
    """Boots the lab for the first test that wants it, and resets it for each later one."""

    def __init__(self):
        self.lab = None

    def fresh(self):
        if self.lab:
            try:
                self.lab.reset()
            except (AssertionError, OSError):  # a test wrecked a guest
                self.close()
        self.lab = self.lab or Lab()
        return self.lab

    def close(self):
        if self.lab:
            self.lab.close()
        self.lab = None


@pytest.fixture(scope="session")
def lab_keeper():
    need_root()
    keeper = LabKeeper()
    yield keeper
    keeper.close()


@pytest.fixture
def lab(lab_keeper, request):
    """Four healthy guests with no railcheck state, and no responder until `lab.serve()`."""
    yield lab_keeper.fresh()
    users = [item for item in request.session.items if "lab" in getattr(item, "fixturenames", ())]
    if users and request.node is users[-1]:
        lab_keeper.close()


@pytest.fixture
def slurm(lab):
    """Slurm in the lab: idle nodes, with the plugin loaded and the responders running."""
    slurm = lab.use_slurm()
    yield slurm
    print_logs(slurm)


@pytest.fixture
def make_cluster():
    """make_cluster(N) gives N namespace nodes, on which Slurm is yet to be started."""
    need_root()
    clusters = []

    def make(node_count):
        clusters.append(Cluster(node_count))
        return clusters[-1]
    yield make
    for cluster in clusters:
        print_logs(cluster.slurm)
        cluster.close()


@pytest.fixture
def cluster(make_cluster):
    """Four idle namespace nodes under Slurm, with the plugin loaded."""
    cluster = make_cluster(4)
    cluster.slurm.start()
    return cluster


def print_logs(slurm):
    """pytest shows these if the test failed."""
    for machine in (slurm.hub, *slurm.nodes[:4]):
        print(f"--- {machine.name}", *slurm.log(machine).splitlines()[-25:], sep="\n")


# cmocka

@functools.cache
def run_unit_program(name):
    """Return {case: its XML element}, and the finished process."""
    process = subprocess.run([BUILD / "san/tests/unit" / name], cwd=ROOT, capture_output=True,
                             text=True, errors="replace", timeout=600,
                             env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "xml"})
    cases = {}
    for suite in process.stdout.split("<testsuite ")[1:]:
        root = ElementTree.fromstring("<testsuite " + suite.split("</testsuites>")[0])
        for case in root.iter("testcase"):
            cases[case.get("name") + "'" * (case.get("name") in cases)] = case
    return cases, process


class UnitProgram(pytest.File):
    """cmocka can't list its cases, so the program runs when it is collected."""

    def collect(self):
        cases, process = run_unit_program(self.path.stem)
        for name, case in cases.items():
            yield UnitCase.from_parent(self, name=name, skipped=case.find("skipped") is not None,
                                       failure=case.findtext("failure"))
        # A crash, or a sanitizer's report at exit, belongs to no case.
        explained = any(case.find("failure") is not None for case in cases.values())
        if not cases or (process.returncode != 0 and not explained):
            failure = f"exit status {process.returncode}\n{process.stdout}{process.stderr}"
            yield UnitCase.from_parent(self, name="program", skipped=False, failure=failure)


class UnitCase(pytest.Item):
    def __init__(self, *, skipped, failure, **arguments):
        super().__init__(**arguments)
        self.skipped = skipped
        self.failure = failure

    def runtest(self):
        if self.skipped:
            pytest.skip("skipped by the program")
        if self.failure is not None:
            pytest.fail(self.failure, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name


def pytest_collect_file(file_path, parent):
    if file_path.match("unit/test_*.c") and "test_*.py" in parent.config.getini("python_files"):
        return UnitProgram.from_parent(parent, path=file_path)


def pytest_collection_modifyitems(items):
    """The lab's tests come last and together, so that it boots once and has the machine to itself.
    Slurm's come first: they mostly wait, and `quickstart test` lints meanwhile."""
    def turn(item):
        return "lab" in getattr(item, "fixturenames", ()), item.path.parent.name != "slurm"
    items.sort(key=turn)


# The closing lines

def pytest_terminal_summary(terminalreporter):
    if bench.ROWS:
        terminalreporter.section("benchmarks")
        terminalreporter.write_line("\n".join(bench.table()))


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats and not config.option.collectonly:
        def count(*outcomes):
            return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)
        reporter.write_line(f"{count('passed', 'xpassed')} passed, {count('failed', 'error')} "
                            f"failed, {count('skipped', 'xfailed')} skipped")
