// SPDX-License-Identifier: MIT
/* The bus as a whole: its thread, its projects, and what other threads ask. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/bus/uplink.h"
#include "libtidegate/control.h"

#define TG_TICK_MS 100
#define TG_TICKS_PER_TRIM 10
#define TG_TICKS_PER_ROUTES 10
#define TG_TICKS_PER_PING 20
/* A change of the catalog is seen at the next tick; this is for expiries. */
#define TG_TICKS_PER_CHECK 50
#define TG_MAX_LOCAL_PEERS 256
#define TG_MAX_LINK_CALLERS 256

/* A request from the main thread. */
struct tg_bus_order {
	struct tg_job job;
	struct tg_bus *bus;
	void (*act)(struct tg_bus *bus, const void *data, size_t size);
	size_t size;
	uint64_t data[];
};

static void tg_bus_order_arrived(struct tg_job *job)
{
	struct tg_bus_order *order = tg_container_of(job, struct tg_bus_order,
						     job);

	order->act(order->bus, order->data, order->size);
	free(order);
}

static void tg_bus_ask(struct tg_bus *bus,
		       void (*act)(struct tg_bus *, const void *, size_t),
		       const void *data, size_t size)
{
	struct tg_bus_order *order;

	if (!tg_bus_is_on(bus))
		return;
	order = tg_zalloc(sizeof(*order) + size);
	order->job.loop = &bus->loop;
	order->job.done = tg_bus_order_arrived;
	order->bus = bus;
	order->act = act;
	order->size = size;
	memcpy(order->data, data, size);
	tg_loop_post(&order->job);
}

struct tg_project *tg_project_find(struct tg_bus *bus, struct tg_str name)
{
	struct tg_list *link;

	tg_list_for_each(link, &bus->projects) {
		struct tg_project *project =
			tg_container_of(link, struct tg_project, link);

		if (tg_str_equal(tg_str(project->name), name))
			return project;
	}
	return NULL;
}

struct tg_project *tg_project_ensure(struct tg_bus *bus, struct tg_str name)
{
	struct tg_project *project = tg_project_find(bus, name);

	if (project)
		return project;
	project = tg_zalloc(sizeof(*project));
	memcpy(project->name, name.data, name.len);
	tg_list_append(&bus->projects, &project->link);
	return project;
}

static uint64_t tg_bus_max_clients(const struct tg_bus *bus)
{
	return bus->config->max_client_conns ? bus->config->max_client_conns :
					       UINT64_MAX;
}

static void tg_bus_configure(struct tg_bus *bus)
{
	const struct tg_bus_config *config = bus->config;

	tg_project_ensure(bus, TG_STR(TG_DEFAULT_PROJECT));
	for (unsigned int i = 0; i < config->role_count; i++)
		tg_project_ensure(bus, tg_str(config->roles[i].project));
	TG_WRITE_ONCE(bus->listener.max_connections, tg_bus_max_clients(bus));
	tg_passes_recast(bus);
	tg_health_configure(bus);
	tg_watch_configure(bus);
	tg_uplink_configure(bus);
	tg_mesh_configure(bus);
}

static void tg_bus_post_routes(struct tg_bus *bus)
{
	pthread_mutex_lock(&bus->routes_lock);
	bus->routes.len = 0;
	tg_report_routes(bus, NULL, &bus->routes);
	pthread_mutex_unlock(&bus->routes_lock);
}

void tg_bus_routes(struct tg_bus *bus, struct tg_buf *out)
{
	if (!tg_bus_is_on(bus))
		return;
	pthread_mutex_lock(&bus->routes_lock);
	tg_buf_add(out, tg_buf_str(&bus->routes));
	pthread_mutex_unlock(&bus->routes_lock);
}

static void tg_bus_tick(uv_timer_t *tick)
{
	struct tg_bus *bus = tg_container_of(tick, struct tg_bus, tick);
	const uint64_t generation =
		tg_catalog_generation(bus->gate.verifier->catalog);

	if (++bus->ticks % TG_TICKS_PER_CHECK == 0 ||
	    generation != bus->catalog_generation) {
		bus->catalog_generation = generation;
		tg_passes_check(bus);
	}
	if (bus->ticks % TG_TICKS_PER_TRIM == 0)
		tg_store_trim(&bus->store);
	if (bus->ticks % TG_TICKS_PER_ROUTES == 0)
		tg_bus_post_routes(bus);
	if (bus->ticks % TG_TICKS_PER_PING == 0 && !tg_list_empty(&bus->paused))
		tg_bus_reassure(bus);
	tg_mesh_tick(bus);
	tg_uplink_tend(bus);
	tg_bus_count_paused(bus);
	/* Their recipients may have stalled, or changed. */
	tg_bus_wake(bus);
}

static void tg_bus_accepted(struct tg_acceptor *acceptor, int fd)
{
	tg_peer_accept(tg_container_of(acceptor, struct tg_bus, acceptor), fd,
		       false);
}

static void tg_bus_accepted_local(struct tg_acceptor *acceptor, int fd)
{
	tg_peer_accept(tg_container_of(acceptor, struct tg_bus, local_acceptor),
		       fd, true);
}

static void tg_bus_accepted_link(struct tg_acceptor *acceptor, int fd)
{
	tg_link_accept(tg_container_of(acceptor, struct tg_bus, link_acceptor),
		       fd);
}

static int tg_bus_bind(struct tg_listener *listener, const char *option,
		       const char *addresses, struct tg_error *error)
{
	if (!tg_addresses_parse(addresses, &listener->addresses, error) &&
	    !tg_listener_bind(listener, 1, error))
		return 0;
	tg_error_prefix(error, "[bus] %s", option);
	return -EADDRNOTAVAIL;
}

int tg_bus_listen(struct tg_bus *bus, struct tg_error *error)
{
	const struct tg_bus_config *config = bus->config;

	bus->listener.refusal = TG_STR(
		"INFO {\"server_id\":\"full\",\"version\":\"" TG_NATS_VERSION
		"\",\"proto\":1,\"max_payload\":1}\r\n"
		"-ERR 'maximum connections exceeded'\r\n");
	bus->link_listener.refusal = TG_STR("");
	bus->link_listener.max_connections = TG_MAX_LINK_CALLERS;
	return tg_bus_bind(&bus->listener, "listen", config->listen, error) ?:
		       tg_bus_bind(&bus->link_listener, "link_listen",
				   config->link_listen, error);
}

static int tg_bus_check_links(const struct tg_bus *bus,
			      struct tg_datapath *datapath,
			      struct tg_error *error)
{
	const struct tg_addresses *addresses = &bus->link_listener.addresses;
	int err = tg_leaf_check_files(bus->config, error);

	for (unsigned int i = 0; !err && i < addresses->count; i++) {
		if (datapath->kernel)
			err = tg_datapath_check_cover(
				datapath, &addresses->list[i], error);
		if (!err)
			tg_log("taking links on %s",
			       tg_address_format(&addresses->list[i]).text);
	}
	return err;
}

static int tg_bus_open(struct tg_bus *bus, struct tg_verifier *verifier,
		       struct tg_error *error)
{
	uint64_t random[2];
	int err;

	arc4random_buf(random, sizeof(random));
	snprintf(bus->id, sizeof(bus->id), "%016jX%016jX", (uintmax_t)random[0],
		 (uintmax_t)random[1]);
	memcpy(bus->short_id, bus->id, sizeof(bus->short_id) - 1);

	/* A handle is for one thread, so the data path's own will not do. */
	if (bus->datapath->kernel && tidegate_open(&bus->kernel))
		return tg_fail(error, -EIO, "%s", tidegate_error());

	bus->local_listener.max_connections = TG_MAX_LOCAL_PEERS;
	bus->local_listener.refusal = bus->listener.refusal;
	err = tg_listener_bind_path(&bus->local_listener, TG_BUS_SOCKET, error);
	if (!err)
		err = tg_loop_init(&bus->loop, 0, error);
	if (!err)
		err = tg_gate_init(&bus->gate, verifier, &bus->loop, error);
	if (!err) {
		tg_uplink_init(bus);
		tg_mesh_init(bus, random[0] | 1);
	}
	return err;
}

static void *tg_bus_thread(void *context)
{
	struct tg_bus *bus = context;

	pthread_setname_np(pthread_self(), "bus");
	tg_loop_run(&bus->loop);
	return NULL;
}

int tg_bus_prepare(struct tg_bus *bus, struct tg_verifier *verifier,
		   struct tg_datapath *datapath, struct tg_error *error)
{
	struct tg_loop *loop = &bus->loop;
	struct timeval now;
	int err;

	bus->datapath = datapath;
	err = tg_bus_check_links(bus, datapath, error) ?:
		      tg_bus_open(bus, verifier, error);
	if (err)
		return err;

	bus->started_ms = tg_loop_now_ms(loop);
	gettimeofday(&now, NULL);
	bus->epoch_ms = now.tv_sec * 1000 + now.tv_usec / 1000 -
			bus->started_ms;
	tg_list_init(&bus->peers);
	tg_list_init(&bus->projects);
	tg_list_init(&bus->paused);
	tg_passes_init(bus);
	tg_health_init(bus);
	tg_watch_init(bus);
	tg_bus_configure(bus);
	pthread_mutex_init(&bus->routes_lock, NULL);
	tg_bus_post_routes(bus);
	uv_timer_init(&loop->uv, &bus->next_turn);
	uv_timer_init(&loop->uv, &bus->tick);
	uv_timer_start(&bus->tick, tg_bus_tick, TG_TICK_MS, TG_TICK_MS);
	tg_acceptor_start(&bus->acceptor, &bus->listener, loop,
			  tg_bus_accepted);
	tg_acceptor_start(&bus->local_acceptor, &bus->local_listener, loop,
			  tg_bus_accepted_local);
	tg_acceptor_start(&bus->link_acceptor, &bus->link_listener, loop,
			  tg_bus_accepted_link);
	return 0;
}

int tg_bus_start(struct tg_bus *bus, struct tg_verifier *verifier,
		 struct tg_datapath *datapath, struct tg_error *error)
{
	int err;

	if (!tg_bus_is_on(bus))
		return 0;
	err = tg_bus_prepare(bus, verifier, datapath, error);
	if (err)
		return err;
	errno = pthread_create(&bus->thread, NULL, tg_bus_thread, bus);
	return errno ? tg_error_set_errno(error, "cannot start a thread") : 0;
}

static void tg_bus_drop_config(struct tg_bus_config *config)
{
	if (!config)
		return;
	tg_options_free(tg_bus_options, config);
	tg_bus_config_free_roles(config);
	free(config);
}

static void tg_bus_adopt(struct tg_bus *bus, const void *config, size_t size)
{
	struct tg_bus_config *old = bus->reloaded;

	bus->config = bus->reloaded = memcpy(tg_zalloc(size), config, size);
	tg_bus_configure(bus);
	tg_bus_drop_config(old);
}

void tg_bus_reload(struct tg_bus *bus, struct tg_bus_config *config)
{
	tg_bus_ask(bus, tg_bus_adopt, config, sizeof(*config));
	if (tg_bus_is_on(bus))
		memset(config, 0, sizeof(*config));
}

static void tg_bus_retire(struct tg_bus *bus, const void *data, size_t size)
{
	const uint64_t *cookies = data;

	for (size_t i = 0; i < size / sizeof(*cookies); i++)
		tg_conn_report_expiry(&bus->loop, cookies[i]);
}

void tg_bus_expire(struct tg_bus *bus, const uint64_t *cookies,
		   unsigned int count)
{
	tg_bus_ask(bus, tg_bus_retire, cookies, count * sizeof(*cookies));
}

/* Each peer gets what waits for it, for as long as a peer may linger. */
static void tg_bus_wind_up(struct tg_bus *bus, const void *data, size_t size)
{
	struct tg_peer *peer;

	tg_acceptor_stop(&bus->acceptor);
	tg_acceptor_stop(&bus->local_acceptor);
	tg_acceptor_stop(&bus->link_acceptor);
	tg_partners_free(bus);
	tg_uplink_stop(bus);
	unlink(TG_BUS_SOCKET);
	uv_timer_stop(&bus->tick);
	bus->stopping = true;
	tg_clients_inform(bus);
	tg_for_each_peer(peer, bus) {
		if (peer->outbox.pending)
			tg_peer_dismiss(peer, TG_PARTING_CLOSED, NULL);
		else
			tg_peer_cut(peer, TG_PARTING_CLOSED);
	}
	tg_loop_release(&bus->loop);
}

void tg_bus_stop(struct tg_bus *bus)
{
	tg_bus_ask(bus, tg_bus_wind_up, "", 0);
}

void tg_bus_join(struct tg_bus *bus)
{
	if (tg_bus_is_on(bus))
		pthread_join(bus->thread, NULL);
}

void tg_bus_close(struct tg_bus *bus)
{
	struct tg_list *link;

	tg_listener_destroy(&bus->listener);
	tg_listener_destroy(&bus->link_listener);
	if (!tg_bus_is_on(bus))
		return;
	tg_loop_destroy(&bus->loop);
	tg_listener_destroy(&bus->local_listener);
	tg_mesh_free(bus);
	tg_uplink_free(bus);
	while ((link = tg_list_pop(&bus->projects))) {
		struct tg_project *project =
			tg_container_of(link, struct tg_project, link);

		tg_index_free(&project->index);
		free(project);
	}
	tg_index_free(&bus->watchers);
	tg_buf_free(&bus->news);
	tg_buf_free(&bus->routes);
	tg_store_free(&bus->store);
	tg_hash_free(&bus->peers_by_id);
	tg_hash_free(&bus->subs_by_sid);
	tg_passes_free(bus);
	tg_gate_destroy(&bus->gate);
	tg_bus_drop_config(bus->reloaded);
	if (bus->kernel)
		tidegate_close(bus->kernel);
}
