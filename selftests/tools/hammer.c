// SPDX-License-Identifier: GPL-2.0-only
/*
 * An HTTP load generator for 127.0.0.1 that leaves most of the processor to
 * the server. It POSTs {"id":N}, requires 200 of every reply, and prints the
 * replies a second.
 */
#include <err.h>
#include <getopt.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/number.h"

#define MAX_DEPTH 64
#define MAX_EVENTS 256
#define ID_WIDTH 10

static const char usage[] =
	"usage: hammer --port PORT --path PATH [OPTION]...\n"
	"  --login USER:PASSWORD\n"
	"  --seconds N      (2)\n"
	"  --connections N  (64)\n"
	"  --depth N        requests that a connection sends at once (1)\n"
	"  --ids N          N is random, from 1 to this (99900)\n"
	"  --serial FIRST   N counts up instead; prints each that got its 200\n"
	"  --fresh          a new connection for each request\n"
	"  --tls";

struct load {
	long port, seconds, connections, depth, ids, serial, fresh, tls;
	const char *path, *login;
	struct tg_buf request; /* ends in the id, padded with spaces, and } */
	SSL_CTX *context;
	int epoll;
	uint64_t random;
	uint64_t replies;
};

struct client {
	int fd;
	SSL *ssl;
	long waiting; /* replies to come */
	long last_id;
	size_t body_left;
	struct tg_buf head; /* the start of a reply's head */
};

static void client_send(struct load *load, struct client *client)
{
	static struct tg_buf out;

	out.len = 0;
	for (long i = 0; i < load->depth; i++) {
		load->random = load->random * 6364136223846793005U + 1;
		client->last_id = load->serial ? load->serial++ :
						 1 + (long)(load->random >>
							    33) % load->ids;
		tg_buf_add(&out, tg_buf_str(&load->request));
		tg_put_int(out.data + out.len - 1 - ID_WIDTH, client->last_id);
	}
	client->waiting = load->depth;
	if ((client->ssl ? SSL_write(client->ssl, out.data, (int)out.len) :
			   send(client->fd, out.data, out.len, 0)) !=
	    (ssize_t)out.len)
		err(1, "send");
}

static void client_open(struct load *load, struct client *client)
{
	const struct sockaddr_in server = { AF_INET,
					    htons(load->port),
					    { htonl(INADDR_LOOPBACK) } };
	struct epoll_event event = { EPOLLIN, { client } };
	const int on = 1;

	client->fd = socket(AF_INET, SOCK_STREAM, 0);
	if (client->fd < 0 ||
	    setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    connect(client->fd, (const struct sockaddr *)&server,
		    sizeof(server)) ||
	    epoll_ctl(load->epoll, EPOLL_CTL_ADD, client->fd, &event))
		err(1, "connect");
	if (!load->tls)
		return;
	client->ssl = SSL_new(load->context);
	if (!SSL_set_fd(client->ssl, client->fd) ||
	    SSL_connect(client->ssl) < 1)
		errx(1, "the TLS handshake failed");
}

/* By a reset, or the ports would run out, each in TIME_WAIT. */
static void client_close(struct client *client)
{
	const struct linger at_once = { 1, 0 };

	setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &at_once,
		   sizeof(at_once));
	SSL_free(client->ssl);
	close(client->fd);
}

/* Takes a reply's head off bytes, which has a NUL after it; false if it is cut. */
static bool client_read_head(struct client *client, struct tg_str *bytes)
{
	const size_t kept = client->head.len;
	const char *head = bytes->data, *end, *length;

	if (kept) {
		tg_buf_add(&client->head, *bytes);
		head = tg_buf_cstr(&client->head);
	}
	end = strstr(head, "\r\n\r\n");
	if (!end) {
		if (!kept)
			tg_buf_add(&client->head, *bytes);
		return false;
	}
	length = strstr(head, "ength: ");
	if (strncmp(head, "HTTP/1.1 200 ", 13) != 0 || !length || length > end)
		errx(1, "the server replied: %.600s", head);

	client->body_left = strtoul(length + strlen("ength: "), NULL, 10);
	bytes->data += end + 4 - head - kept;
	bytes->len -= end + 4 - head - kept;
	client->head.len = 0;
	return true;
}

static void client_take(struct load *load, struct client *client,
			struct tg_str bytes)
{
	while (bytes.len &&
	       (client->body_left || client_read_head(client, &bytes))) {
		const size_t len = TG_MIN(client->body_left, bytes.len);

		bytes.data += len;
		bytes.len -= len;
		client->body_left -= len;
		if (client->body_left)
			return;
		load->replies++;
		client->waiting--;
		if (load->serial)
			printf("%ld\n", client->last_id - client->waiting);
	}
}

static void client_receive(struct load *load, struct client *client)
{
	static char in[256 * 1024];

	do {
		const ssize_t len =
			client->ssl ?
				SSL_read(client->ssl, in, sizeof(in) - 1) :
				recv(client->fd, in, sizeof(in) - 1, 0);

		if (len < 0 && client->ssl &&
		    SSL_get_error(client->ssl, -1) == SSL_ERROR_WANT_READ)
			continue; /* a session ticket */
		if (len <= 0)
			errx(1, "the server closed a connection");
		in[len] = '\0';
		client_take(load, client, (struct tg_str){ in, len });
	} while (client->ssl && SSL_has_pending(client->ssl));

	if (client->waiting)
		return;
	if (load->fresh) {
		client_close(client);
		client_open(load, client);
	}
	client_send(load, client);
}

static void read_options(struct load *load, int argc, char **argv)
{
	static const struct option options[] = {
		{ "port", 1 },
		{ "seconds", 1 },
		{ "connections", 1 },
		{ "depth", 1 },
		{ "ids", 1 },
		{ "serial", 1 },
		{ "fresh", 0 },
		{ "tls", 0 },
		{ "path", 1, NULL, 'p' },
		{ "login", 1, NULL, 'l' },
		{ 0 },
	};
	long *const numbers[] = { &load->port,	      &load->seconds,
				  &load->connections, &load->depth,
				  &load->ids,	      &load->serial,
				  &load->fresh,	      &load->tls };
	int found, index;

	while ((found = getopt_long(argc, argv, "", options, &index)) >= 0) {
		if (found == '?')
			errx(2, "%s", usage);
		if (found)
			*(found == 'p' ? &load->path : &load->login) = optarg;
		else
			*numbers[index] = optarg ? strtol(optarg, NULL, 10) : 1;
	}
	if (!load->port || !load->path || load->depth > MAX_DEPTH)
		errx(2, "%s", usage);
}

static void write_request(struct load *load)
{
	struct tg_buf *out = &load->request;

	tg_buf_printf(out, "POST %s HTTP/1.1\r\nHost: 127.0.0.1:%ld\r\n",
		      load->path, load->port);
	if (load->login) {
		tg_buf_add(out, TG_STR("Authorization: Basic "));
		tg_base64_encode(out, tg_str(load->login));
		tg_buf_add(out, TG_STR("\r\n"));
	}
	tg_buf_printf(
		out,
		"Content-Type: application/json\r\nContent-Length: %zu\r\n"
		"\r\n{\"id\":%*s}",
		strlen("{\"id\":}") + ID_WIDTH, ID_WIDTH, "");
}

int main(int argc, char **argv)
{
	static struct load load = {
		.seconds = 2, .connections = 64, .depth = 1, .ids = 99900
	};
	static struct client *clients;
	uint64_t start_ns, spent_ns = 0;

	signal(SIGPIPE, SIG_IGN);
	read_options(&load, argc, argv);
	write_request(&load);
	load.epoll = epoll_create1(0);
	load.context = SSL_CTX_new(TLS_client_method());
	SSL_CTX_clear_mode(load.context, SSL_MODE_AUTO_RETRY);
	SSL_CTX_set_read_ahead(load.context, true);

	clients = tg_zalloc(load.connections * sizeof(*clients));
	for (long i = 0; i < load.connections; i++)
		client_open(&load, &clients[i]);
	start_ns = tg_now_ns();
	for (long i = 0; i < load.connections; i++)
		client_send(&load, &clients[i]);

	while (spent_ns < load.seconds * TG_NS_PER_S) {
		struct epoll_event events[MAX_EVENTS];
		const int count = epoll_wait(load.epoll, events, MAX_EVENTS,
					     100);

		for (int i = 0; i < count; i++)
			client_receive(&load, events[i].data.ptr);
		spent_ns = tg_now_ns() - start_ns;
	}
	if (!load.serial)
		printf("%.0f\n", 1e9 * (double)load.replies / (double)spent_ns);
	return 0;
}
