# SPDX-License-Identifier: GPL-2.0-only
#
# tc loads this from TC_LIB_DIR, and supplies the functions that it calls.
TC_PLUGIN := $(BUILD)/lib/q_tidegate.so
TC_PLUGIN_DIR ?= $(if $(SYSTEM_WIDE),/usr/lib/$(shell $(CC) -dumpmachine),$(LIBDIR))/tc
TARGETS += $(TC_PLUGIN)

$(TC_PLUGIN): $(call objects,userspace/tc)
	$(call link,-shared -lmnl)

.PHONY: install-tc
install: install-tc
install-tc: $(TC_PLUGIN)
	install -D -m 644 -t $(DESTDIR)$(TC_PLUGIN_DIR) $<
