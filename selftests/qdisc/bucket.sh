#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What the settings of a bucket do, and that holding packets does TCP no harm.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

test_small_bucket_with_gso()
{
	attached_pair
	tagged 2000 rate 20KB/s max-tokens 4KB
	serve 2000 flood
	call download 2000 "${USUAL_MEASURE[@]}"
	expect_rate download 20000 8
	expect_eq debts "$(qdisc_stat s0 debts)" 0
}

test_small_bucket_with_jumbo_frames()
{
	attached_pair
	configure server 'link set s0 mtu 9000 gso_max_segs 1'
	configure client 'link set c0 mtu 9000'
	tagged 2000 rate 20KB/s max-tokens 4KB
	serve 2000 flood
	start tap server tap s0 2000 20000 5000
	await tap ready
	call download 2000 "${USUAL_MEASURE[@]}"
	expect_rate download 20000 8
	expect_between excess "$(result tap excess)" 1 $((4000 + 1448))
}

test_pieces_have_good_checksums()
{
	attached_pair
	on server ethtool -K s0 tx off > /dev/null
	on client ethtool -K c0 rx off > /dev/null
	tagged 2000 rate 200KB/s max-tokens 6KB
	serve 2000 also-flood end=60000
	call ipv4 2000 send=300000 recv=300000 print=done
	start ipv6 client talk fd00::1 2000 send=300000 recv=300000 print=done
	await ipv4 'done'
	await ipv6 'done'
	expect_between pieces "$(qdisc_stat s0 pieces)" 10 100000
	expect_eq 'bad checksums' "$(tcp_stat client TcpInCsumErrors)" 0
}

test_big_tcp_is_cut()
{
	make_pair
	configure server 'link set lo mtu 1500 gso_max_size 180000'
	tidegate attach lo
	tagged 2000
	serve 2000 send=20000000 "await=$WORK/limited" send=1000000
	start download server talk ::1 2000 recv=20000000 print=warm \
		recv=1000000 print=done
	await download warm
	tidegate class set p2000 rate 1MB/s max-tokens 60KB
	: > "$WORK/limited"
	await download 'done'
	expect_eq debts "$(qdisc_stat lo debts)" 0
	expect_eq 'bad packets' "$(tcp_stat server Ip6InTruncatedPkts)" 0
}

test_signed_segments_leave_whole()
{
	make_pair
	tidegate attach lo
	tagged 2000 rate 200KB/s max-tokens 4KB
	start signer server talk -s ::1 listen 2000 send=600000
	await signer ready
	start download server talk -s ::1 ::1 2000 end=20000
	expect_eq received "$(result download total)" 600000
	expect_between time "$(result download after)" 2500 $((5000 * SLOWNESS))
	expect_eq pieces "$(qdisc_stat lo pieces)" 0
	expect_between debts "$(qdisc_stat lo debts)" 1 1000
	expect_eq 'bad signatures' "$(tcp_stat server TcpExtTCPMD5Failure)" 0
}

test_first_burst_is_the_bucket()
{
	attached_pair
	tagged 2000 rate 1KB/s max-tokens 200KB
	serve 2000 flood
	call download 2000 measure=3000
	expect_between received "$(result download received)" 198000 206000
}

# Each rest begins with less than a segment's tokens left, which must not spill.
test_burst_interval_keeps_a_low_rate()
{
	attached_pair
	tagged 2000 rate 8KB/s burst-interval 500ms
	serve 2000 flood
	call download 2000 recv=1 skip=1000 measure=8000
	expect_rate download 8000 8
}

test_burst_interval_sends_in_bursts()
{
	attached_pair
	tagged 2000 rate 50KB/s burst-interval 2s
	serve 2000 flood
	# The bucket at once, nothing during the rest, and then what it earned.
	call download 2000 recv=100000 skip=300 measure=1000 recv=98000 print=done
	expect_eq 'received in the rest' "$(result download received)" 0
	await download 'done'
	call long 2000 recv=1 skip=1000 measure=4000
	expect_between 'two bursts' "$(result long received)" 196000 204000
}

test_unlimited_tokens_are_saved_up()
{
	attached_pair
	tagged 2000 rate 50KB/s max-tokens unlimited
	serve 2000 send=1 sleep=4000 flood
	call download 2000 recv=2 measure=1000
	expect_between received "$(result download received)" 230000 \
		$((260000 + 40000 * SLOWNESS))
}

test_upload_and_throttled_download_share_a_connection()
{
	attached_pair
	tagged 2000 rate 8KB/s
	serve 2000 also-flood skip=1000 measure=6000 end=9000
	call download 2000 also-flood skip=1000 measure=6000 sleep=9000
	expect_rate download 8000 5
	# Were the ACKs held with the data, the upload would be as slow.
	expect_between uploaded "$(result server2000 received)" \
		$((10000000 / SLOWNESS)) 100000000000
	expect_between 'ACKs ahead' "$(qdisc_stat s0 acks_ahead)" 50 100000000
	expect_eq 'data refused for its old ACK' \
		"$(tcp_stat client TcpExtTCPChallengeACK)" 0
}

test_lossy_upload_is_told_of_no_false_duplicates()
{
	attached_pair
	configure client 'link set c0 gso_max_segs 1'
	on client tc qdisc add dev c0 root netem delay 10ms loss 5%
	tagged 2000 rate 30KB/s
	serve 2000 also-flood end=60000
	call both 2000 also-flood recv=150000 print=done sleep=60000
	await both 'done'
	expect_between 'losses repaired' "$(tcp_stat client TcpExtTCPSackRecovery)" 3 100000
	heard=$(($(tcp_stat client TcpExtTCPDSACKRecv) + $(tcp_stat client TcpExtTCPDSACKIgnoredDubious)))
	expect_between 'duplicates reported' "$heard" 0 \
		$(($(tcp_stat server TcpExtTCPDSACKOldSent) + $(tcp_stat server TcpExtTCPDSACKOfoSent)))
	expect_eq 'bad checksums' "$(tcp_stat client TcpInCsumErrors)" 0
}

test_a_long_wait_counts_once()
{
	attached_pair
	tagged 2000 rate 1 max-tokens 1KB
	on server spray udp 10.0.0.2 2000 1 3
	tidegate class set p2000 rate 2
	expect_eq waits "$(conn 2000 .waits)" 1
}

test_request_is_acknowledged_while_its_reply_waits()
{
	attached_pair
	tagged 2000 rate 1KB/s burst-interval 2s max-tokens 2KB
	serve 2000 answer=2000
	call asker 2000 chunk=2000 ask=3
	expect_between time "$(result asker elapsed)" 3900 $((5000 * SLOWNESS))
	expect_eq 'requests sent again' "$(tcp_stat client TcpRetransSegs)" 0
}

test_neighbours_never_wait()
{
	attached_pair
	tagged 2000 rate 8KB/s
	tidegate tag add port 2001 class p2000
	serve 2000 flood
	serve 2001 answer=10
	serve 2002 send=20000000 end=60000
	call bulk 2000 end=60000
	wait_for 10 conn_is 2000 '.backlog > 0' true
	call small 2001 chunk=10 ask=100 sleep=60000
	call untagged 2002 recv=20000000 print=done sleep=60000
	# Behind the bulk flow, an answer would take seconds.
	expect_between 'median us' "$(result small median)" 1 $((50000 * SLOWNESS))
	await untagged 'done'
	expect_eq 'waits of the small requests' "$(conn 2001 .waits)" 0
	expect_eq 'the untagged one' "$(conn 2002 '"\(.class) \(.waits) \(.drops)"')" \
		'default 0 0'
}

test_class_change_acts_on_waiting_packets()
{
	attached_pair
	tagged 2000 rate 1
	serve 2000 send=1000000
	call download 2000 end=60000
	wait_for 10 conn_is 2000 '.backlog > 0' true
	tidegate class set p2000 rate off
	expect_eq received "$(result download total 10)" 1000000
}

test_override_is_of_one_connection()
{
	attached_pair
	tagged 2000 "${USUAL_LIMIT[@]}"
	serve 2000 "await=$WORK/go" flood
	start slow client talk -p 5000 10.0.0.1 2000 "${USUAL_MEASURE[@]}" end=60000
	call usual 2000 "${USUAL_MEASURE[@]}"
	wait_for 10 conn_is 2000 .limit $'100000\n100000'
	id=$(conn 2000 'select(.peer == "10.0.0.2:5000").id')
	tidegate conn set "$id" rate 30KB/s
	: > "$WORK/go"
	expect_rate slow 30000 8
	expect_usual_rate usual
	tidegate conn unset "$id"
	expect_eq limit "$(conn 2000 "select(.id == $id).limit")" 100000
}

run_net_cases 3
