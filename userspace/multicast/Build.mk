# SPDX-License-Identifier: MIT
TARGETS += $(BUILD)/bin/tidegate-gms
TG_CPPFLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags openpgm-5.3))

# Of the daemon, it takes the event loop, the data path and the rate request.
$(BUILD)/bin/tidegate-gms: $(call objects,userspace/multicast) \
		$(BUILD)/obj/userspace/libtidegate-bus/names.o $(LIBDAEMON) \
		$(LIBTIDEGATE) $(LIBBASE)
	$(call link,-lpgm -luv -lssl -lcrypto -lcap $(LIBTIDEGATE_LIBS))
