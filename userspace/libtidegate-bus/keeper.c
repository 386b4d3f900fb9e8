// SPDX-License-Identifier: MIT
/* A client's life, and the thread that keeps it connected. */
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libtidegate-bus/client.h"

/* Server_Start_Delay may be 0, but an outage must not cost a whole processor. */
#define TG_MIN_DELAY_NS (10 * TG_NS_PER_MS)
#define TG_FAREWELL_MS 2000

/* Why these fail is of less use than why the program's own names did. */
static bool tg_keeper_try_learned(struct tidegate_bus *bus,
				  struct tg_line **line)
{
	const struct tg_error cause = *tg_bus_last_error();
	struct tg_server_names names;

	if (tg_server_names_parse(tg_buf_cstr(&bus->learned), &names,
				  tg_bus_last_error()))
		names.count = 0;
	for (unsigned int i = 0; i < names.count && tg_keeper_sleep(bus, 0);
	     i++) {
		if (tg_line_open(bus, &names.list[i], line))
			continue;
		(*line)->learned = true;
		return true;
	}
	*tg_bus_last_error() = cause;
	return false;
}

/* One pass over Server_Names. */
static int tg_keeper_search(struct tidegate_bus *bus, bool may_start,
			    struct tg_line **line)
{
	struct tg_server_names names;
	const int bad = tg_server_names_parse(bus->options.server_names, &names,
					      tg_bus_last_error());
	int err = bad;

	for (unsigned int i = 0; !bad && i < names.count; i++) {
		const struct tg_server_name *name = &names.list[i];

		if (may_start && name->start == TG_START_ALWAYS)
			err = tg_server_start(bus, name, line);
		else
			err = tg_line_open(bus, name, line);
		if (!err || !tg_keeper_sleep(bus, 0))
			return err;
	}
	if (tg_keeper_try_learned(bus, line))
		return 0;
	for (unsigned int i = 0; !bad && err && i < names.count; i++)
		if (may_start && names.list[i].start == TG_START_ON_DEMAND)
			err = tg_server_start(bus, &names.list[i], line);
	return err;
}

static bool tg_has_tries_left(const struct tidegate_bus *bus)
{
	return !bus->options.start_max_tries ||
	       bus->passes < bus->options.start_max_tries;
}

/* Returns the line if the connection is now full. */
static struct tg_line *tg_keeper_try(struct tidegate_bus *bus)
{
	struct tg_line *line = NULL;
	bool may_start;
	int err;

	pthread_mutex_lock(&bus->lock);
	may_start = tg_has_tries_left(bus);
	pthread_mutex_unlock(&bus->lock);
	err = tg_keeper_search(bus, may_start, &line);

	pthread_mutex_lock(&bus->lock);
	if (!err && tg_bus_restore(bus, line)) {
		tg_line_break(line);
		tg_bus_detach_subs(bus);
		tg_line_put(line);
		line = NULL;
		err = -ENOTCONN;
	}
	bus->line = line;
	bus->passes = err ? bus->passes + 1 : 0;
	bus->status = err;
	bus->cause = *tg_bus_last_error();
	pthread_cond_broadcast(&bus->changed);
	pthread_mutex_unlock(&bus->lock);
	return line;
}

static void tg_keeper_hold(struct tidegate_bus *bus, struct tg_line *line)
{
	tg_line_watch(bus, line);
	tg_line_break(line);
	tg_line_list_servers(line, &bus->learned);

	pthread_mutex_lock(&bus->lock);
	bus->line = NULL;
	tg_bus_detach_subs(bus);
	pthread_mutex_unlock(&bus->lock);
	tg_line_put(line);
	if (tg_keeper_sleep(bus, 0))
		tg_bus_report(bus, -ENOTCONN, "the server was lost");
}

static void *tg_keeper(void *context)
{
	struct tidegate_bus *bus = context;
	const struct tg_client_options *options = &bus->options;
	uint64_t delay_ns = 0;

	while (tg_keeper_sleep(bus, delay_ns)) {
		struct tg_line *line = tg_keeper_try(bus);

		delay_ns = options->start_delay_ns;
		if (line) {
			tg_keeper_hold(bus, line);
			bus->had_server = true;
			/* The clients of a dead server must not all return at once. */
			delay_ns = TG_NS_PER_MS *
				   arc4random_uniform(
					   options->max_reconnect_delay_ns /
					   TG_NS_PER_MS);
		}
		delay_ns = TG_MAX(delay_ns, TG_MIN_DELAY_NS);
	}
	nats_ReleaseThreadMemory();
	return NULL;
}

int tg_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err ? tg_bus_refuse(-EAGAIN, "cannot start a thread") : 0;
}

static int tg_keeper_start(struct tidegate_bus *bus)
{
	int err;

	bus->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (bus->stop_fd < 0)
		return tg_error_set_errno(tg_bus_last_error(),
					  "cannot connect");
	err = tg_thread_start(&bus->keeper, tg_keeper, bus);
	if (err)
		close(bus->stop_fd);
	bus->has_keeper = !err;
	return err;
}

int tidegate_bus_connect(struct tidegate_bus *bus,
			 enum tidegate_bus_state least)
{
	int err = 0;

	pthread_mutex_lock(&bus->lock);
	if (!bus->has_keeper)
		err = tg_keeper_start(bus);
	if (!err && least == TIDEGATE_BUS_FULL) {
		bus->passes = 0;
		while (!bus->line && tg_has_tries_left(bus))
			pthread_cond_wait(&bus->changed, &bus->lock);
		if (!bus->line)
			err = tg_bus_refuse(bus->status, "%s", bus->cause.text);
	}
	pthread_mutex_unlock(&bus->lock);
	return err;
}

enum tidegate_bus_state tidegate_bus_state(struct tidegate_bus *bus)
{
	enum tidegate_bus_state state = TIDEGATE_BUS_NONE;

	pthread_mutex_lock(&bus->lock);
	if (bus->has_keeper)
		state = bus->line ? TIDEGATE_BUS_FULL : TIDEGATE_BUS_WARM;
	pthread_mutex_unlock(&bus->lock);
	return state;
}

int tg_bus_ensure(struct tidegate_bus *bus)
{
	if (tidegate_bus_state(bus) != TIDEGATE_BUS_NONE)
		return 0;
	if (!bus->options.auto_connect)
		return tg_bus_refuse(
			-ENOTCONN,
			"there is no connection, and Server_Auto_Connect is off");
	return tidegate_bus_connect(bus, TIDEGATE_BUS_FULL);
}

struct tidegate_bus *tidegate_bus_new(void)
{
	struct tidegate_bus *bus = tg_zalloc(sizeof(*bus));

	tg_options_init(tg_client_option_table, &bus->options);
	pthread_mutex_init(&bus->lock, NULL);
	pthread_cond_init(&bus->changed, NULL);
	tg_list_init(&bus->subs);
	return bus;
}

void tidegate_bus_close(struct tidegate_bus *bus)
{
	if (bus->has_keeper) {
		tidegate_bus_flush(bus, TG_FAREWELL_MS);
		eventfd_write(bus->stop_fd, 1);
		pthread_join(bus->keeper, NULL);
		close(bus->stop_fd);
	}
	pthread_mutex_lock(&bus->lock);
	tg_bus_end_subs(bus);
	while (bus->deliverers)
		pthread_cond_wait(&bus->changed, &bus->lock);
	pthread_mutex_unlock(&bus->lock);

	TG_ATOMIC_ADD(bus->dropped, bus->kept_count);
	if (bus->kept_count)
		tg_bus_report(
			bus, -ENOTCONN,
			"closing drops %zu kept messages, since there is no server",
			bus->kept_count);
	pthread_cond_destroy(&bus->changed);
	pthread_mutex_destroy(&bus->lock);
	tg_options_free(tg_client_option_table, &bus->options);
	tg_buf_free(&bus->ignored);
	tg_buf_free(&bus->learned);
	tg_buf_free(&bus->kept);
	free(bus);
}
