#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# REST through sch_tidegate against REST through fq, in the VM. Each has its
# own daemon, on the lo of its own network namespace.

[[ ${1-} == inside ]] ||
	exec "$(dirname "$0")/../../scripts/vm" -- \
		env ROUNDS="${ROUNDS-15}" DURATION="${DURATION-2}" "$0" inside

# shellcheck source=selftests/bench/lib.sh
source "$(dirname "$0")/lib.sh"

# start_in NAMESPACE [LINE]...
start_in()
{
	export TIDEGATE_STATE=$WORK/$1
	LISTEN=127.0.0.1:8446 write_config "${@:2}"
	spawn ip netns exec "$1" tidegated -c "$TIDEGATE_STATE.conf" \
		2> "$TIDEGATE_STATE.log"
	GATEWAY=$!
	wait_for 30 gateway_answers
	tidegate user add app <<< secret
	tidegate query 'CREATE TABLE a (id INTEGER PRIMARY KEY, name);
		WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t LIMIT 1000)
		INSERT INTO a SELECT n, hex(randomblob(20)) FROM t' > /dev/null
	publish point 'SELECT * FROM a WHERE id = :id'
}

for name in tidegate fq; do
	ip netns add $name
	ip -n $name link set lo up
done
tc -n fq qdisc add dev lo root fq
start_in tidegate '[datapath]' 'devices = lo' '[class rest]' 'rate = 100MB/s'
start_in fq

for ((i = 0; i <= ROUNDS; i++)); do
	((i != 1)) || SAMPLES=()
	for name in tidegate fq; do
		sample $name ip netns exec $name hammer --port 8446 --ids 1000 \
			--path /services/t/point --login app:secret --seconds "$DURATION"
	done
done
heading 'In the VM: requests a second'
compare 'point read, through the qdisc' tidegate fq
