# SPDX-License-Identifier: MIT
#
# The engines that the daemon loads on first use. SQLite's is built in.
ENGINES := postgres odbc
ENGINE_LIBS_postgres := -lpq -lcrypto
ENGINE_LIBS_odbc := -lodbc

ENGINE_OBJECTS := $(ENGINES:%=$(BUILD)/lib/tidegate/tidegate-%.so)

TG_CPPFLAGS += -isystem /usr/include/postgresql
TARGETS += $(ENGINE_OBJECTS)

$(foreach engine,$(ENGINES),$(eval \
	$(BUILD)/lib/tidegate/tidegate-$(engine).so: \
		$(call objects,userspace/engines userspace/engines/$(engine)) \
		$(LIBBASE)))

$(ENGINE_OBJECTS): $(BUILD)/lib/tidegate/tidegate-%.so:
	$(call link,-shared -z defs $(ENGINE_LIBS_$*))

.PHONY: install-engines
install: install-engines
install-engines: $(ENGINE_OBJECTS)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/tidegate $^
