# SPDX-License-Identifier: GPL-2.0-only
#
# The module's own bucket.c and wheel.c, compiled for user space. Each kernel
# header that they include is an empty file, and kernel.h stands in for all.
MODEL_INCLUDE := $(BUILD)/include/model
MODEL_HEADERS := $(patsubst %,$(MODEL_INCLUDE)/linux/%.h, \
	bitops list math64 minmax overflow time64)
MODEL_CPPFLAGS := -isystem $(MODEL_INCLUDE) -include selftests/model/kernel.h

GENERATED += $(MODEL_HEADERS)
$(MODEL_HEADERS):
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/kmod/%.o: CPPFLAGS += $(MODEL_CPPFLAGS)
$(BUILD)/obj/selftests/model/%.o: CPPFLAGS += $(MODEL_CPPFLAGS)
$(BUILD)/obj/kmod/%.o: CFLAGS += -fsanitize=undefined -fsanitize-undefined-trap-on-error
tidy/selftests/model/%: TEST_CPPFLAGS += $(MODEL_CPPFLAGS)

$(SELFTESTS)/model/bucket: $(BUILD)/obj/kmod/bucket.o
$(SELFTESTS)/model/wheel: $(BUILD)/obj/kmod/wheel.o
