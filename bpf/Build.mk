# SPDX-License-Identifier: GPL-2.0-only OR MIT
#
# The tagger reaches libtidegate as a skeleton header that has it embedded.
CLANG ?= clang
BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)

BPF_CFLAGS := -target bpf -std=gnu11 -O2 -g -Wall -Wextra -Werror \
	-fdebug-prefix-map=$(CURDIR)=. -Ikmod \
	-idirafter /usr/include/$(shell $(CC) -dumpmachine)

TG_CPPFLAGS += -I.
GENERATED += $(BUILD)/include/tag.skel.h
LINT += lint-bpf

$(BUILD)/obj/bpf/tag.bpf.o: bpf/tag.bpf.c bpf/tag.h kmod/uapi/tidegate.h
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

# Linking drops the DWARF and keeps the BTF. What bpftool writes is not linted.
$(BUILD)/include/tag.skel.h: $(BUILD)/obj/bpf/tag.bpf.o
	$(call say,SKEL,$@)
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(Q){ echo '/* NOLINTBEGIN */' && \
		$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name tg_tagger && \
		echo '/* NOLINTEND */'; } > $@

lint-bpf:
	$(call say,TIDY,bpf/tag.bpf.c)
	$(Q)clang-tidy --quiet bpf/tag.bpf.c -- $(BPF_CFLAGS) -fno-caret-diagnostics
