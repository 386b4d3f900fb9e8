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
	$(call install_library,userspace/libtidegate-bus,tidegate-bus)
