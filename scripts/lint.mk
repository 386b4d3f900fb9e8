# SPDX-License-Identifier: MIT
#
# Checks of style and types. kmod/ and bpf/ need other compiler flags, so their
# Build.mk files add their own analysis to LINT.

C_FILES := $(shell find kmod bpf userspace selftests -name '*.[ch]' 2>/dev/null)
USER_SOURCES := $(filter userspace/%.c,$(C_FILES))
TEST_SOURCES := $(filter selftests/%.c,$(C_FILES))
SHELL_FILES := $(shell grep -rlE '^\#!.*\b(ba)?sh\b|^\# shellcheck shell=' \
	.ci scripts selftests 2>/dev/null)

TIDY := $(addprefix tidy/,$(USER_SOURCES) $(TEST_SOURCES))
SPARSE := $(addprefix sparse/,$(filter-out $(NO_SPARSE),$(USER_SOURCES)))

.PHONY: $(LINT) $(TIDY) $(SPARSE) format
lint: $(LINT)

lint-format:
	$(call say,FORMAT,check)
	$(Q)clang-format --dry-run --Werror $(C_FILES)

format:
	$(Q)clang-format -i $(C_FILES)

lint-tidy: $(TIDY)
$(TIDY): tidy/%: | $(GENERATED)
	$(call say,TIDY,$*)
	$(Q)clang-tidy --quiet $* -- $(TG_CPPFLAGS) $(TEST_CPPFLAGS) \
		-fno-caret-diagnostics

lint-sparse: $(SPARSE)
$(SPARSE): sparse/%: | $(GENERATED)
	$(call say,SPARSE,$*)
	$(Q)sparse -Wsparse-error -Wno-non-pointer-null $(TG_CPPFLAGS) \
		-D__STDC_NO_VLA__ -I/usr/include/$(shell $(CC) -dumpmachine) $*

# The two codes that are left out object to optional arguments.
lint-shell:
	$(call say,SHELL,check)
	$(Q)shellcheck --exclude=SC2119,SC2120 \
		--external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

lint-docs:
	$(call say,DOCS,check)
	$(Q)for page in $(wildcard Documentation/*.rst); do \
		rst2html --strict $$page /dev/null || exit; \
	done
