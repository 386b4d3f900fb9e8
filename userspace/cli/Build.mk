# SPDX-License-Identifier: MIT
TARGETS += $(BUILD)/bin/tidegate

$(BUILD)/bin/tidegate: $(call objects,userspace/cli) $(LIBTIDEGATE) $(LIBBASE)
	$(call link,$(LIBTIDEGATE_LIBS))
