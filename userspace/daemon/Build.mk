# SPDX-License-Identifier: MIT
#
# Debian 12 ships llhttp only as source. Without strict mode, it accepts lines
# and chunks that do not end in CRLF.
LLHTTP_SOURCE := /usr/share/llhttp
LLHTTP_OBJECTS := $(addprefix $(BUILD)/obj/llhttp/,api.o http.o llhttp.o)

# All of the daemon but main(), so that tests can link its parts.
LIBDAEMON := $(BUILD)/lib/libtidegate-daemon.a
LIBDAEMON_LIBS := -luv -lsqlite3 -lssl -lcrypto -lcrypt -lpam -linih -lcap \
	-lsystemd -lm $(LIBTIDEGATE_LIBS)

TG_CPPFLAGS += -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
TARGETS += $(BUILD)/bin/tidegated

$(LLHTTP_OBJECTS): TG_CFLAGS := -fPIC -fvisibility=hidden
$(LLHTTP_OBJECTS): $(BUILD)/obj/llhttp/%.o: $(LLHTTP_SOURCE)/%.c
	$(compile)

# A vector load of two words that were just stored one by one stalls.
$(BUILD)/obj/userspace/daemon/bus/%.o: TG_CFLAGS += -fno-tree-slp-vectorize

$(BUILD)/obj/userspace/daemon/monitor/pages.o: userspace/daemon/monitor/status.html

$(LIBDAEMON): $(filter-out %/main.o,$(call objects,userspace/daemon \
		userspace/daemon/* userspace/engines userspace/engines/sqlite)) \
		$(LLHTTP_OBJECTS)
	$(archive)

$(BUILD)/bin/tidegated: $(BUILD)/obj/userspace/daemon/main.o $(LIBDAEMON) \
		$(LIBTIDEGATE) $(LIBBASE)
	$(call link,-Xlinker -rpath='$$ORIGIN/../lib/tidegate' $(LIBDAEMON_LIBS))
