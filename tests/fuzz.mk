# The libFuzzer targets, tests/fuzz/fuzz_X.c. `make test` runs each briefly, from a fixed seed.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 600
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all \
	-Wno-missing-field-initializers
FUZZERS := $(patsubst %.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZED := $(filter-out plugin/cli/% plugin/flow/%,$(SOURCES)) tests/fuzz/input.c \
	tests/unit/fake_fabric.c

.PHONY: fuzz fuzzers

$(BUILD)/fuzz/%.o: %.c | $(BUILD)/paths.h
	@mkdir -p $(@D)
	$(FUZZ_CC) $(OUR_CFLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(BUILD)/fuzz/librailcheck.a: $(FUZZED:%.c=$(BUILD)/fuzz/%.o)
	rm -f $@ && $(AR) rcs $@ $^

$(FUZZERS): %: %.o $(BUILD)/fuzz/librailcheck.a
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(LIBS) -o $@

fuzzers: $(FUZZERS)

test-programs: fuzzers

fuzz: fuzzers
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTEST) -s $(if $(filter tests,$(TESTS)),tests/fuzz,$(TESTS))
