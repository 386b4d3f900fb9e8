# SPDX-License-Identifier: GPL-2.0-only
#
# tc loads this from TC_LIB_DIR, and supplies the functions that it calls.
TC_PLUGIN := $(BUILD)/lib/q_tidegate.so
TC_LIB_DIR ?= /usr/lib/$(shell $(CC) -dumpmachine)/tc
TARGETS += $(TC_PLUGIN)

$(TC_PLUGIN): $(call objects,userspace/tc)
	$(call link,-shared -lmnl)

.PHONY: install-tc
install: install-tc
install-tc: $(TC_PLUGIN)
	install -D -m 644 -t $(DESTDIR)$(TC_LIB_DIR) $<
