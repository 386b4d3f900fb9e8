// SPDX-License-Identifier: MIT
/*
 * Publishes the time once a second and prints what it hears, for SECONDS. Kill
 * the server meanwhile: with a start prefix in FILE.cm, it is started again.
 *
 *	cc bus-clock.c $(pkg-config --cflags --libs tidegate-bus) -o bus-clock
 *	./bus-clock client.cm 60
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <tidegate-bus.h>
#include <time.h>
#include <unistd.h>

static void print(natsMsg *message, void *context)
{
	printf("%s: %s\n", natsMsg_GetSubject(message),
	       natsMsg_GetData(message));
}

int main(int argc, char **argv)
{
	struct tidegate_bus *bus = tidegate_bus_new();

	if (argc != 3)
		errx(2, "usage: bus-clock FILE.cm SECONDS");
	if (tidegate_bus_read_options(bus, argv[1]) ||
	    tidegate_bus_subscribe(bus, "clock.>", NULL, print, NULL, NULL))
		errx(1, "%s", tidegate_bus_error());
	fputs(tidegate_bus_ignored(bus), stderr);

	for (int left = atoi(argv[2]); left > 0; left--) {
		char text[32];
		const int len = sprintf(text, "%ld", (long)time(NULL));

		if (tidegate_bus_publish(bus, "clock.utc", text, len, 0))
			warnx("%s", tidegate_bus_error());
		sleep(1);
	}
	tidegate_bus_close(bus);
	return 0;
}
