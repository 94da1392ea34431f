# railcheck. `make help` lists the targets.

VERSION := 1.0.0

PREFIX ?= /usr/local
SBINDIR ?= $(PREFIX)/sbin
LIBDIR ?= $(PREFIX)/lib
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= /etc
# An existing Slurm install to build the plugin for and to test with, if not the system's.
SLURM_PREFIX ?=
# SPANK=no leaves the plugin out, so that Slurm's headers are not needed.
SPANK ?= yes

BUILD ?= build
PYTHON ?= /usr/bin/python3
PKG_CONFIG ?= pkg-config

# The packager's flags replace these defaults. Ours, below, always apply.
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
LDFLAGS ?= -Wl,-z,relro,-z,now
WERROR ?=

PACKAGES := libibverbs librdmacm libibumad libibmad libnl-3.0 inih jansson munge
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
OUR_CFLAGS := -std=c11 -D_GNU_SOURCE -pthread -fPIC -fvisibility=hidden $(WARNINGS) $(WERROR) \
	-Iplugin -I$(BUILD) $(shell $(PKG_CONFIG) --cflags $(PACKAGES)) \
	$(if $(SLURM_PREFIX),-isystem $(SLURM_PREFIX)/include)
LIBS := -pthread -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES))
COMPILE = $(CC) $(OUR_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

SPANK_SOURCES := $(wildcard plugin/spank/*.c)
SOURCES := $(filter-out $(SPANK_SOURCES) plugin/cli/main.c,$(wildcard plugin/*/*.c))

.PHONY: all help clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/railcheck $(if $(filter yes,$(SPANK)),$(BUILD)/railcheck.so)

help:
	@echo 'make            build/railcheck and build/railcheck.so (SPANK=no: the program alone)'
	@echo 'make install    honours PREFIX and DESTDIR'
	@echo 'make test       every suite; TESTS=tests/cli narrows it'
	@echo 'make lint       the formatter and the linters'
	@echo 'make bench      the benchmarks, beside their baselines'
	@echo 'make soak       the long runs'
	@echo 'make fuzz       each parser under libFuzzer'
	@echo 'make coverage   line and branch coverage; needs gcovr'
	@echo 'make deb, rpm   packages'

# Rewritten only when it changes, so that a new PREFIX rebuilds just what holds a path.
$(BUILD)/paths.h: FORCE
	@mkdir -p $(@D)
	@printf '#define RAILCHECK_%s "%s"\n' VERSION '$(VERSION)' PROGRAM '$(SBINDIR)/railcheck' \
		CONFIG '$(SYSCONFDIR)/railcheck/railcheck.conf' PLUGIN '$(LIBDIR)/slurm/railcheck.so' \
		DATADIR '$(DATADIR)/railcheck' SLURM_PREFIX '$(SLURM_PREFIX)' >$@.$$$$; \
	if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

$(BUILD)/%.o: %.c | $(BUILD)/paths.h
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/librailcheck.a: $(SOURCES:%.c=$(BUILD)/%.o)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/railcheck: $(BUILD)/plugin/cli/main.o $(BUILD)/librailcheck.a
	$(CC) $(CFLAGS) $(LDFLAGS) -pie $^ $(LIBS) $(LDLIBS) -o $@

$(BUILD)/railcheck.so: $(SPANK_SOURCES:%.c=$(BUILD)/%.o) plugin/spank/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,--version-script=$(filter %.map,$^) \
		$(filter %.o,$^) -o $@

clean:
	rm -rf $(BUILD)

include $(wildcard tests/*.mk contrib/*.mk)
-include $(wildcard $(addsuffix /*/*.d,$(BUILD)/plugin $(BUILD)/tests $(BUILD)/*/plugin $(BUILD)/*/tests))
