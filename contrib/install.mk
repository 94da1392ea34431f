# `make install` and `make uninstall`. Included by the Makefile. Installing arms nothing.

MANDIR ?= $(DATADIR)/man
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
UNITDIR ?= $(PREFIX)/lib/systemd/system
FIREWALLDDIR ?= $(PREFIX)/lib/firewalld/services

SCRIPTS := $(wildcard hooks/slurm-*.sh contrib/responders)
EXAMPLES := $(wildcard hooks/*.py conf/* contrib/nhc/*.nhc contrib/prometheus/railcheck*.yml)
UNITS := $(wildcard contrib/systemd/*)
MANUALS := $(wildcard contrib/man/*.[58])
CONFIG_FILE = $(DESTDIR)$(SYSCONFDIR)/railcheck/railcheck.conf

# Calls $(1) for each binary and $(2) for each text, with its mode, source and target.
define each_file
$(call $(1),755,$(BUILD)/railcheck,$(SBINDIR)/railcheck)
$(if $(filter yes,$(SPANK)),$(call $(1),644,$(BUILD)/railcheck.so,$(LIBDIR)/slurm/railcheck.so))
$(call $(2),755,hooks/railcheck-pbs-hook,$(SBINDIR)/railcheck-pbs-hook)
$(foreach f,$(SCRIPTS),$(call $(2),755,$f,$(DATADIR)/railcheck/$(notdir $f)))
$(foreach f,$(EXAMPLES),$(call $(2),644,$f,$(DATADIR)/railcheck/$(notdir $f)))
$(foreach f,$(UNITS),$(call $(2),644,$f,$(UNITDIR)/$(notdir $f)))
$(foreach f,$(MANUALS),$(call $(2),644,$f,$(MANDIR)/man$(subst .,,$(suffix $f))/$(notdir $f)))
$(call $(2),644,contrib/firewalld/railcheck.xml,$(FIREWALLDDIR)/railcheck.xml)
$(call $(2),644,contrib/completion/railcheck.bash,$(COMPLETIONDIR)/railcheck)
endef

substitution = -e 's|@$(1)@|$(subst |,\|,$(subst &,\&,$(2)))|g'
FILL = sed $(foreach name,SBINDIR LIBDIR SYSCONFDIR VERSION,$(call substitution,$(name),$($(name)))) \
	$(call substitution,DATADIR,$(DATADIR)/railcheck)

# The blank line ends the command, so that each call is a recipe line of its own.
define put_binary
	@install -D -m $(1) $(2) '$(DESTDIR)$(3)'

endef
define put_text
	@install -D -m $(1) $(2) '$(DESTDIR)$(3)' && $(FILL) -i '$(DESTDIR)$(3)'

endef
define take_away
	@rm -f '$(DESTDIR)$(3)'

endef

ifneq ($(filter install uninstall,$(MAKECMDGOALS)),)
$(foreach name,SBINDIR LIBDIR DATADIR SYSCONFDIR,$(if $(filter /%,$(firstword $($(name)))),, \
	$(error $(name) is '$($(name))': PREFIX and the other folders must begin with /)))
endif

.PHONY: install uninstall

install: all
	$(call each_file,put_binary,put_text)
	@if [ -e '$(CONFIG_FILE)' ] || [ -L '$(CONFIG_FILE)' ]; then \
		echo 'Kept $(CONFIG_FILE).'; \
	elif ! install -D -m 644 '$(DESTDIR)$(DATADIR)/railcheck/railcheck.conf' '$(CONFIG_FILE)' \
		2>/dev/null; then \
		echo 'Cannot write $(CONFIG_FILE), so the defaults hold. SYSCONFDIR moves it.'; \
	fi
	@echo 'Installed $(DESTDIR)$(SBINDIR)/railcheck. No scheduler runs it yet: see railcheck doctor.'

# A config that was changed stays, and so does the state.
uninstall:
	@[ -n '$(DESTDIR)' ] || sh contrib/responders stop '$(SBINDIR)/railcheck'
	@! cmp -s '$(CONFIG_FILE)' '$(DESTDIR)$(DATADIR)/railcheck/railcheck.conf' || \
		[ ! -w '$(CONFIG_FILE)' ] || rm '$(CONFIG_FILE)'
	$(call each_file,take_away,take_away)
	@rmdir '$(DESTDIR)$(DATADIR)/railcheck' '$(DESTDIR)$(SYSCONFDIR)/railcheck' 2>/dev/null || true
