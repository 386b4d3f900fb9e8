# SPDX-License-Identifier: GPL-2.0-only
$(SELFTESTS)/tools/hammer: TEST_LIBS += -lssl -lcrypto
