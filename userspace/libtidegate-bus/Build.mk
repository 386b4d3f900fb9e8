# SPDX-License-Identifier: MIT
LIBTIDEGATE_BUS_SO := $(BUILD)/lib/libtidegate-bus.so.0

TARGETS += $(LIBTIDEGATE_BUS_SO)

# sparse rejects <linux/tcp.h>, and glibc's tcp_info lacks the byte counts.
NO_SPARSE += userspace/libtidegate-bus/line.c

$(LIBTIDEGATE_BUS_SO): $(call objects,userspace/libtidegate-bus) $(LIBBASE)
	$(call link,-shared -z defs -Xlinker -soname=$(@F) -lnats)
	$(Q)ln -sf $(@F) $(basename $@)

.PHONY: install-libtidegate-bus
install: install-libtidegate-bus
install-libtidegate-bus: $(LIBTIDEGATE_BUS_SO)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib $<
	ln -sf $(<F) $(DESTDIR)$(PREFIX)/lib/libtidegate-bus.so
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/tidegate \
		userspace/libtidegate-bus/tidegate-bus.h
	install -d $(DESTDIR)$(PREFIX)/lib/pkgconfig
	sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' \
		userspace/libtidegate-bus/tidegate-bus.pc.in \
		> $(DESTDIR)$(PREFIX)/lib/pkgconfig/tidegate-bus.pc
