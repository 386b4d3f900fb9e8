// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: canned PORT
 *
 * An HTTP server on loopback whose replies are files of the current folder. A
 * request's name is the first word of its body if it is a POST, and otherwise
 * its method and the end of its path, such as GET-page1. The Nth request of a
 * name is saved as NAME.N.seen. It gets the bytes of NAME.N, or else of NAME,
 * and then the connection ends. With neither file, it is left waiting.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/buf.h"

#define PIECE 65536
#define LENGTH "\r\nContent-Length:"

/* Returns the body, or NULL if the client has left. */
static const char *read_request(int fd, struct tg_buf *request)
{
	for (;;) {
		const ssize_t got = read(fd, tg_buf_reserve(request, PIECE),
					 PIECE);
		const char *text, *body, *length;

		if (got <= 0)
			return NULL;
		request->len += got;
		text = tg_buf_cstr(request);
		body = strstr(text, "\r\n\r\n");
		length = strcasestr(text, LENGTH);
		if (!body)
			continue;
		body += strlen("\r\n\r\n");
		if (!length ||
		    text + request->len - body >=
			    strtol(length + strlen(LENGTH), NULL, 10))
			return body;
	}
}

static void name_request(char name[NAME_MAX], struct tg_str request,
			 const char *body)
{
	const struct tg_str method = tg_str_cut(&request, ' ');
	struct tg_str path = tg_str_cut(&request, ' '), end;

	do
		end = tg_str_cut(&path, '/');
	while (path.len);
	if (*body)
		snprintf(name, NAME_MAX, "%.*s", (int)strcspn(body, " "), body);
	else
		snprintf(name, NAME_MAX, "%.*s-%.*s", TG_STR_ARG(method),
			 TG_STR_ARG(end));
}

/* Returns its number. */
static int save_request(const char *name, struct tg_str request)
{
	char path[PATH_MAX];
	int number = 0, fd;

	do
		snprintf(path, sizeof(path), "%s.%d.seen", name, ++number);
	while (!access(path, F_OK));
	fd = creat(path, 0600);
	if (write(fd, request.data, request.len) < 0 || close(fd))
		err(1, "%s", path);
	return number;
}

static void answer(int client, struct tg_str request, const char *body)
{
	char name[NAME_MAX], path[PATH_MAX];
	int reply;

	name_request(name, request, body);
	snprintf(path, sizeof(path), "%s.%d", name,
		 save_request(name, request));
	reply = open(access(path, F_OK) ? name : path, O_RDONLY);
	if (reply < 0)
		return;
	while (sendfile(client, reply, NULL, PIECE) > 0)
		continue;
	close(reply);
	close(client);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET };
	const int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
	struct tg_buf request = { 0 };

	if (argc != 2)
		errx(2, "usage: canned PORT");
	address.sin_port = htons(strtoul(argv[1], NULL, 10));
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, SOMAXCONN))
		err(1, "port %s", argv[1]);
	signal(SIGPIPE, SIG_IGN);

	for (;;) {
		const int client = accept(listener, NULL, NULL);
		const char *body = read_request(client, &request);

		if (body)
			answer(client, tg_buf_str(&request), body);
		else
			close(client);
		request.len = 0;
	}
}
