// SPDX-License-Identifier: GPL-2.0-only
/*
 * Numbered messages through a NATS server on 127.0.0.1. The subscriber checks
 * each byte, and fails on a message that is repeated or out of order, or that is
 * missing without a gateway's notice in its place. Both print lines of KEY VALUE.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/dice.h"
#include "lib/wire.h"

#define DIGITS 10
#define MAX_SIZE (1 << 21)
#define BATCH (64 * 1024)

static const char usage[] =
	"usage: tally pub|sub PORT SUBJECT COUNT SIZE, as $BUS_LOGIN if that is set\n"
	"A negative SIZE is the most of sizes that vary.";

struct run {
	int fd;
	const char *subject;
	long count, size;
	long next, received;
	long excused; /* messages that notices have counted; -1: any */
};

static char noise[MAX_SIZE + 256];

static struct tg_str filling(const struct run *run, long number)
{
	uint64_t dice = number;

	return (struct tg_str){
		noise + number % 251,
		run->size < 0 ? dice_scale(&dice, -run->size - DIGITS) - 1 :
				(size_t)run->size - DIGITS,
	};
}

static void publish(const struct run *run)
{
	struct tg_buf out = { 0 };

	for (long i = 0; i < run->count; i++) {
		const struct tg_str rest = filling(run, i);

		tg_buf_printf(&out, "PUB %s %zu\r\n%0*ld", run->subject,
			      DIGITS + rest.len, DIGITS, i);
		tg_buf_add(&out, rest);
		tg_buf_add(&out, TG_STR("\r\n"));
		if (out.len >= BATCH || i == run->count - 1) {
			wire_send(run->fd, tg_buf_str(&out));
			out.len = 0;
		}
	}
	wire_sync(run->fd);
	tg_buf_free(&out);
}

static void take_notice(struct run *run, const char *notice)
{
	const char *count = strrchr(notice, ':');

	printf("notice %s\n", notice);
	if (!count || count[1] == 'n')
		run->excused = -1;
	else if (run->excused >= 0)
		run->excused += strtol(count + 1, NULL, 10);
}

static void take_message(struct run *run, struct tg_str payload)
{
	char digits[DIGITS + 1] = "";
	long number;

	memcpy(digits, payload.data, DIGITS);
	number = strtol(digits, NULL, 10);
	if (number < run->next ||
	    (run->excused >= 0 && number != run->next + run->excused))
		errx(1,
		     "message %ld came when %ld was due, with %ld reported lost",
		     number, run->next, run->excused);
	payload = (struct tg_str){ payload.data + DIGITS,
				   payload.len - DIGITS };
	if (!tg_str_equal(payload, filling(run, number)))
		errx(1, "message %ld is damaged", number);
	run->next = number + 1;
	run->excused = 0;
	run->received++;
}

static size_t last_number(const char *line)
{
	const char *blank = strrchr(line, ' ');

	if (!blank)
		errx(1, "the server sent: %s", line);
	return strtoul(blank + 1, NULL, 10);
}

static void take(struct run *run, FILE *in)
{
	static char line[4096], body[MAX_SIZE + 4096];
	size_t size;

	if (!fgets(line, sizeof(line), in))
		errx(1, "the server closed the connection");
	if (strcmp(line, "PING\r\n") == 0) {
		wire_send(run->fd, TG_STR("PONG\r\n"));
		return;
	}
	size = last_number(line);
	if (size + 2 > sizeof(body) || !fread(body, size + 2, 1, in))
		errx(1, "cannot read a message of %zu bytes", size);
	body[size] = '\0';
	if (strstr(line, " _GMS."))
		take_notice(run, body);
	else
		take_message(run, (struct tg_str){ body, size });
}

static void subscribe(struct run *run)
{
	FILE *in = fdopen(run->fd, "r");
	uint64_t first_ns = 0;

	setvbuf(in, NULL, _IOFBF, BATCH);
	dprintf(run->fd, "SUB %s 1\r\nSUB _GMS.*.LOSS 2\r\n", run->subject);
	wire_sync(run->fd);
	puts("ready yes");
	while (run->next + TG_MAX(run->excused, 0) < run->count) {
		take(run, in);
		if (!first_ns && run->received)
			first_ns = tg_now_ns();
	}
	printf("elapsed %ju\nreceived %ld\n",
	       (uintmax_t)((tg_now_ns() - first_ns) / TG_NS_PER_MS),
	       run->received);
	fclose(in);
}

int main(int argc, char **argv)
{
	struct run run = { 0 };
	uint64_t dice = 1;

	if (argc == 6)
		run = (struct run){ -1, argv[3], strtol(argv[4], NULL, 10),
				    strtol(argv[5], NULL, 10) };
	if (labs(run.size) <= DIGITS || labs(run.size) > MAX_SIZE)
		errx(2, "%s", usage);
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (char)dice_roll(&dice);
	setlinebuf(stdout);
	run.fd = wire_join(strtol(argv[2], NULL, 10), getenv("BUS_LOGIN"));
	if (strcmp(argv[1], "pub") == 0)
		publish(&run);
	else
		subscribe(&run);
	return 0;
}
