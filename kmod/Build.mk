# SPDX-License-Identifier: GPL-2.0-only
#
# The module is built for the stock kernels that scripts/deps has unpacked, and
# for each installed kernel from 6.1 on that has its headers. `make kmod-debug`
# and `make kmod-uml` build it for the kernels of scripts/kernel. kbuild writes
# beside the source, so each kernel gets a folder of links to it.

CACHE := $(or $(TIDEGATE_CACHE),/var/cache/tidegate)
KMOD_SOURCES := kmod/Kbuild $(wildcard kmod/*.[ch] kmod/uapi/*.h)

# $(call kmod_rules,NAME,RELEASE,KBUILD_ARGUMENTS)
define kmod_rules
KMOD_RELEASES += $(2)
kmod-$(1): $(BUILD)/kmod/$(2)/sch_tidegate.ko

$(BUILD)/kmod/$(2)/sch_tidegate.ko: $(KMOD_SOURCES)
	$$(call say,KBUILD,$$@)
	+$$(call kbuild,$$(@D),$(3))
	@touch $$@

lint-kmod-$(1):
	$$(call say,SPARSE,'kmod for $(2)')
	+$$(call kbuild,$(BUILD)/kmod/$(2),$(3) C=2 CF=-Wsparse-error)

.PHONY: kmod-$(1) lint-kmod-$(1)
endef

define kbuild
@mkdir -p $(1) && ln -sfr kmod/Kbuild kmod/*.[ch] kmod/uapi $(1)
	+$(Q)$(MAKE) $(if $(V),,-s) -C $(2) M=$(abspath $(1)) \
	W=1 KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES= modules
endef

cached = $(patsubst $(CACHE)/%/release,%,$(wildcard $(1:%=$(CACHE)/%/release)))
cached_rules = $(call kmod_rules,$(1),$(file <$(CACHE)/$(1)/release),$(CACHE)/$(1)/build $(2))

KMOD_STOCK := $(call cached,6.1 6.12)
$(foreach k,$(KMOD_STOCK),$(eval $(call cached_rules,$(k))))

KMOD_INSTALLED := $(filter-out $(KMOD_RELEASES) 3.% 4.% 5.% 6.0.%, \
	$(patsubst /lib/modules/%/build/Makefile,%, \
	$(wildcard /lib/modules/*/build/Makefile)))
$(foreach k,$(KMOD_INSTALLED),$(eval $(call kmod_rules,$(k),$(k),/lib/modules/$(k)/build)))

KMOD_BUILT := $(KMOD_RELEASES)
TARGETS += $(KMOD_BUILT:%=$(BUILD)/kmod/%/sch_tidegate.ko)
LINT += $(addprefix lint-kmod-,$(KMOD_STOCK))

$(foreach k,$(call cached,debug),$(eval $(call cached_rules,debug)))
$(foreach k,$(call cached,uml),$(eval $(call cached_rules,uml,ARCH=um)))

# Under a prefix of its own, every build of the module is there for insmod.
KMOD_HOME := $(if $(SYSTEM_WIDE),,$(PREFIX))/lib/modules
KMOD_WANTED := $(foreach release,$(KMOD_BUILT),$(if $(SYSTEM_WIDE), \
	$(notdir $(wildcard /lib/modules/$(release))),$(release)))

.PHONY: install-kmod
install: install-kmod
install-kmod: $(KMOD_WANTED:%=$(BUILD)/kmod/%/sch_tidegate.ko)
	for release in $(KMOD_WANTED); do \
		install -D -m 644 -t $(DESTDIR)$(KMOD_HOME)/$$release/extra \
			$(BUILD)/kmod/$$release/sch_tidegate.ko || exit; \
		$(if $(DESTDIR),,$(if $(SYSTEM_WIDE),depmod $$release || exit;)) \
	done
