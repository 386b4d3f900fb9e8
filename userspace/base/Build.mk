# SPDX-License-Identifier: MIT
LIBBASE := $(BUILD)/lib/libtidegate-base.a

$(LIBBASE): $(call objects,userspace/base)
	$(archive)
