# SPDX-License-Identifier: MIT
#
# Our programs link the archive, before LIBBASE. Others get the shared library,
# which exports only what tidegate.h declares.
LIBTIDEGATE := $(BUILD)/lib/libtidegate.a
LIBTIDEGATE_LIBS := -lbpf -lmnl -lnl-route-3 -lnl-3
LIBTIDEGATE_SO := $(BUILD)/lib/libtidegate.so.0

TG_CPPFLAGS += -isystem /usr/include/libnl3
TARGETS += $(LIBTIDEGATE_SO)

# The skeleton has a longer string than sparse can read.
NO_SPARSE += userspace/libtidegate/tag.c

$(LIBTIDEGATE): $(call objects,userspace/libtidegate)
	$(archive)

$(LIBTIDEGATE_SO): $(call objects,userspace/libtidegate) $(LIBBASE)
	$(call link,-shared -z defs -Xlinker -soname=$(@F) $(LIBTIDEGATE_LIBS))
	$(Q)ln -sf $(@F) $(basename $@)

.PHONY: install-libtidegate
install: install-libtidegate
install-libtidegate: $(LIBTIDEGATE_SO)
	$(call install_library,userspace/libtidegate,tidegate)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/tidegate/uapi \
		kmod/uapi/tidegate.h
