# Tests, benchmarks and linters. Included by the Makefile.

TESTS ?= tests
SANITIZE := -O1 -U_FORTIFY_SOURCE -fsanitize=address,undefined -fno-sanitize-recover=all
PYTEST = SLURM_PREFIX='$(SLURM_PREFIX)' $(PYTHON) -m pytest

# tests/unit/test_X.c is a cmocka program, and the other files there are its helpers. Elsewhere
# under tests/, X.c is a program that a test runs and libX.c is a library that a test loads.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/san/%,$(wildcard tests/unit/test_*.c))
UNIT_HELPERS := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
TOOL_SOURCES := $(filter-out tests/unit/% tests/fuzz/% tests/coverage/%,$(wildcard tests/*/*.c))
TOOL_LIBRARIES := $(wildcard tests/*/lib*.c)
TOOLS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(TOOL_LIBRARIES),$(TOOL_SOURCES))) \
	$(TOOL_LIBRARIES:%.c=$(BUILD)/%.so)

.PHONY: test test-programs bench soak lint format

$(BUILD)/san/%.o: %.c | $(BUILD)/paths.h
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -c $< -o $@

$(BUILD)/san/librailcheck.a: $(patsubst %.c,$(BUILD)/san/%.o,$(SOURCES) $(UNIT_HELPERS))
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/san/railcheck: $(BUILD)/san/plugin/cli/main.o $(BUILD)/san/librailcheck.a
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) $^ $(LIBS) -o $@

$(UNIT_TESTS): %: %.o $(BUILD)/san/librailcheck.a
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

$(filter-out %.so,$(TOOLS)): %: %.o $(BUILD)/librailcheck.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(filter %.so,$(TOOLS)): %.so: %.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -ldl -o $@

test-programs: all $(BUILD)/san/railcheck $(UNIT_TESTS) $(TOOLS)

test: test-programs
	$(PYTEST) $(TESTS)

bench: all $(TOOLS)
	$(PYTEST) -o 'python_files=bench_*.py' $(if $(filter tests,$(TESTS)),tests/bench,$(TESTS))

soak: test-programs
	$(PYTEST) -o 'python_files=soak_*.py' $(if $(filter tests,$(TESTS)),tests/soak,$(TESTS))

C_FILES = $(wildcard plugin/*/*.[ch] tests/*/*.[ch])
SHELL_FILES = $(shell grep -rlE '^\#!.*\b(ba)?sh$$|^\# shellcheck shell' .ci contrib hooks tests)

format:
	clang-format -i $(C_FILES)

lint: $(BUILD)/paths.h
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	$(PYTHON) -m flake8
	$(PYTHON) -m mypy --strict --ignore-missing-imports $(wildcard hooks/*.py)
	printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P "$$(nproc)" -I{} clang-tidy --quiet {} -- $(OUR_CFLAGS)
