# `make coverage`: runs TESTS on a build of its own, and reports in $(BUILD)/coverage/report/.

COVERED := $(abspath $(BUILD))/coverage
COUNTING := railcheck san/railcheck railcheck.so
MAKE_COVERED = $(MAKE) BUILD=$(COVERED) SHARE_COUNTERS=yes SANITIZE= FUZZERS= LDFLAGS= \
	CFLAGS='-O0 --coverage -fprofile-update=atomic -fdata-sections'
GCOVR = gcovr --root . $(COVERED) --gcov-ignore-parse-errors

.PHONY: coverage coverage-report

ifdef SHARE_COUNTERS
$(addprefix $(BUILD)/,$(COUNTING)): private override LDFLAGS += -fPIC -DCOUNTERS='"$@.counters"' \
	tests/coverage/counters.c -Wl,-T,tests/coverage/counters.ld,--wrap=__gcov_exit,--wrap=__gcov_fork
endif

coverage:
	+$(MAKE_COVERED) test-programs
	find $(COVERED) -name '*.gcda' -delete
	cd $(COVERED) && for name in $(COUNTING); do install -m 666 /dev/null $$name.counters; done
	-BUILD=$(COVERED) PYTHONPATH=tests:tests/coverage $(PYTEST) -p guests --ignore tests/fuzz $(TESTS)
	$(MAKE) coverage-report

coverage-report:
	COVERAGE_DUMP=1 $(COVERED)/railcheck
	COVERAGE_DUMP=1 $(COVERED)/san/railcheck
	env COVERAGE_DUMP=1 LD_PRELOAD=$(COVERED)/railcheck.so true
	mkdir -p $(COVERED)/report
	$(GCOVR) --filter plugin/ --html-details $(COVERED)/report/index.html --txt -
	$(GCOVR) --filter plugin/judge/ --branches
