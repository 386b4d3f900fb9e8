// SPDX-License-Identifier: GPL-2.0-only
/*
 * An anonymous client on each of some linked servers, which comes back when its
 * server does. Each publishes numbered messages to all the others and to a queue
 * group of them all, and keeps changing some other subscriptions. A message that
 * comes twice or out of order ends the program.
 *
 * Each line of standard input is answered by "SILENCE_MS MISSED RECEIVED SENT",
 * since the line before. The first two leave out clients that had to reconnect.
 * The line "calm" stops the changes, and "hush" the messages.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "lib/dice.h"

#define MAX_CLIENTS 8
#define MAX_LIVES 512 /* connections, in all */
#define MAX_JOBS (1 << 28)
#define CHURNED 64
#define MAX_UNSENT 65536
#define REDIAL_MS 20

struct client {
	struct sockaddr_in address;
	int fd;
	unsigned int life;
	uint64_t dialled_ms;
	uint64_t published;
	struct tg_buf in, out;
	bool steady; /* it has been connected since the last report */

	uint64_t latest[MAX_LIVES]; /* number, from each publisher */
	uint64_t latest_job[MAX_LIVES];
	uint64_t heard_ms[MAX_CLIENTS];
	uint64_t silence_ms[MAX_CLIENTS]; /* the longest */
	uint64_t missed[MAX_CLIENTS];
};

static struct client clients[MAX_CLIENTS];
static unsigned int count, lives;
static uint8_t jobs_seen[MAX_JOBS / 8];
static uint64_t jobs, received, sent, dice = 1;
static bool calm, hushed;

static uint64_t now_ms(void)
{
	return tg_now_ns() / TG_NS_PER_MS;
}

static void hang_up(struct client *client)
{
	close(client->fd);
	client->fd = -1;
	client->steady = false;
	client->in.len = client->out.len = 0;
}

static void dial(struct client *client)
{
	const int on = 1;

	client->dialled_ms = now_ms();
	client->fd = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	if (connect(client->fd, (struct sockaddr *)&client->address,
		    sizeof(client->address))) {
		hang_up(client);
		return;
	}
	client->life = lives++;
	if (lives > MAX_LIVES)
		errx(1, "more than %d connections", MAX_LIVES);
	tg_buf_add(
		&client->out,
		TG_STR("CONNECT {\"verbose\":false}\r\nSUB load.* L\r\nSUB job all J\r\n"));
}

/* A message is all in its subjects, so that each line can be read alone. */
static void publish(struct client *client, long batch)
{
	const unsigned int place = client - clients;
	const unsigned int sid = dice_below(&dice, CHURNED);

	for (long i = 0; !hushed && i < batch; i++, sent++)
		tg_buf_printf(&client->out, "PUB load.%u %u.%ju 0\r\n\r\n",
			      place, client->life,
			      (uintmax_t)++client->published);
	if (!hushed && jobs + 1 < MAX_JOBS) {
		tg_buf_printf(&client->out, "PUB job %u.%ju 0\r\n\r\n",
			      client->life, (uintmax_t)++jobs);
		sent++;
	}
	if (!calm && dice_below(&dice, 2))
		tg_buf_printf(&client->out, "UNSUB %u\r\n", sid);
	else if (!calm)
		tg_buf_printf(&client->out, "SUB churn.%u %s %u\r\n",
			      (unsigned int)dice_below(&dice, CHURNED),
			      sid % 3 ? "" : "q", sid);
}

/* Reads LIFE.NUMBER, and returns the number before it from that life. */
static uint64_t advance(uint64_t *latest, const char *text, uint64_t *number)
{
	char *end;
	const unsigned long life = strtoul(text, &end, 10) % MAX_LIVES;
	const uint64_t before = latest[life];

	*number = latest[life] = strtoull(end + 1, NULL, 10);
	if (*number <= before)
		errx(1, "message %ju of publisher %lu came after %ju",
		     (uintmax_t)*number, life, (uintmax_t)before);
	received++;
	return before;
}

static void note_silence(struct client *client, unsigned int from, uint64_t now)
{
	client->silence_ms[from] = TG_MAX(client->silence_ms[from],
					  now - client->heard_ms[from]);
}

static void check_line(struct client *client, struct tg_str line, uint64_t now)
{
	uint64_t number;

	if (tg_str_skip(&line, TG_STR("MSG load."))) {
		const unsigned int from = (line.data[0] - '0') % MAX_CLIENTS;
		const uint64_t before = advance(
			client->latest, line.data + strlen("0 L "), &number);

		client->missed[from] += before ? number - before - 1 : 0;
		note_silence(client, from, now);
		client->heard_ms[from] = now;
	} else if (tg_str_skip(&line, TG_STR("MSG job J "))) {
		advance(client->latest_job, line.data, &number);
		if (number > jobs || jobs_seen[number / 8] & 1 << number % 8)
			errx(1, "job %ju came twice", (uintmax_t)number);
		jobs_seen[number / 8] |= 1 << number % 8;
	} else if (tg_str_skip(&line, TG_STR("PING"))) {
		tg_buf_add(&client->out, TG_STR("PONG\r\n"));
	} else if (line.len > 1 && !tg_str_skip(&line, TG_STR("INFO "))) {
		errx(1, "a server said: %.*s", TG_STR_ARG(line));
	}
}

static void drop_front(struct tg_buf *buf, size_t len)
{
	buf->len -= len;
	memmove(buf->data, buf->data + len, buf->len);
}

static void receive(struct client *client)
{
	const size_t room = 1 << 20;
	const ssize_t len = recv(client->fd, tg_buf_reserve(&client->in, room),
				 room, 0);
	const uint64_t now = now_ms();
	struct tg_str rest;

	if (len <= 0) {
		hang_up(client);
		return;
	}
	client->in.len += len;
	for (rest = tg_buf_str(&client->in); memchr(rest.data, '\n', rest.len);)
		check_line(client, tg_str_cut(&rest, '\n'), now);
	drop_front(&client->in, client->in.len - rest.len);
}

static void tend(struct client *client, long batch)
{
	ssize_t len;

	if (client->fd < 0 && now_ms() - client->dialled_ms >= REDIAL_MS)
		dial(client);
	if (client->fd < 0)
		return;
	if (client->out.len < MAX_UNSENT)
		publish(client, batch);
	len = send(client->fd, client->out.data, client->out.len,
		   MSG_DONTWAIT | MSG_NOSIGNAL);
	if (len > 0)
		drop_front(&client->out, len);
}

static void report(void)
{
	const uint64_t now = now_ms();
	uint64_t silence_ms = 0, missed = 0;

	for (struct client *client = clients; client < clients + count;
	     client++) {
		for (unsigned int from = 0; from < count; from++) {
			note_silence(client, from, now);
			if (client->steady && clients[from].steady) {
				silence_ms = TG_MAX(silence_ms,
						    client->silence_ms[from]);
				missed += client->missed[from];
			}
			client->silence_ms[from] = client->missed[from] = 0;
		}
	}
	for (unsigned int i = 0; i < count; i++)
		clients[i].steady = clients[i].fd >= 0;
	dprintf(STDOUT_FILENO, "%ju %ju %ju %ju\n", (uintmax_t)silence_ms,
		(uintmax_t)missed, (uintmax_t)received, (uintmax_t)sent);
	received = sent = 0;
}

static bool obey(void)
{
	char line[64] = "";

	if (read(STDIN_FILENO, line, sizeof(line) - 1) <= 0)
		return false;
	calm |= strcmp(line, "calm\n") == 0;
	hushed |= strcmp(line, "hush\n") == 0;
	report();
	return true;
}

int main(int argc, char **argv)
{
	struct pollfd polls[MAX_CLIENTS + 1] = { { STDIN_FILENO, POLLIN } };
	uint64_t tended_ms = 0;

	if (argc < 3 || argc > MAX_CLIENTS + 2)
		errx(2, "usage: buswitness MESSAGES_A_MS IPV4:PORT...");
	for (char **arg = argv + 2; *arg; arg++) {
		struct client *client = &clients[count++];

		client->fd = -1;
		client->address.sin_family = AF_INET;
		if (!inet_aton(strsep(arg, ":"), &client->address.sin_addr) ||
		    !*arg)
			errx(2, "write IPV4:PORT");
		client->address.sin_port = htons(strtol(*arg, NULL, 10));
	}
	do {
		const uint64_t now = now_ms();

		for (unsigned int i = 0; i < count; i++) {
			if (polls[i + 1].revents)
				receive(&clients[i]);
			if (now != tended_ms)
				tend(&clients[i], strtol(argv[1], NULL, 10));
			polls[i + 1] = (struct pollfd){ clients[i].fd, POLLIN };
		}
		tended_ms = now;
		poll(polls, count + 1, 1);
	} while (!polls[0].revents || obey());
	return 0;
}
