# The PBS suites. Those that run real daemons need PBS_EXEC, the prefix of an OpenPBS install.

export PBS_EXEC

.PHONY: test-pbs

test-pbs: all
	$(PYTEST) $(if $(filter tests,$(TESTS)),tests/pbs,$(TESTS))
