#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A clone: its demo, and an install under a prefix of its own that outlives it.

# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"

test_a_clone_passes_the_demo_and_its_install_outlives_it()
{
	local prefix=$WORK/prefix

	git clone -q "file://$CHECKOUT" "$WORK/clone"
	"$WORK/clone/scripts/demo" > "$WORK/demo" 2>&1 || fail "$(tail -n 30 "$WORK/demo")"
	grep ^Measured "$WORK/demo"
	expect_match demo "$(< "$WORK/demo")" \
		'"id":4711.*Measured: [0-9]+ bytes .* (9[0-9]|10[0-9])\.[0-9] KB/s.*Measured: closed after'
	make -s -C "$WORK/clone" -j "$(nproc)" install PREFIX="$prefix" > /dev/null
	rm -rf "$WORK/clone"

	echo '#include <tidegate.h>
	int main(void) { struct tidegate *tg; return tidegate_open(&tg); }' > "$WORK/user.c"
	# shellcheck disable=SC2046
	cc -o "$WORK/user" "$WORK/user.c" \
		$(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs tidegate)

	cat > "$WORK/job" <<-'END'
	source selftests/gateway.sh
	PATH=$1/bin:/usr/sbin:/usr/bin
	open_scope
	set -e
	insmod "$1/lib/modules/$(uname -r)/extra/sch_tidegate.ko"
	LD_LIBRARY_PATH=$1/lib "$1/../user"
	start_gateway '[datapath]' 'devices = lo' '[class rest]' 'rate = 50KB/s' \
		'[database warehouse]' 'engine = columnar'
	publish large "SELECT repeat('x', 200000) AS x" --database warehouse
	start=$(now_ms)
	call large
	expect_eq status "$STATUS" 200
	expect_between 'time in ms' $(($(now_ms) - start)) 3800 60000
	expect_match tc "$(TC_LIB_DIR=$1/lib/tc tc -s qdisc show dev lo)" 'pieces [1-9]'
	END
	cd "$CHECKOUT"
	scripts/vm --no-module --timeout 600 -- bash "$WORK/job" "$prefix"
}

run_cases
