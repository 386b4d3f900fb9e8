# SPDX-License-Identifier: GPL-2.0-only
#
# `make selftests` lays out a kselftest collection in build/selftests. A folder
# that has a settings file is a suite: each C file in it is a test, and so is
# each executable *.sh. tools/ has programs that tests run, and lib/ has C that
# tests and tools share. A suite's own Build.mk can give a test more to link:
#
#	$(SELFTESTS)/unit/name: OBJECT...
#	$(SELFTESTS)/unit/name: TEST_LIBS += -lLIBRARY

SELFTESTS := $(BUILD)/selftests
KSELFTEST := $(or $(TIDEGATE_CACHE),/var/cache/tidegate)/kselftest

TEST_CPPFLAGS := -isystem $(KSELFTEST) -Iselftests
TEST_LIBS := $(LIBTIDEGATE_LIBS) -ljansson -lm
LIBTEST := $(BUILD)/lib/libtidegate-test.a

SUITES := $(patsubst %/settings,%,$(wildcard selftests/*/settings))
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard $(SUITES:=/*.c)))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard selftests/tools/*.c))
TEST_FILES := $(addprefix $(BUILD)/,$(filter-out %.c %.h %.mk, \
	$(wildcard selftests/*.sh $(SUITES:=/*))))

$(BUILD)/obj/selftests/%.o: TG_CPPFLAGS += $(TEST_CPPFLAGS)
# The fixtures of kselftest_harness.h are global functions.
$(BUILD)/obj/selftests/%.o: TG_CFLAGS += -Wno-missing-prototypes

$(LIBTEST): $(call objects,selftests/lib)
	$(archive)

$(TEST_PROGRAMS) $(TEST_TOOLS): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBTEST) \
		$(LIBTIDEGATE) $(LIBBASE)
	$(call link,$(LIBTEST) $(LIBTIDEGATE) $(LIBBASE) $(TEST_LIBS))

$(TEST_FILES): $(BUILD)/%: | %
	@mkdir -p $(@D)
	$(Q)ln -sfnr $* $@

.PHONY: selftests
selftests: all $(TEST_PROGRAMS) $(TEST_TOOLS) $(TEST_FILES)
	$(Q)cp -ru $(KSELFTEST)/kselftest $(KSELFTEST)/run_kselftest.sh $(SELFTESTS)
	$(Q)for test in $(TEST_PROGRAMS) $(filter %.sh,$(TEST_FILES)); do \
		[ ! -x $$test ] || echo $${test#$(SELFTESTS)/}; \
	done | sed -n 's|/|:|p' | sort > $(SELFTESTS)/kselftest-list.txt

include $(wildcard selftests/*/Build.mk)
