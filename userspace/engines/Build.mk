# SPDX-License-Identifier: MIT
#
# The engines that the daemon loads on first use. SQLite's is built in.
ENGINES := postgres odbc trino
ENGINE_LIBS_postgres := -lpq -lcrypto
ENGINE_LIBS_odbc := -lodbc
ENGINE_LIBS_trino := -lcurl -lcrypto
ENGINE_LIBS_columnar = -L$(@D) -lduckdb -ljansson -lcurl -lcrypto -lm \
	-Xlinker -rpath='$$ORIGIN'

# No distribution has DuckDB, so its library goes beside the engine.
DUCKDB_PREFIX ?= $(or $(TIDEGATE_CACHE),/var/cache/tidegate)/duckdb
ifneq ($(wildcard $(DUCKDB_PREFIX)/lib/libduckdb.so),)
ENGINES += columnar
LIBDUCKDB := $(BUILD)/lib/tidegate/libduckdb.so
else
$(info No DuckDB in $(DUCKDB_PREFIX), so no columnar engine; scripts/deps fetches it.)
endif

ENGINE_OBJECTS := $(ENGINES:%=$(BUILD)/lib/tidegate/tidegate-%.so)

TG_CPPFLAGS += -isystem /usr/include/postgresql -isystem $(DUCKDB_PREFIX)/include
TARGETS += $(ENGINE_OBJECTS)

$(foreach engine,$(ENGINES),$(eval \
	$(BUILD)/lib/tidegate/tidegate-$(engine).so: \
		$(call objects,userspace/engines userspace/engines/$(engine)) \
		$(LIBBASE)))

HTTP_OBJECTS := $(call objects,userspace/engines/http)
$(BUILD)/lib/tidegate/tidegate-columnar.so: $(HTTP_OBJECTS)
$(BUILD)/lib/tidegate/tidegate-trino.so: $(HTTP_OBJECTS)

$(ENGINE_OBJECTS): $(BUILD)/lib/tidegate/tidegate-%.so:
	$(call link,-shared -z defs $(ENGINE_LIBS_$*))

$(BUILD)/lib/tidegate/tidegate-columnar.so: $(LIBDUCKDB)
$(LIBDUCKDB): $(DUCKDB_PREFIX)/lib/libduckdb.so
	@mkdir -p $(@D)
	$(Q)ln -sf $(abspath $<) $@

.PHONY: install-engines
install: install-engines
install-engines: $(ENGINE_OBJECTS) $(LIBDUCKDB)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/lib/tidegate $^
