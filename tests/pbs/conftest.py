import pytest

from pbs.namespaces import NamespaceComplex, need_pbs


@pytest.fixture(scope="module")
def complex_():
    need_pbs()
    pbs = NamespaceComplex()
    yield pbs
    pbs.close()


@pytest.fixture
def pbs(complex_):
    """A real, idle PBS with railcheck's hook, on four healthy hosts."""
    complex_.reset()
    yield complex_
    complex_.print_logs()
