# SPDX-License-Identifier: GPL-2.0-only
$(SELFTESTS)/tools/busapp: $(LIBTIDEGATE_BUS_SO)
$(SELFTESTS)/tools/busapp: TEST_LIBS += -L$(BUILD)/lib -ltidegate-bus -lnats \
	-Xlinker -rpath='$$ORIGIN/../../lib'
$(SELFTESTS)/tools/natsapp: TEST_LIBS += -lnats
$(SELFTESTS)/bus/endpoint $(SELFTESTS)/bus/index $(SELFTESTS)/bus/outbox: $(LIBDAEMON)
