# SPDX-License-Identifier: GPL-2.0-only
COLUMNAR_PROGRAMS := $(SELFTESTS)/tools/differ $(SELFTESTS)/tools/duck

$(SELFTESTS)/tools/differ: $(call objects,userspace/engines userspace/engines/columnar) \
	$(HTTP_OBJECTS)
$(COLUMNAR_PROGRAMS): $(LIBDUCKDB)
$(COLUMNAR_PROGRAMS): TEST_LIBS += -L$(dir $(LIBDUCKDB)) -lduckdb -lcurl -lcrypto \
	-Xlinker -rpath='$$ORIGIN/../../lib/tidegate'
