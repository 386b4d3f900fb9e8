# SPDX-License-Identifier: MIT
#
# Each part describes itself in a Build.mk, where it adds to TARGETS and LINT.
# V=1 shows the commands.

BUILD ?= build
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
UNITDIR ?= $(PREFIX)/lib/systemd/system
# tc and modprobe look only in /usr, so a system-wide install puts their files there.
SYSTEM_WIDE := $(filter /usr /usr/local,$(PREFIX))
VERSION := 0.1.0

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now

TG_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DTG_VERSION='"$(VERSION)"' \
	-Iuserspace -Ikmod -I$(BUILD)/include
TG_CFLAGS := -fPIC -fno-plt -fvisibility=hidden -pthread -Wall -Wextra -Werror \
	-Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings \
	-Wformat=2 -Wvla -Wundef -Wno-unused-parameter -Wno-format-truncation \
	-Wno-missing-field-initializers

TARGETS :=
LINT := lint-format lint-tidy lint-sparse lint-shell lint-docs
# Headers that the build makes. They come before any object and any lint.
GENERATED :=

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' $(1) $(2))

# The object of each C file in the given folders.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$(1))))

define compile
$(call say,CC,$<)
@mkdir -p $(@D)
$(Q)$(CC) $(TG_CPPFLAGS) $(CPPFLAGS) $(TG_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<
endef

define archive
$(call say,AR,$@)
@mkdir -p $(@D)
$(Q)$(RM) $@ && $(AR) rcs $@ $^
endef

# $(call link,LIBRARIES)
define link
$(call say,LD,$@)
@mkdir -p $(@D)
$(Q)$(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(1)
endef

# $(call install_template,FILE.in,FOLDER)
define install_template
sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' $(1) | \
	install -D -m 644 /dev/stdin $(DESTDIR)$(2)/$(notdir $(basename $(1)))
endef

# $(call install_library,SOURCE_FOLDER,NAME), where $< is the library.
define install_library
install -D -m 644 -t $(DESTDIR)$(LIBDIR) $<
ln -sf $(<F) $(DESTDIR)$(LIBDIR)/lib$(2).so
install -D -m 644 -t $(DESTDIR)$(PREFIX)/include/tidegate $(1)/$(2).h
$(call install_template,$(1)/$(2).pc.in,$(LIBDIR)/pkgconfig)
endef

.PHONY: all clean install lint
.DELETE_ON_ERROR:
all:

# A part comes after those that it uses.
include $(wildcard $(addsuffix /Build.mk,kmod bpf userspace/base \
	userspace/libtidegate userspace/libtidegate-bus userspace/tc \
	userspace/cli userspace/daemon userspace/engines userspace/multicast \
	selftests scripts/package))

all: $(TARGETS)

$(BUILD)/obj/%.o: %.c Makefile | $(GENERATED)
	$(compile)

install: all
	install -D -t $(DESTDIR)$(PREFIX)/bin $(filter $(BUILD)/bin/%,$(TARGETS))
	$(if $(DESTDIR),,$(if $(SYSTEM_WIDE),ldconfig))

clean:
	$(RM) -r $(BUILD)

include scripts/lint.mk

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
