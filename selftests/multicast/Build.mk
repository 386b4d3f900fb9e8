# SPDX-License-Identifier: GPL-2.0-only
$(SELFTESTS)/multicast/frames $(SELFTESTS)/tools/stray: \
	$(BUILD)/obj/userspace/multicast/frame.o
$(SELFTESTS)/tools/stray: TEST_LIBS += -lpgm
