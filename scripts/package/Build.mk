# SPDX-License-Identifier: MIT
#
# What an installation has beside the programs, and `make deb`.

PACKAGE := scripts/package
DEBEMAIL ?= tidegate@example.org
DEBFULLNAME ?= The Tidegate authors

# NAME.SECTION:PAGE, for each page of the manual that is also a man page.
MAN_SOURCES := tidegated.8:daemon tidegate-gms.8:multicast \
	$(foreach page,bus datapath engines monitoring security services, \
		tidegate-$(page).7:$(page))
MAN_PAGES := $(BUILD)/man/tidegate.8

define man_rule
MAN_PAGES += $(BUILD)/man/$(1)
$(BUILD)/man/$(1): Documentation/$(2).rst
endef
$(foreach pair,$(MAN_SOURCES),$(eval \
	$(call man_rule,$(firstword $(subst :, ,$(pair))),$(lastword $(subst :, ,$(pair))))))

$(BUILD)/man/tidegate.8: $(BUILD)/bin/tidegate
$(MAN_PAGES): $(PACKAGE)/man-page
	$(call say,MAN,$@)
	@mkdir -p $(@D)
	$(Q)$(PACKAGE)/man-page $(@F) $(VERSION) $(filter-out $(PACKAGE)/%,$^) > $@

.PHONY: install-system install-dkms deb
install: install-system
install-system: $(MAN_PAGES)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man7 $(filter %.7,$^)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man8 $(filter %.8,$^)
	install -D -m 644 $(PACKAGE)/completion.bash \
		$(DESTDIR)$(PREFIX)/share/bash-completion/completions/tidegate
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/tidegate/examples \
		$(PACKAGE)/tidegate.conf Documentation/examples/*
	install -D -m 644 $(PACKAGE)/sysusers.conf \
		$(DESTDIR)$(PREFIX)/lib/sysusers.d/tidegate.conf
	install -D -m 644 $(PACKAGE)/tmpfiles.conf \
		$(DESTDIR)$(PREFIX)/lib/tmpfiles.d/tidegate.conf
	$(call install_template,$(PACKAGE)/tidegate.service.in,$(UNITDIR))

install-dkms:
	install -D -m 644 -t $(DESTDIR)/usr/src/tidegate-$(VERSION) \
		$(filter-out kmod/uapi/%,$(KMOD_SOURCES))
	install -D -m 644 -t $(DESTDIR)/usr/src/tidegate-$(VERSION)/uapi \
		$(filter kmod/uapi/%,$(KMOD_SOURCES))

# Debian's tools want their folder at the top, so they work on a copy.
deb:
	$(Q)scripts/deps debhelper dh-dkms dpkg-dev
	$(Q)$(RM) -r $(BUILD)/deb && mkdir -p $(BUILD)/deb/source
	$(Q)cp -r Documentation Makefile README.md bpf kmod scripts userspace \
		$(PACKAGE)/debian $(BUILD)/deb/source
	$(Q)cd $(BUILD)/deb/source && \
	sed -i 's|@MAINTAINER@|$(DEBFULLNAME) <$(DEBEMAIL)>|' debian/control && \
	printf '%s\n\n%s\n\n -- %s  %s\n' \
		'tidegate ($(VERSION)) bookworm; urgency=medium' \
		'  * Tidegate $(VERSION).' '$(DEBFULLNAME) <$(DEBEMAIL)>' \
		"$$(date -R $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH)))" \
		> debian/changelog && \
	env -u MAKEFLAGS dpkg-buildpackage --build=binary --no-sign
