# SPDX-License-Identifier: GPL-2.0-only
$(SELFTESTS)/tools/linkjunk: TEST_LIBS += -lcrypto
