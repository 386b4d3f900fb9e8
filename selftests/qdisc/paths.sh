#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Every way that a packet can take to the qdisc.

# shellcheck source=selftests/net.sh
source "$(dirname "$0")/../net.sh"

test_ipv4_ipv6_and_mapped()
{
	attached_pair
	tagged 2000 "${USUAL_LIMIT[@]}"
	serve 2000 flood
	call ipv4 2000 "${USUAL_MEASURE[@]}"
	start ipv6 client talk fd00::1 2000 "${USUAL_MEASURE[@]}"
	start listener client talk listen 3000 "${USUAL_MEASURE[@]}"
	await listener ready
	tidegate tag add peer 10.0.0.2 peer-port 3000 class p2000
	start mapped server talk ::ffff:10.0.0.2 3000 flood
	for name in ipv4 ipv6 listener; do
		expect_usual_rate "$name"
	done
}

test_vlan_and_qinq()
{
	attached_pair
	for end in server:s0:1 client:c0:2; do
		IFS=: read -r host device n <<< "$end"
		configure "$host" \
			"link add outer up link $device type vlan proto 802.1ad id 10" \
			'link add inner up link outer type vlan id 20' \
			"address add 10.2.0.$n/24 dev outer" \
			"address add 10.3.0.$n/24 dev inner"
	done
	tagged 2000 "${USUAL_LIMIT[@]}"
	serve 2000 flood
	start vlan client talk 10.2.0.1 2000 "${USUAL_MEASURE[@]}"
	start qinq client talk 10.3.0.1 2000 "${USUAL_MEASURE[@]}"
	start udp client talk -u listen 3000 "${USUAL_MEASURE[@]}"
	start sender server talk -u -p 2000 10.3.0.2 3000 chunk=1000 flood
	for name in vlan qinq udp; do
		expect_usual_rate "$name"
	done
}

test_equal_addresses_on_two_vlans_stay_apart()
{
	attached_pair
	tagged 2000 "${USUAL_LIMIT[@]}"
	for id in 10 20; do
		configure server "link add v$id up link s0 type vlan id $id" \
			"address add 10.2.0.1/24 dev v$id"
		configure client "link add v$id up link c0 type vlan id $id" \
			"address add 10.2.0.2/24 dev v$id"
		start "vlan$id" client talk -u -d "v$id" listen 3000 "${USUAL_MEASURE[@]}"
		start sender server talk -u -d "v$id" -p 2000 10.2.0.2 3000 \
			chunk=1000 flood
	done
	expect_usual_rate vlan10
	expect_usual_rate vlan20
	expect_eq flows "$(conn 2000 .peer)" $'10.2.0.2:3000\n10.2.0.2:3000'
}

test_fragments_are_charged_to_their_flow()
{
	local mac peer

	attached_pair
	# A flood overruns the queue of an unresolved neighbour, which makes strays.
	mac=$(on client ip -j link show c0 | jq -r '.[0].address')
	for peer in 10.0.0.2 fd00::2; do
		on server ip neighbour replace $peer lladdr "$mac" dev s0 nud permanent
	done
	tagged 2000 "${USUAL_LIMIT[@]}"
	start ipv4 client talk -u listen 3004 "${USUAL_MEASURE[@]}"
	start ipv6 client talk -u listen 3006 "${USUAL_MEASURE[@]}"
	start sender server talk -u -p 2000 10.0.0.2 3004 chunk=8192 flood
	start sender server talk -u -p 2000 fd00::2 3006 chunk=8192 flood
	expect_usual_rate ipv4
	expect_usual_rate ipv6
	expect_eq flows "$(tidegate conn list --json | jq -c 'map(.peer) | sort')" \
		'["10.0.0.2:3004","[fd00::2]:3006"]'
	expect_eq strays "$(qdisc_stat s0 strays)" 0
}

# The tap makes the kernel put the time of day on packets that it receives.
test_forwarded_tcp_with_receive_stamps()
{
	attached_pair
	add_container
	tagged 2000 rate 50KB/s max-tokens 20KB
	start source inner talk listen 2000 flood
	start tap server tap s0 2000 50000 6000
	await source ready
	await tap ready
	start download client talk 10.1.0.2 2000 end=60000
	expect_between excess "$(result tap excess)" 1 $((20000 + 1448))
	expect_between sent "$(result tap total)" 200000 330000
	expect_eq socket "$(conn 2000 .cookie)" 0
}

test_forwarded_acks_pass_held_data()
{
	attached_pair
	add_container
	tagged 2000 rate 8KB/s
	start source inner talk listen 2000 also-flood skip=1000 measure=3000 end=9000
	await source ready
	start both client talk 10.1.0.2 2000 also-flood end=9000
	expect_between uploaded "$(result source received)" \
		$((3000000 / SLOWNESS)) 100000000000
	expect_between 'ACKs ahead' "$(qdisc_stat s0 acks_ahead)" 20 100000000
}

test_forwarded_udp_has_a_bounded_queue()
{
	attached_pair
	add_container
	tagged 2000 "${USUAL_LIMIT[@]}"
	on inner spray udp 10.0.0.2 2000 1 1000
	read -r backlog drops < <(conn 2000 '"\(.backlog) \(.drops)"')
	expect_between backlog "$backlog" 0 132000
	expect_between drops "$drops" 100 900
	expect_eq 'counted drops' "$(qdisc_stat s0 drop_flow)" "$drops"
}

make_wireguard()
{
	local end host n

	(umask 077; wg genkey > "$WORK/1"; wg genkey > "$WORK/2")
	for end in server:1 client:2; do
		host=${end%:*} n=${end#*:}
		configure "$host" 'link add wg0 up type wireguard' \
			"address add 10.4.0.$n/24 dev wg0"
		on "$host" wg set wg0 listen-port 51820 private-key "$WORK/$n" \
			peer "$(wg pubkey < "$WORK/$((3 - n))")" \
			endpoint "10.0.0.$((3 - n)):51820" allowed-ips 10.4.0.0/24
	done
}

test_above_a_tunnel_each_connection_has_a_bucket()
{
	make_pair
	make_wireguard
	tidegate attach wg0
	tagged 2000 "${USUAL_LIMIT[@]}"
	serve 2000 flood
	start first client talk 10.4.0.1 2000 "${USUAL_MEASURE[@]}"
	start second client talk 10.4.0.1 2000 "${USUAL_MEASURE[@]}"
	expect_usual_rate first
	expect_usual_rate second
}

test_below_a_tunnel_it_is_one_flow()
{
	attached_pair
	make_wireguard
	tagged 2000 rate 1
	serve 2000 send=200000
	start download client talk 10.4.0.1 2000 end=30000
	expect_eq received "$(result download total)" 200000
	expect_eq flows "$(tidegate conn list --json | jq -c 'map([.local, .class])')" \
		'[["10.0.0.1:51820","default"]]'
}

test_nat_does_not_hide_the_socket()
{
	attached_pair
	on server nft 'add table ip t; add chain ip t c { type nat hook prerouting priority 0; }
		add rule ip t c tcp dport 80 dnat to 10.0.0.1:2000'
	tagged 2000 "${USUAL_LIMIT[@]}" retention 1s on-expiry close
	serve 2000 send=600000 end=60000
	call download 80 "${USUAL_MEASURE[@]}" end=30000
	expect_usual_rate download
	expect_eq end "$(result download end)" fin
}

test_mark_and_priority_leave_unchanged()
{
	make_pair
	tidegate attach lo
	on server nft 'add table ip t; add chain ip t c { type filter hook input priority 0; }
		add rule ip t c tcp sport 2000 ip length > 100 meta mark 5 meta priority 0:5 accept
		add rule ip t c tcp sport 2000 ip length > 100 counter drop'
	tagged 2000 rate 200KB/s max-tokens 6KB
	serve 2000 mark=5 send=200000
	start download server talk 127.0.0.1 2000 end=30000
	expect_eq received "$(result download total)" 200000
	expect_match 'changed packets' "$(on server nft list ruleset)" 'packets 0 '
}

test_hopping_between_queues_keeps_one_bucket()
{
	QUEUES=2 attached_pair
	for queue in 0 1; do
		ip netns exec "${HOSTS[server]}" \
			tee "/sys/class/net/s0/queues/tx-$queue/xps_cpus" \
			<<< $((1 << queue)) > /dev/null
	done
	tagged 2000 rate 50KB/s max-tokens 10KB retention 2s on-expiry close
	serve 2000 hop=1000
	call asker 2000 chunk=1000 ask=260 end=500 sleep=60000
	expect_between time "$(result asker elapsed)" 4900 $((9000 * SLOWNESS))
	expect_eq end "$(result asker end)" open
	expect_eq 'queues that carried a good part' "$(tc -s -j qdisc show dev s0 |
		jq 'map(select(.kind == "tidegate" and .bytes > 50000)) | length')" 2
}

test_two_queues_at_once_share_a_bucket()
{
	QUEUES=2 attached_pair
	tagged 2000 "${USUAL_LIMIT[@]}"
	start sink client talk -u listen 3000 "${USUAL_MEASURE[@]}"
	for queue in 0 1; do
		ip netns exec "${HOSTS[server]}" \
			tee "/sys/class/net/s0/queues/tx-$queue/xps_cpus" \
			<<< $((1 << queue)) > /dev/null
		start sender server taskset -c "$queue" \
			talk -u -p 2000 10.0.0.2 3000 chunk=1000 flood
	done
	expect_usual_rate sink
	expect_eq 'queues with a backlog' "$(tc -s -j qdisc show dev s0 |
		jq 'map(select(.kind == "tidegate" and .qlen > 0)) | length')" 2
}

test_reused_port_is_a_new_connection()
{
	attached_pair
	tagged 2000 rate 1MB/s
	serve 2000 send=1000 end=60000
	start first client talk -p 5000 10.0.0.1 2000 recv=1000 print=served \
		"await=$WORK/leave" abrupt
	await first served
	old=$(conn 2000 .id)
	tidegate conn set "$old" rate 1
	: > "$WORK/leave"
	await server2000 end
	start second client talk -p 5000 10.0.0.1 2000 recv=1000 print=served end=60000
	await second served
	expect_eq 'the new one' "$(conn 2000 "\"\(.id != $old) \(.limit) \(.bytes)\"")" \
		'true 1000000 1000'
}

test_override_survives_carrier_loss()
{
	attached_pair
	tagged 2000 rate 20KB/s
	serve 2000 send=400000 end=60000
	call download 2000 recv=400000 print=done end=60000
	wait_for 10 conn_is 2000 '.backlog > 0' true
	tidegate conn set "$(conn 2000 .id)" rate 50KB/s
	configure client 'link set c0 down'
	wait_for 10 conn_is 2000 .backlog 0
	configure client 'link set c0 up'
	await download 'done' 60
	expect_eq limit "$(conn 2000 .limit)" 50000
}

test_namespaces_stay_apart()
{
	attached_pair
	tagged 2000 rate 1
	on client tidegate attach c0
	start source client talk listen 2000 send=100000
	await source ready
	start download server talk 10.0.0.2 2000 end=30000
	expect_eq received "$(result download total)" 100000
	expect_eq 'rules there' "$(on client tidegate tag list --json)" '[]'
	expect_failure 1 'no such class' on client tidegate class delete p2000
}

test_device_moves_to_another_namespace()
{
	attached_pair
	add_host inner
	tagged 2000 rate 1KB/s
	serve 2000 flood
	call download 2000 end=60000
	wait_for 10 conn_is 2000 '.backlog > 0' true
	configure server "link set s0 netns ${HOSTS[inner]}"
	expect_eq connections "$(tidegate conn list --json)" '[]'
	on inner tidegate attach s0
}

run_net_cases 4
