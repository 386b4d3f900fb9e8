// SPDX-License-Identifier: GPL-2.0-only
/*
 * Drives libtidegate-bus by commands on standard input. Each is answered with
 * "ok", perhaps after a value, or with "error" and the cause. Messages are
 * appended to the file that the argument names, and errors to FILE.errors.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/str.h"
#include "libtidegate-bus/tidegate-bus.h"

#define PATIENCE_MS 30000

static int inbox, errors;
static struct tidegate_bus_sub *latest;

static void record(natsMsg *message, void *bus)
{
	const char *reply = natsMsg_GetReply(message);

	dprintf(inbox, "%s %.40s\n", natsMsg_GetSubject(message),
		natsMsg_GetData(message));
	if (strcmp(natsMsg_GetSubject(message), "nap") == 0)
		nats_Sleep(2000);
	if (reply)
		tidegate_bus_publish(bus, reply, "heard", strlen("heard"), 0);
}

static void record_error(int error, const char *text, void *unused)
{
	dprintf(errors, "%s %s\n", strerrorname_np(-error), text);
}

static int request(struct tidegate_bus *bus, const char *subject,
		   const char *text)
{
	natsMsg *reply;
	const int err = tidegate_bus_request(bus, subject, text, strlen(text),
					     PATIENCE_MS, &reply);

	if (!err) {
		printf("%s ", natsMsg_GetData(reply));
		natsMsg_Destroy(reply);
	}
	return err;
}

static int flood(struct tidegate_bus *bus, const char *subject, long count)
{
	static const char kilobyte[1000];
	int err = 0;

	while (!err && count--)
		err = tidegate_bus_publish(bus, subject, kilobyte,
					   sizeof(kilobyte), 0);
	return err;
}

static int obey(struct tidegate_bus *bus, const char *verb, const char *word,
		const char *rest)
{
	static const char *const states[] = { "none", "warm", "full" };

	if (strcmp(verb, "set") == 0)
		return tidegate_bus_set(bus, word, rest);
	if (strcmp(verb, "read") == 0)
		return tidegate_bus_read_options(bus, word);
	if (strcmp(verb, "warm") == 0)
		return tidegate_bus_connect(bus, TIDEGATE_BUS_WARM);
	if (strcmp(verb, "full") == 0)
		return tidegate_bus_connect(bus, TIDEGATE_BUS_FULL);
	if (strcmp(verb, "sub") == 0)
		return tidegate_bus_subscribe(bus, word[0] ? word : NULL,
					      rest[0] ? rest : NULL, record,
					      bus, &latest);
	if (strcmp(verb, "pub") == 0 || strcmp(verb, "force") == 0)
		return tidegate_bus_publish(
			bus, word, rest, strlen(rest),
			verb[0] == 'f' ? TIDEGATE_BUS_ALWAYS : 0);
	if (strcmp(verb, "flood") == 0)
		return flood(bus, word, strtol(rest, NULL, 10));
	if (strcmp(verb, "request") == 0)
		return request(bus, word, rest);
	if (strcmp(verb, "flush") == 0)
		return tidegate_bus_flush(bus, PATIENCE_MS);

	if (strcmp(verb, "unsub") == 0)
		tidegate_bus_unsubscribe(latest);
	else if (strcmp(verb, "state") == 0)
		printf("%s ", states[tidegate_bus_state(bus)]);
	else if (strcmp(verb, "dropped") == 0)
		printf("%ju ", (uintmax_t)tidegate_bus_dropped(bus));
	else if (strcmp(verb, "ignored") == 0)
		dprintf(inbox, "%s", tidegate_bus_ignored(bus));
	else
		errx(2, "unknown command %s", verb);
	return 0;
}

int main(int argc, char **argv)
{
	struct tidegate_bus *bus = tidegate_bus_new();
	char line[1024];

	inbox = argc == 2 ? open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0600) :
			    -1;
	if (inbox < 0)
		errx(2, "usage: busapp FILE");
	snprintf(line, sizeof(line), "%s.errors", argv[1]);
	errors = open(line, O_WRONLY | O_CREAT | O_APPEND, 0600);
	tidegate_bus_on_error(bus, record_error, NULL);
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line;
		const char *verb, *word;

		line[strcspn(line, "\n")] = '\0';
		verb = strsep(&rest, " ");
		word = strsep(&rest, " ");
		if (obey(bus, verb, word ? word : "", rest ? rest : ""))
			printf("error %s\n", tidegate_bus_error());
		else
			puts("ok");
		fflush(stdout);
	}
	tidegate_bus_close(bus);
	nats_CloseAndWait(0);
	return 0;
}
