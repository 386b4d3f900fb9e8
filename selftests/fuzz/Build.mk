# SPDX-License-Identifier: GPL-2.0-only
#
# `make fuzzers` builds the product again in build/fuzz, with clang's coverage
# and sanitizers. A target takes the place of a function NAME by defining
# __wrap_NAME, and listing it in WRAP.
FUZZERS := $(patsubst selftests/fuzz/targets/%.c,$(BUILD)/fuzzers/%, \
	$(wildcard selftests/fuzz/targets/*.c))
FUZZ_LIB := $(BUILD)/obj/selftests/fuzz/lib
# Without inlining, the coverage names each function.
FUZZ_CFLAGS := -O1 -g -fno-inline -fno-omit-frame-pointer \
	-Wno-unknown-warning-option -Wno-format-nonliteral \
	-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

.PHONY: fuzzers fuzzers-here
fuzzers:
	$(Q)$(MAKE) BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS='$(FUZZ_CFLAGS)' \
		BPF_CFLAGS='$(BPF_CFLAGS)' fuzzers-here
fuzzers-here: $(FUZZERS)

$(FUZZERS): $(BUILD)/fuzzers/%: $(BUILD)/obj/selftests/fuzz/targets/%.o \
		$(FUZZ_LIB)/fuzz.o $(LIBTEST) $(LIBDAEMON) $(LIBTIDEGATE) $(LIBBASE)
	$(call link,-fsanitize=fuzzer $(WRAP:%=-Xlinker --wrap=%) $(filter %.a,$^) \
		$(TEST_LIBS) $(LIBDAEMON_LIBS))

BUS_FUZZERS := $(addprefix $(BUILD)/fuzzers/,client link leaf)
$(BUS_FUZZERS): $(FUZZ_LIB)/rig.o
$(BUS_FUZZERS): WRAP += arc4random_buf tg_dial_start tg_gate_login
$(BUILD)/fuzzers/link: WRAP += CRYPTO_memcmp
$(BUILD)/fuzzers/command_file: WRAP += fopen

GMS_FUZZERS := $(addprefix $(BUILD)/fuzzers/,channel command_file frames names)
$(GMS_FUZZERS): $(filter-out %/main.o,$(call objects,userspace/multicast)) \
	$(BUILD)/obj/userspace/libtidegate-bus/names.o
$(GMS_FUZZERS): TEST_LIBS += -lpgm

COLUMNAR_FUZZERS := $(addprefix $(BUILD)/fuzzers/,copy parcel rowset)
$(COLUMNAR_FUZZERS): $(FUZZ_LIB)/store.o $(HTTP_OBJECTS) $(LIBDUCKDB) \
	$(call objects,userspace/engines/columnar)
$(COLUMNAR_FUZZERS): TEST_LIBS += -L$(dir $(LIBDUCKDB)) -lduckdb -lcurl \
	-Xlinker -rpath='$$ORIGIN/../lib/tidegate'
$(BUILD)/fuzzers/parcel: WRAP += tg_rpcs_run
