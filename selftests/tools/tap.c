// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: tap DEVICE PORT RATE MILLISECONDS
 *
 * Watches the TCP payload that one IPv4 connection sends from PORT, and prints
 * "excess N": the most by which any window of time went over RATE. That is the
 * least depth of a bucket that could have let this traffic through.
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/util.h"

#define HEADERS 128

/* For the first payload, from which MILLISECONDS count. */
#define PATIENCE_NS (60 * TG_NS_PER_S)

static int open_tap(const char *device, unsigned int port)
{
	struct sock_filter only_port[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, SKF_AD_OFF + SKF_AD_PKTTYPE),
		BPF_JUMP(BPF_JMP | BPF_JEQ, PACKET_OUTGOING, 0, 5),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, 0x45, 0, 3),
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, sizeof(struct iphdr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, port, 0, 1),
		BPF_STMT(BPF_RET, HEADERS),
		BPF_STMT(BPF_RET, 0),
	};
	const struct sock_fprog filter = { TG_ARRAY_SIZE(only_port),
					   only_port };
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
		.sll_ifindex = (int)if_nametoindex(device),
	};
	const int fd = socket(AF_PACKET, SOCK_DGRAM, 0), room = 32 << 20;
	struct timespec ignored;

	/* The first request for a stamp turns them on. */
	ioctl(fd, SIOCGSTAMPNS, &ignored);
	if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter,
		       sizeof(filter)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)))
		err(1, "%s", device);
	return fd;
}

/* Returns the payload's length, and when it was sent. */
static long read_segment(int fd, double *seconds)
{
	union {
		struct {
			struct iphdr ip;
			struct tcphdr tcp;
		};
		char room[HEADERS];
	} packet;
	struct timespec stamp;

	if (recv(fd, &packet, sizeof(packet), 0) < 0 ||
	    ioctl(fd, SIOCGSTAMPNS, &stamp))
		err(1, "cannot read a packet");
	*seconds = (double)stamp.tv_sec + (double)stamp.tv_nsec / 1e9;
	return ntohs(packet.ip.tot_len) -
	       4L * (packet.ip.ihl + packet.tcp.doff);
}

int main(int argc, char **argv)
{
	double rate, level = 0, excess = 0, last = 0, now;
	struct pollfd wait = { .events = POLLIN };
	uint64_t deadline_ns, span_ns;
	long total = 0;

	if (argc != 5)
		errx(2, "usage: tap DEVICE PORT RATE MILLISECONDS");
	wait.fd = open_tap(argv[1], strtoul(argv[2], NULL, 10));
	rate = strtod(argv[3], NULL);
	span_ns = strtoul(argv[4], NULL, 10) * TG_NS_PER_MS;
	deadline_ns = tg_now_ns() + PATIENCE_NS;
	setlinebuf(stdout);
	puts("ready yes");

	while (tg_now_ns() < deadline_ns) {
		long bytes;

		if (poll(&wait, 1, 200) <= 0)
			continue;
		bytes = read_segment(wait.fd, &now);
		if (bytes && !total)
			deadline_ns = tg_now_ns() + span_ns;
		level = TG_MAX(level - (now - last) * rate, 0) + (double)bytes;
		excess = TG_MAX(excess, level);
		total += bytes;
		last = now;
	}
	printf("total %ld\nexcess %.0f\n", total, excess);
	return 0;
}
