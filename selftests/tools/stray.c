// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: stray noise ADDRESS PORT GROUP
 *        stray record ADDRESS PORT GROUP SUBJECT REPLY
 *
 * Datagrams that no gateway sent. noise is seeded junk: any bytes, packets of
 * other PGM sessions, and damaged ones with the group's own tag. record is one
 * message, whatever its subjects, as the whole of a new stream.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <pgm/pgm.h>

#include "lib/dice.h"
#include "multicast/frame.h"

#define ROUNDS 3000
#define SESSIONS 8

struct packet {
	struct pgm_header head;
	uint8_t body[2000];
};

static struct sockaddr_in to = { AF_INET };
static uint64_t dice = 1;
static int fd;

static void transmit(struct packet *packet, size_t len)
{
	uint32_t sum = 0;

	packet->head.pgm_checksum = 0;
	for (size_t i = 0; i < len; i++)
		sum += ((const uint8_t *)packet)[i] << (i % 2 ? 0 : 8);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	packet->head.pgm_checksum = sum == 0xffff ? sum : htons(~sum);
	if (sendto(fd, packet, len, 0, (const struct sockaddr *)&to,
		   sizeof(to)) < 0)
		err(1, "sendto");
}

static struct pgm_header head_of(const char *group, uint16_t session,
				 uint8_t type)
{
	struct pgm_header head = { session, to.sin_port, type };
	char text[128];
	pgm_gsi_t id;

	snprintf(text, sizeof(text), "tidegate-gms %d %s", TG_FRAME_VERSION,
		 group);
	pgm_gsi_create_from_string(&id, text, -1);
	memcpy(head.pgm_gsi, &id, sizeof(id));
	return head;
}

static void send_frame(struct packet *packet, size_t len)
{
	packet->head.pgm_tsdu_length = htons(len);
	transmit(packet, sizeof(packet->head) + sizeof(struct pgm_data) + len);
}

static void send_junk(const char *group)
{
	static const uint8_t types[] = { PGM_SPM,   PGM_POLL, PGM_ODATA,
					 PGM_RDATA, PGM_NAK,  PGM_NCF,
					 PGM_SPMR,  PGM_ACK };
	const size_t len = dice_scale(&dice, sizeof(struct packet)) - 1;
	const uint64_t kind = dice_below(&dice, 4);
	const bool zeroes = dice_below(&dice, 2);
	struct packet packet;

	for (size_t i = 0; i < sizeof(packet); i++)
		((uint8_t *)&packet)[i] = zeroes ? 0 : dice_roll(&dice);
	if (kind) {
		packet.head = head_of(kind == 1 ? "another" : group,
				      1 + dice_below(&dice, SESSIONS),
				      types[dice_below(&dice, sizeof(types))]);
		packet.head.pgm_options = 1 + dice_below(&dice, 255);
	}
	/* Without options, only the length is wrong. */
	if (kind == 2) {
		packet.head.pgm_type = PGM_ODATA;
		packet.head.pgm_options = 0;
		packet.head.pgm_tsdu_length = htons(len);
	}
	transmit(&packet, len);
}

/* PGM is right, and what it carries is not. */
static void send_junk_frame(const char *group, uint32_t sequence)
{
	struct packet packet = { head_of(group, SESSIONS + 1, PGM_ODATA) };
	const struct pgm_data data = { htonl(sequence) };

	for (size_t i = 0; i < sizeof(packet.body); i++)
		packet.body[i] = dice_roll(&dice);
	memcpy(packet.body, &data, sizeof(data));
	send_frame(&packet, dice_scale(&dice, TG_FRAME_SIZE) - 1);
}

static void send_record(const char *group, const char *subject,
			const char *reply)
{
	const struct tg_record record = { tg_str(subject), tg_str(reply),
					  TG_STR("stray") };
	struct packet packet = { head_of(group, getpid(), PGM_ODATA) };
	struct tg_packer packer = { 0 };

	if (!tg_packer_add(&packer, &record))
		errx(1, "out of memory");
	send_frame(&packet,
		   tg_packer_cut(&packer, (char *)packet.body +
						  sizeof(struct pgm_data)));
	tg_buf_free(&packer.queue);
}

int main(int argc, char **argv)
{
	if ((argc != 5 && argc != 7) ||
	    inet_pton(AF_INET, argv[2], &to.sin_addr) != 1)
		errx(2,
		     "usage: stray noise|record ADDRESS PORT GROUP [SUBJECT REPLY]");
	to.sin_port = htons(strtol(argv[3], NULL, 10));
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (argc == 7)
		send_record(argv[4], argv[5], argv[6]);
	for (int i = 0; argc == 5 && i < ROUNDS; i++) {
		send_junk(argv[4]);
		send_junk_frame(argv[4], i);
		usleep(100);
	}
	return 0;
}
