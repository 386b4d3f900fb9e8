// SPDX-License-Identifier: GPL-2.0-only
/*
 * A publish/subscribe load generator for NATS servers and Redis on 127.0.0.1.
 * It publishes a cycle of numbered messages and compares every byte that comes
 * back; at the end, each must have come exactly as often as it was due. It
 * prints deliveries a second.
 */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/wire.h"

#define CYCLE_BYTES (1 << 20)
#define STRIDE 7919 /* a prime, to visit the subjects out of order */
#define DIGITS 8
#define READ_SIZE (256 * 1024)
#define SEND_SIZE (256 * 1024)
#define NEIGHBOUR_MS 250
#define SLOW_BYTES_PER_MS 1000
#define PATIENCE_S 30
#define REDIS_HEAD "*3\r\n$7\r\n%s\r\n$10\r\nb.%06zu.x\r\n$%ld\r\n"

static const char usage[] =
	"usage: pump --port PORT [OPTION]...\n"
	"  --subscriber-port PORT  if they are on another server\n"
	"  --redis\n"
	"  --login USER:PASSWORD\n"
	"  --ms N           how long to publish (2000)\n"
	"  --megabytes N    or how much\n"
	"  --size N         of a payload (128)\n"
	"  --subscribers N  (1)\n"
	"  --queue          they are one queue group\n"
	"  --subjects N     each subscribes to this many (1)\n"
	"  --window N       most bytes in flight to each; 0 is flat out (2000000)\n"
	"  --beside stalled|slow|USER:PASSWORD\n"
	"                   one more subscriber, which is replaced every 250 ms\n"
	"  --aloof          that one comes and goes, but is sent nothing";

struct subscriber {
	uint64_t bytes;
	size_t ping_len;
	char *part; /* the start of a frame, in a queue group */
};

struct pump {
	long port, redis, ms, megabytes, size, subscribers, queue, subjects;
	long window, subscriber_port, aloof;
	const char *login, *beside;

	size_t cycle;	   /* messages */
	struct tg_buf out; /* the cycle, as it is published */
	struct tg_buf in;  /* and as it is delivered */
	size_t out_size;   /* of one frame */
	size_t in_size;
	uint64_t *counts;     /* of each message, in a queue group */
	struct pollfd *polls; /* the subscribers, then the publisher */
	struct subscriber *list;
	uint64_t sent; /* bytes */
	int neighbour;
	uint64_t neighbour_ms;
	uint64_t neighbour_bytes;
};

static char scratch[READ_SIZE];

static uint64_t now_ms(void)
{
	return tg_now_ns() / TG_NS_PER_MS;
}

static void add_payload(const struct pump *pump, struct tg_buf *to, size_t i)
{
	tg_buf_printf(to, "%0*zu", DIGITS, i);
	for (long at = DIGITS; at < pump->size; at++)
		tg_buf_add_char(to, (char)('a' + (i + at) % 26));
	tg_buf_add(to, TG_STR("\r\n"));
}

static void make_cycle(struct pump *pump)
{
	size_t i = 0;

	pump->cycle = TG_MAX(CYCLE_BYTES / (pump->size + 32), 3);
	if (pump->subjects > 1)
		pump->cycle = pump->subjects;
	do {
		const size_t n = i * STRIDE % pump->subjects;

		if (pump->redis) {
			tg_buf_printf(&pump->out, REDIS_HEAD, "PUBLISH", n,
				      pump->size);
			tg_buf_printf(&pump->in, REDIS_HEAD, "message", n,
				      pump->size);
		} else {
			tg_buf_printf(&pump->out, "PUB b.%06zu.x %ld\r\n", n,
				      pump->size);
			tg_buf_printf(&pump->in, "MSG b.%06zu.x %06zu %ld\r\n",
				      n, n, pump->size);
		}
		add_payload(pump, &pump->out, i);
		add_payload(pump, &pump->in, i);
	} while (++i < pump->cycle);
	pump->out_size = pump->out.len / i;
	pump->in_size = pump->in.len / i;
	pump->counts = tg_zalloc(pump->cycle * sizeof(*pump->counts));
}

/*
 * Of many subscriptions, half are literal, a quarter have * and a quarter >.
 * Redis tries each pattern on each message, so it is given literals only.
 */
static int subscribe(const struct pump *pump, const char *login, char root)
{
	const int fd = pump->redis ? wire_dial(pump->port) :
				     wire_join(pump->subscriber_port, login);
	struct tg_buf lines = { 0 };

	for (long n = 0; n < pump->subjects; n++) {
		if (pump->redis)
			tg_buf_printf(&lines, "SUBSCRIBE b.%06ld.x\r\n", n);
		else
			tg_buf_printf(&lines, "SUB %c.%06ld.%c %s %06ld\r\n",
				      root, n, "xx*>"[n % 4],
				      pump -> queue ? "q" : "", n);
	}
	tg_buf_add(&lines, TG_STR("PING\r\n"));
	wire_send(fd, tg_buf_str(&lines));
	wire_await(fd, pump->redis ? "pong\r\n$0\r\n\r\n" : "PONG\r\n");
	tg_buf_free(&lines);
	return fd;
}

/* nats-server pings a new client after two seconds, between two messages. */
static bool skip_ping(struct subscriber *subscriber, struct tg_str *got)
{
	static const char ping[] = "PING\r\n";

	if (got->data[0] != ping[subscriber->ping_len])
		return false;
	subscriber->ping_len = (subscriber->ping_len + 1) % strlen(ping);
	*got = (struct tg_str){ got->data + 1, got->len - 1 };
	return true;
}

static void check_stream(struct pump *pump, struct subscriber *subscriber,
			 struct tg_str got)
{
	while (got.len) {
		const size_t at = subscriber->bytes % pump->in.len;
		const char *due = pump->in.data + at;
		size_t len = TG_MIN(got.len, pump->in.len - at);

		if (memcmp(got.data, due, len) != 0)
			for (len = 0; got.data[len] == due[len];)
				len++;
		if (!len &&
		    (at % pump->in_size || !skip_ping(subscriber, &got)))
			errx(1, "wrong bytes after %ju: %.*s",
			     (uintmax_t)subscriber->bytes, TG_STR_ARG(got));
		subscriber->bytes += len;
		got = (struct tg_str){ got.data + len, got.len - len };
	}
}

static void check_frame(struct pump *pump, const char *frame)
{
	const char *digits = frame + pump->in_size - pump->size - 2;
	size_t i = 0;

	for (int at = 0; at < DIGITS; at++)
		i = i * 10 + (digits[at] - '0');
	if (i >= pump->cycle || memcmp(frame, pump->in.data + i * pump->in_size,
				       pump->in_size) != 0)
		errx(1, "a wrong message: %.40s", frame);
	pump->counts[i]++;
}

static void check_frames(struct pump *pump, struct subscriber *subscriber,
			 struct tg_str got)
{
	size_t at = subscriber->bytes % pump->in_size;

	for (; got.len; at = 0) {
		const size_t len = TG_MIN(got.len, pump->in_size - at);

		if (!at && skip_ping(subscriber, &got))
			continue;
		subscriber->bytes += len;
		if (len < pump->in_size)
			memcpy(subscriber->part + at, got.data, len);
		if (at + len == pump->in_size)
			check_frame(pump, at ? subscriber->part : got.data);
		got = (struct tg_str){ got.data + len, got.len - len };
	}
}

static void receive(struct pump *pump, long i)
{
	const ssize_t len = recv(pump->polls[i].fd, scratch, READ_SIZE, 0);

	if (len <= 0)
		errx(1, "the server dropped subscriber %ld", i);
	(pump->queue ? check_frames : check_stream)(
		pump, &pump->list[i], (struct tg_str){ scratch, len });
}

/* The messages that everyone has had who is due them. */
static uint64_t settled(const struct pump *pump)
{
	uint64_t sum = 0, least = UINT64_MAX;

	for (long i = 0; i < pump->subscribers; i++) {
		sum += pump->list[i].bytes;
		least = TG_MIN(least, pump->list[i].bytes);
	}
	return (pump->queue ? sum : least) / pump->in_size;
}

static void publish(struct pump *pump, uint64_t room)
{
	const size_t at = pump->sent % pump->out.len;
	const ssize_t len =
		send(pump->polls[pump->subscribers].fd, pump->out.data + at,
		     TG_MIN(TG_MIN(room, SEND_SIZE), pump->out.len - at),
		     MSG_DONTWAIT | MSG_NOSIGNAL);

	if (len < 0 && errno != EAGAIN)
		err(1, "the server dropped the publisher");
	pump->sent += TG_MAX(len, 0);
}

/* One that the server has dropped would leave nothing to measure. */
static void tend_neighbour(struct pump *pump)
{
	const char *login = strchr(pump->beside, ':') ? pump->beside : NULL;
	uint64_t due = READ_SIZE;
	ssize_t len;

	if (now_ms() - pump->neighbour_ms >= NEIGHBOUR_MS) {
		if (pump->neighbour)
			close(pump->neighbour);
		pump->neighbour = subscribe(pump, login ? login : pump->login,
					    pump->aloof ? 'z' : 'b');
		pump->neighbour_ms = now_ms();
		pump->neighbour_bytes = 0;
	}
	if (!login)
		due = (now_ms() - pump->neighbour_ms) * SLOW_BYTES_PER_MS -
		      pump->neighbour_bytes;
	if (!due || strcmp(pump->beside, "stalled") == 0)
		return;
	len = recv(pump->neighbour, scratch, TG_MIN(due, READ_SIZE),
		   MSG_DONTWAIT);
	pump->neighbour_bytes += TG_MAX(len, 0);
}

static void run(struct pump *pump)
{
	const uint64_t stop_ms = now_ms() + pump->ms;
	struct pollfd *publisher = &pump->polls[pump->subscribers];
	uint64_t total = pump->megabytes * 1000000 / pump->out_size, done;

	while ((done = settled(pump)) != total || !total) {
		uint64_t most = total ? total * pump->out_size : UINT64_MAX;

		if (pump->window)
			most = TG_MIN(most, (done + 1) * pump->out_size +
						    pump->window);
		publisher->events = pump->sent < most ? POLLOUT : 0;
		if (poll(pump->polls, pump->subscribers + 1,
			 PATIENCE_S * 1000) <= 0)
			errx(1, "stuck after %ju messages", (uintmax_t)done);
		if (publisher->revents)
			publish(pump, most - pump->sent);
		for (long i = 0; i < pump->subscribers; i++)
			if (pump->polls[i].revents)
				receive(pump, i);
		if (pump->beside)
			tend_neighbour(pump);
		if (!total && now_ms() >= stop_ms)
			total = pump->sent / pump->out_size + 1;
	}
	for (size_t i = 0; pump->queue && i < pump->cycle; i++)
		if (pump->counts[i] !=
		    total / pump->cycle + (i < total % pump->cycle))
			errx(1, "message %zu came %ju times", i,
			     (uintmax_t)pump->counts[i]);
}

/* Another server hears of subscriptions in their order, and so of this one last. */
static void await_interest(const struct pump *pump, int publisher)
{
	struct pollfd last = { wire_join(pump->subscriber_port, pump->login),
			       POLLIN };

	wire_send(last.fd, TG_STR("SUB ready 1\r\n"));
	for (int ms = 0; !poll(&last, 1, 10); ms += 10) {
		if (ms > PATIENCE_S * 1000)
			errx(1, "the servers are not linked");
		wire_send(publisher, TG_STR("PUB ready 0\r\n\r\n"));
	}
	close(last.fd);
}

static void connect_all(struct pump *pump)
{
	const long count = pump->subscribers;

	pump->polls = tg_zalloc((count + 1) * sizeof(*pump->polls));
	pump->list = tg_zalloc(count * sizeof(*pump->list));
	for (long i = 0; i < count; i++) {
		pump->polls[i] = (struct pollfd){
			subscribe(pump, pump->login, 'b'), POLLIN
		};
		pump->list[i].part = tg_zalloc(pump->in_size);
	}
	pump->polls[count].fd = pump->redis ?
					wire_dial(pump->port) :
					wire_join(pump->port, pump->login);
	if (pump->redis)
		wire_send(pump->polls[count].fd,
			  TG_STR("CLIENT REPLY OFF\r\n"));
	if (pump->subscriber_port != pump->port)
		await_interest(pump, pump->polls[count].fd);
	if (pump->beside)
		tend_neighbour(pump);
}

static void read_options(struct pump *pump, int argc, char **argv)
{
	static const struct option options[] = {
		{ "port", 1 },
		{ "redis", 0 },
		{ "ms", 1 },
		{ "megabytes", 1 },
		{ "size", 1 },
		{ "subscribers", 1 },
		{ "queue", 0 },
		{ "subjects", 1 },
		{ "window", 1 },
		{ "subscriber-port", 1 },
		{ "aloof", 0 },
		{ "login", 1, NULL, 'l' },
		{ "beside", 1, NULL, 'b' },
		{ 0 },
	};
	long *const numbers[] = { &pump->port,	 &pump->redis,
				  &pump->ms,	 &pump->megabytes,
				  &pump->size,	 &pump->subscribers,
				  &pump->queue,	 &pump->subjects,
				  &pump->window, &pump->subscriber_port,
				  &pump->aloof };
	int found, index;

	while ((found = getopt_long(argc, argv, "", options, &index)) >= 0) {
		if (found == 'l')
			pump->login = optarg;
		else if (found == 'b')
			pump->beside = optarg;
		else if (found)
			errx(2, "%s", usage);
		else
			*numbers[index] = optarg ? strtol(optarg, NULL, 10) : 1;
	}
	if (!pump->subscriber_port)
		pump->subscriber_port = pump->port;
	if (!pump->port || pump->size < DIGITS || pump->subscribers < 1 ||
	    pump->subjects < 1)
		errx(2, "%s", usage);
}

int main(int argc, char **argv)
{
	static struct pump *pump;
	uint64_t start_ns, deliveries;

	pump = tg_zalloc(sizeof(*pump));
	*pump = (struct pump){ .ms = 2000,
			       .size = 128,
			       .subscribers = 1,
			       .subjects = 1,
			       .window = 2000000 };
	read_options(pump, argc, argv);
	make_cycle(pump);
	connect_all(pump);
	start_ns = tg_now_ns();
	run(pump);
	deliveries = settled(pump) * (pump->queue ? 1 : pump->subscribers);
	printf("%.0f\n", (double)deliveries * TG_NS_PER_S /
				 (double)(tg_now_ns() - start_ns));
	return 0;
}
