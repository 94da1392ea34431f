# `make deb` and `make rpm`. Included by the Makefile. Both leave their packages in $(BUILD).

SOURCE_NAME := railcheck-$(VERSION)
TARBALL := $(BUILD)/$(SOURCE_NAME).tar.gz
RPMBUILD_FLAGS ?=

# As in 25.11: that of the headers which the plugin is built with.
HEADERS_RELEASE = $(or $(shell echo SLURM_VERSION_NUMBER | $(CC) $(OUR_CFLAGS) -E -P \
	-include slurm/slurm_version.h - | { read -r n && printf %d.%02d $$((n >> 16)) \
	$$((n >> 8 & 255)); }),$(error Slurm's headers are missing: give SLURM_PREFIX, or SPANK=no))
PACKAGED_RELEASE = $(if $(filter yes,$(SPANK)),$(HEADERS_RELEASE))
DEB_PROFILES = $(if $(PACKAGED_RELEASE),,pkg.railcheck.nospank) \
	$(if $(SLURM_PREFIX),pkg.railcheck.ownslurm)
# The packages have their own folders and flags, whatever this make was given.
AFRESH := env $(addprefix -u ,MAKEFLAGS MAKELEVEL PREFIX SBINDIR LIBDIR DATADIR SYSCONFDIR BUILD \
	DESTDIR WERROR)

.PHONY: dist deb rpm

dist:
	@mkdir -p $(BUILD)
	tar -czf $(TARBALL) --owner=0 --group=0 --mode=go=u-w --exclude=__pycache__ \
		--transform='s|^|$(SOURCE_NAME)/|' Makefile LICENSE $(wildcard README.md) conf contrib \
		docs hooks plugin

deb: dist
	rm -rf $(BUILD)/deb && mkdir $(BUILD)/deb && tar -xzf $(TARBALL) -C $(BUILD)/deb
	cd $(BUILD)/deb/$(SOURCE_NAME) && cp -r contrib/deb debian && \
		$(AFRESH) SLURM_PREFIX='$(SLURM_PREFIX)' SLURM_RELEASE=$(PACKAGED_RELEASE) \
		DEB_BUILD_PROFILES='$(strip $(DEB_PROFILES))' \
		DEB_BUILD_OPTIONS="noautodbgsym $$DEB_BUILD_OPTIONS" dpkg-buildpackage -b -us -uc
	mv $(BUILD)/deb/*.deb $(BUILD)/

rpm: dist
	rm -rf $(BUILD)/rpm
	$(AFRESH) rpmbuild -bb $(RPMBUILD_FLAGS) --define '_topdir $(abspath $(BUILD))/rpm' \
		--define '_sourcedir $(abspath $(BUILD))' \
		$(if $(PACKAGED_RELEASE),--define 'slurm_release $(PACKAGED_RELEASE)',--without slurm) \
		$(if $(SLURM_PREFIX),--define 'slurm_prefix $(SLURM_PREFIX)') contrib/rpm/railcheck.spec
	mv $(BUILD)/rpm/RPMS/*/*.rpm $(BUILD)/
