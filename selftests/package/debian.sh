#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Builds the packages, and lives with them on a clean Debian 12 in the VM.

# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"

CACHE=${TIDEGATE_CACHE:-/var/cache/tidegate}
RELEASE=$(< "$CACHE/6.1/release")
SYSTEM=$CACHE/debian-$RELEASE

in_system()
{
	DEBIAN_FRONTEND=noninteractive chroot "$SYSTEM" "$@" > "$WORK/log" 2>&1 < /dev/null ||
		fail "$(tail "$WORK/log")"
}

# With the host's sources for apt, and the modules of the kernel that boots it.
make_system()
{
	rm -rf "$SYSTEM"
	debootstrap --variant=minbase bookworm "$SYSTEM" > "$WORK/log" ||
		fail "$(tail "$WORK/log")"
	rm "$SYSTEM/etc/apt/sources.list"
	cp -rL /etc/apt/sources.list* "$SYSTEM/etc/apt/"
	chroot "$SYSTEM" apt-get update -qq &> /dev/null || true
	in_system apt-get install -y --no-install-recommends systemd-sysv dbus curl \
		"linux-headers-$RELEASE"
	cp -a "$CACHE/6.1/usr/lib/modules/$RELEASE"/{kernel,modules.*} \
		"$SYSTEM/usr/lib/modules/$RELEASE/"
	touch "$SYSTEM/made"
}

# The machine has no network, so what the packages declare is installed before.
install_dependencies()
{
	local deb needs=()

	for deb in "$CHECKOUT"/build/deb/tidegate{,-dkms,-postgres}_*.deb; do
		needs+=("$(dpkg-deb -f "$deb" Depends | sed 's/tidegate ([^)]*), //')")
	done
	in_system apt-get satisfy -y --no-install-recommends "${needs[@]}"
}

test_the_packages_build_and_pass_lintian()
{
	make -C "$CHECKOUT" deb > "$WORK/log" 2>&1 || fail "$(tail -n 30 "$WORK/log")"
	lintian --allow-root --fail-on error,warning "$CHECKOUT"/build/deb/*.changes
}

test_they_install_serve_and_purge()
{
	[[ -e $SYSTEM/made ]] || make_system
	install_dependencies
	cd "$CHECKOUT"
	scripts/vm --kernel 6.1 --no-module --boot "$SYSTEM" --timeout 3000 -- \
		bash selftests/package/guest
}

"$CHECKOUT/scripts/deps" debootstrap lintian
run_cases
