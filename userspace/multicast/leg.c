// SPDX-License-Identifier: MIT
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <pgm/pgm.h>

#include "base/log.h"
#include "multicast/filter.h"
#include "multicast/leg.h"

#define TG_MTU 1500
#define TG_SOCKET_BUFFER (8 << 20)

/* A receiver waits up to the first before it asks, and the second for a repair. */
#define TG_NAK_BACKOFF_US 10000
#define TG_NAK_PATIENCE_US 40000
#define TG_AMBIENT_SPM_US 500000
#define TG_PEER_EXPIRY_US 60000000

/* Packets in one turn; the channel and the timers need theirs too. */
#define TG_RECEIVE_BUDGET 256
#define TG_SEND_BUDGET 64
/* libpgm's bucket holds a millisecond, which libuv's timers would overshoot. */
#define TG_MIN_PAUSE_US 200

static int tg_leg_option(const struct tg_leg *leg, int name)
{
	int value = -1;
	socklen_t len = sizeof(value);

	return pgm_getsockopt(leg->pgm, IPPROTO_PGM, name, &value, &len) ?
		       value :
		       -1;
}

static uint64_t tg_leg_wait_us(const struct tg_leg *leg, int name)
{
	struct timeval wait = { 0 };
	socklen_t len = sizeof(wait);

	pgm_getsockopt(leg->pgm, IPPROTO_PGM, name, &wait, &len);
	return (uint64_t)wait.tv_sec * 1000000 + wait.tv_usec;
}

/*
 * One at a time: asked for more, libpgm can keep a packet committed, and then
 * never gets past a loss. Its reports of loss are not needed, as frames count.
 */
static int tg_leg_receive(struct tg_leg *leg)
{
	const struct pgm_sk_buff_t *packet;
	struct pgm_msgv_t message;
	const uint8_t *id;
	const int status = pgm_recvmsg(leg->pgm, &message, 0, NULL, NULL);

	if (status != PGM_IO_STATUS_NORMAL)
		return status;
	packet = message.msgv_skb[0];
	id = packet->tsi.gsi.identifier;
	leg->received(leg,
		      (uint32_t)id[4] << 24 | id[5] << 16 |
			      ntohs(packet->tsi.sport),
		      (struct tg_str){ packet->data, packet->len });
	return status;
}

/*
 * Returns NORMAL if there is more to do. Each call of libpgm sends one repair,
 * and it does not say whether others wait. But it clears its repair descriptor
 * once none does, so that is set here and watched.
 */
static int tg_leg_listen(struct tg_leg *leg)
{
	struct pollfd repairs = { leg->repair_fd, POLLIN };
	bool watching = false;

	for (int i = 0; i < TG_RECEIVE_BUDGET; i++) {
		const int status = tg_leg_receive(leg);

		if (status == PGM_IO_STATUS_NORMAL ||
		    status == PGM_IO_STATUS_RESET)
			continue;
		if (status == PGM_IO_STATUS_RATE_LIMITED || !leg->sends ||
		    (watching && poll(&repairs, 1, 0) <= 0))
			return status;
		if (!watching)
			eventfd_write(leg->repair_fd, 1);
		watching = true;
	}
	return PGM_IO_STATUS_NORMAL;
}

static struct pgm_sk_buff_t *tg_packet_new(void)
{
	struct pgm_sk_buff_t *packet = pgm_alloc_skb(TG_MTU);

	pgm_skb_reserve(packet,
			sizeof(struct pgm_header) + sizeof(struct pgm_data));
	return packet;
}

/* Frames are made in place: pgm_send() faults on most alignments. */
static bool tg_leg_send(struct tg_leg *leg)
{
	if (pgm_send_skbv(leg->pgm, &leg->packet, 1, false, NULL) !=
	    PGM_IO_STATUS_NORMAL)
		return false;
	leg->packet = tg_packet_new();
	return true;
}

/* Returns NORMAL if there is more to do, and EOF if there is nothing. */
static int tg_leg_speak(struct tg_leg *leg)
{
	for (int i = 0; i < TG_SEND_BUDGET; i++) {
		struct pgm_sk_buff_t *packet = leg->packet;

		if (!packet->len)
			pgm_skb_put(packet, leg->fill(leg, packet->data));
		if (!packet->len)
			return PGM_IO_STATUS_EOF;
		/* A full socket is waited for like an empty bucket. */
		if (!tg_leg_send(leg))
			return PGM_IO_STATUS_RATE_LIMITED;
	}
	return PGM_IO_STATUS_NORMAL;
}

/*
 * Repairs go before new frames, since receivers wait for them. But a frame that
 * the rate has held up goes first of all: it has its number, so libpgm would
 * announce it, and every receiver would ask for it.
 */
static void tg_leg_turn(struct tg_deferred *turn)
{
	struct tg_leg *leg = tg_container_of(turn, struct tg_leg, turn);
	struct itimerspec next = { 0 };
	uint64_t wait_us;
	int heard, said;

	if (leg->packet->len)
		tg_leg_send(leg);
	heard = said = tg_leg_listen(leg);
	if (leg->sends && heard != PGM_IO_STATUS_RATE_LIMITED)
		said = tg_leg_speak(leg);

	if (heard == PGM_IO_STATUS_NORMAL || said == PGM_IO_STATUS_NORMAL) {
		wait_us = 0;
	} else {
		wait_us = tg_leg_wait_us(leg,
					 said == PGM_IO_STATUS_RATE_LIMITED ?
						 PGM_RATE_REMAIN :
						 PGM_TIME_REMAIN);
		wait_us = TG_MAX(wait_us, TG_MIN_PAUSE_US);
	}
	/* All zeroes would stop the timer. Setting it also clears it. */
	next.it_value.tv_sec = (time_t)(wait_us / 1000000);
	next.it_value.tv_nsec = (long)(wait_us % 1000000 * TG_NS_PER_US + 1);
	timerfd_settime(leg->timer_fd, 0, &next, NULL);
}

static void tg_leg_ready(uv_poll_t *poll, int status, int events)
{
	tg_leg_wake(poll->data);
	if (status < 0)
		uv_poll_start(poll, UV_READABLE, tg_leg_ready);
}

static void tg_leg_watch(struct tg_leg *leg, uv_poll_t *poll, int fd)
{
	uv_poll_init(&leg->loop->uv, poll, fd);
	poll->data = leg;
	uv_poll_start(poll, UV_READABLE, tg_leg_ready);
}

static bool tg_leg_configure(const struct tg_leg *leg,
			     const struct tg_gms_config *config)
{
	/* After the last frame, these let a receiver notice that it missed it. */
	static const int heartbeats_us[] = { 5000,  10000, 20000,
					     40000, 80000, 160000 };
	const int port = tg_address_port(&config->address);
	const int tries = (int)(config->timeout_ns / 2 / TG_NS_PER_US /
				(TG_NAK_BACKOFF_US + TG_NAK_PATIENCE_US));
	const struct {
		int name, value;
		bool needless;
	} options[] = {
		{ PGM_UDP_ENCAP_UCAST_PORT, port },
		{ PGM_UDP_ENCAP_MCAST_PORT, port },
		{ PGM_MTU, TG_MTU },
		{ PGM_NOBLOCK, true },
		{ PGM_IP_ROUTER_ALERT, false },
		{ PGM_MULTICAST_LOOP, false },
		{ PGM_MULTICAST_HOPS, (int)config->hops },
		{ PGM_SEND_ONLY, true, config->receive_subjects[0] != '\0' },
		{ PGM_RECV_ONLY, true, leg->sends },
		{ PGM_TXW_SQNS, (int)config->window },
		{ PGM_TXW_MAX_RTE, (int)config->rate, !config->rate },
		{ PGM_AMBIENT_SPM, TG_AMBIENT_SPM_US },
		{ PGM_RXW_SQNS, (int)config->window },
		{ PGM_PEER_EXPIRY, TG_PEER_EXPIRY_US },
		{ PGM_SPMR_EXPIRY, TG_NAK_BACKOFF_US / 10 },
		{ PGM_NAK_BO_IVL, TG_NAK_BACKOFF_US },
		{ PGM_NAK_RPT_IVL, TG_NAK_PATIENCE_US },
		{ PGM_NAK_RDATA_IVL, TG_NAK_PATIENCE_US },
		{ PGM_NAK_NCF_RETRIES, tries },
		{ PGM_NAK_DATA_RETRIES, tries },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(options); i++)
		if (!options[i].needless &&
		    !pgm_setsockopt(leg->pgm, IPPROTO_PGM, options[i].name,
				    &options[i].value, sizeof(int)))
			return false;
	return pgm_setsockopt(leg->pgm, IPPROTO_PGM, PGM_HEARTBEAT_SPM,
			      heartbeats_us, sizeof(heartbeats_us));
}

/* A session's id is a tag of the format and the group, and then the stream. */
static uint32_t tg_leg_name(struct tg_leg *leg,
			    const struct tg_gms_config *config,
			    struct pgm_sockaddr_t *name)
{
	uint8_t *id = name->sa_addr.gsi.identifier;
	char text[TG_MAX_BUS_NAME + 32];
	uint32_t tag;

	snprintf(text, sizeof(text), "tidegate-gms %d %s", TG_FRAME_VERSION,
		 config->group);
	pgm_gsi_create_from_string(&name->sa_addr.gsi, text, -1);
	name->sa_port = tg_address_port(&config->address);
	do {
		leg->stream = arc4random();
		name->sa_addr.sport = (uint16_t)leg->stream;
	} while (!name->sa_addr.sport || name->sa_addr.sport == name->sa_port);
	id[4] = leg->stream >> 24;
	id[5] = leg->stream >> 16;
	memcpy(&tag, id, sizeof(tag));
	return ntohl(tag);
}

static int tg_leg_join(struct tg_leg *leg, const struct tg_gms_config *config,
		       const struct pgm_sockaddr_t *name,
		       struct tg_error *error)
{
	const struct pgm_interface_req_t via = { if_nametoindex(
		config->interface) };
	struct group_req group = { .gr_interface = via.ir_interface };
	pgm_error_t *cause = NULL;
	bool joined;

	if (!via.ir_interface)
		return tg_fail(
			error, -ENODEV,
			"there is no such interface; ip link shows them");
	memcpy(&group.gr_group, &config->address.v4,
	       sizeof(config->address.v4));
	joined = pgm_init(&cause) &&
		 pgm_socket(&leg->pgm, AF_INET, SOCK_SEQPACKET, IPPROTO_UDP,
			    &cause) &&
		 tg_leg_configure(leg, config) &&
		 pgm_bind3(leg->pgm, name, sizeof(*name), &via, sizeof(via),
			   &via, sizeof(via), &cause) &&
		 pgm_setsockopt(leg->pgm, IPPROTO_PGM, PGM_JOIN_GROUP, &group,
				sizeof(group)) &&
		 pgm_setsockopt(leg->pgm, IPPROTO_PGM, PGM_SEND_GROUP, &group,
				sizeof(group)) &&
		 pgm_connect(leg->pgm, &cause);
	if (!joined)
		tg_error_set(error, "%s",
			     cause && cause->message ?
				     cause->message :
				     "libpgm refused an option");
	if (cause)
		pgm_error_free(cause);
	return joined ? 0 : -EIO;
}

/* libpgm would share the port, and requests for repairs would then go astray. */
static int tg_port_check(const union tg_address *group, struct tg_error *error)
{
	const union tg_address any = { .v4 = { AF_INET, group->v4.sin_port } };
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int err = 0;

	if (fd < 0 || bind(fd, &any.any, sizeof(any.v4)))
		err = tg_error_set_errno(
			error,
			"each gateway of a host needs a port of its own");
	if (fd >= 0)
		close(fd);
	return err;
}

/* libpgm gives out its socket only when that already receives. */
static int tg_leg_guard(const struct tg_leg *leg, const char *interface,
			uint32_t tag)
{
	const int off = 0, room = TG_SOCKET_BUFFER;

	if (tg_filter_attach(leg->fd, tag) ||
	    setsockopt(leg->fd, SOL_SOCKET, SO_BINDTODEVICE, interface,
		       strlen(interface)) ||
	    setsockopt(leg->fd, IPPROTO_IP, IP_MULTICAST_ALL, &off,
		       sizeof(off)))
		return -1;
	/* Without privilege, net.core.rmem_max caps it. */
	if (setsockopt(leg->fd, SOL_SOCKET, SO_RCVBUFFORCE, &room,
		       sizeof(room)))
		setsockopt(leg->fd, SOL_SOCKET, SO_RCVBUF, &room, sizeof(room));
	while (recv(leg->fd, NULL, 0, MSG_DONTWAIT) >= 0)
		;
	return 0;
}

static void tg_leg_log(int level, const char *text, void *context)
{
	if (level >= PGM_LOG_LEVEL_WARNING)
		tg_log("libpgm: %s", text);
}

int tg_leg_open(struct tg_leg *leg, struct tg_loop *loop,
		const struct tg_gms_config *config, struct tg_error *error)
{
	struct pgm_sockaddr_t name = { 0 };
	const uint32_t tag = tg_leg_name(leg, config, &name);
	int err = tg_port_check(&config->address, error);

	leg->loop = loop;
	leg->sends = config->send_subjects[0];
	/* By default its timers follow the time of day, and stop if that goes back. */
	setenv("PGM_TIMER", "CLOCK_GETTIME", true);
	pgm_log_set_handler(tg_leg_log, NULL);
	if (!err)
		err = tg_leg_join(leg, config, &name, error);
	if (!err) {
		leg->fd = tg_leg_option(leg, PGM_RECV_SOCK);
		leg->repair_fd = leg->sends ?
					 tg_leg_option(leg, PGM_REPAIR_SOCK) :
					 -1;
		leg->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
		if (leg->timer_fd < 0 ||
		    tg_leg_guard(leg, config->interface, tag))
			err = tg_error_set_errno(error,
						 "cannot prepare the socket");
	}
	if (err) {
		tg_error_prefix(error, "cannot join %s on %s",
				config->address_text, config->interface);
		return err;
	}
	leg->packet = tg_packet_new();
	tg_deferred_init(&leg->turn, tg_leg_turn);
	tg_leg_watch(leg, &leg->poll, leg->fd);
	tg_leg_watch(leg, &leg->timer, leg->timer_fd);
	return 0;
}

void tg_leg_close(struct tg_leg *leg)
{
	close(leg->timer_fd);
	pgm_free_skb(leg->packet);
	pgm_close(leg->pgm, false);
	pgm_shutdown();
}
