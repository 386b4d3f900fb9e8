// SPDX-License-Identifier: MIT
/* Puts the daemon's parts together, and takes them apart again. */
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/log.h"
#include "daemon/gateway.h"
#include "daemon/monitor/monitor.h"
#include "daemon/net/conn.h"

#define TG_TICK_MS 100
#define TG_TICKS_PER_POLL 2
#define TG_TICKS_PER_TEND 5
#define TG_CHORE_IDLE_NS (60 * TG_NS_PER_S)

/* Descriptors that connections must leave: for control, and for each thread. */
#define TG_RESERVED_FILES 48
#define TG_FILES_PER_THREAD 8
#define TG_FILES_PER_WORKER 3
/* And for the files of large replies. */
#define TG_CONNECTIONS_PER_SPOOL 16

/* A message from the main thread to a shard. */
struct tg_notice {
	struct tg_job job;
	struct tg_shard *shard;
	void (*act)(struct tg_shard *shard, const uint64_t *values,
		    unsigned int count);
	unsigned int count;
	uint64_t values[];
};

static void tg_notice_arrived(struct tg_job *job)
{
	struct tg_notice *notice = tg_container_of(job, struct tg_notice, job);

	notice->act(notice->shard, notice->values, notice->count);
	free(notice);
}

static void tg_gateway_notify(struct tg_gateway *gateway,
			      void (*act)(struct tg_shard *, const uint64_t *,
					  unsigned int),
			      const uint64_t *values, unsigned int count)
{
	const size_t size = count * sizeof(*values);

	for (unsigned int i = 0; i < gateway->shard_count; i++) {
		struct tg_notice *notice = tg_zalloc(sizeof(*notice) + size);

		notice->shard = &gateway->shards[i];
		notice->act = act;
		notice->count = count;
		memcpy(notice->values, values, size);
		notice->job.loop = &notice->shard->loop;
		notice->job.done = tg_notice_arrived;
		tg_loop_post(&notice->job);
	}
}

static void tg_shard_expire(struct tg_shard *shard, const uint64_t *cookies,
			    unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		tg_conn_report_expiry(&shard->loop, cookies[i]);
}

static void tg_shard_configure(struct tg_shard *shard,
			       const uint64_t *retention_ns, unsigned int count)
{
	tg_rest_server_configure(&shard->rest, *retention_ns);
}

static void tg_shard_stop(struct tg_shard *shard, const uint64_t *grace_ns,
			  unsigned int count)
{
	tg_rest_server_stop(&shard->rest, *grace_ns);
	tg_loop_release(&shard->loop);
}

static void tg_gateway_expired(struct tg_datapath *datapath,
			       const uint64_t *cookies, unsigned int count)
{
	struct tg_gateway *gateway =
		tg_container_of(datapath, struct tg_gateway, datapath);

	tg_gateway_notify(gateway, tg_shard_expire, cookies, count);
	tg_bus_expire(&gateway->bus, cookies, count);
}

static void tg_gateway_datapath_changed(struct tg_datapath *datapath)
{
	tg_gateway_notify(tg_container_of(datapath, struct tg_gateway,
					  datapath),
			  tg_shard_configure, &datapath->retention_ns, 1);
}

static void tg_poll_catalog(struct tg_job *job)
{
	tg_catalog_poll(
		&tg_container_of(job, struct tg_routine, job)->gateway->catalog);
}

static void tg_tend_databases(struct tg_job *job)
{
	tg_dispatcher_tend(&tg_container_of(job, struct tg_routine, job)
				    ->gateway->dispatcher);
}

static void tg_routine_done(struct tg_job *job)
{
	tg_container_of(job, struct tg_routine, job)->busy = false;
}

static void tg_routine_start(struct tg_routine *routine,
			     struct tg_gateway *gateway,
			     void (*work)(struct tg_job *job))
{
	if (routine->busy)
		return;
	*routine = (struct tg_routine){
		{ .loop = &gateway->loop,
		  .work = work,
		  .done = tg_routine_done },
		gateway,
		true,
	};
	tg_lane_submit(&gateway->routines, &routine->job);
}

static void tg_gateway_tick(uv_timer_t *tick)
{
	struct tg_gateway *gateway = tg_container_of(tick, struct tg_gateway,
						     tick);

	tg_pool_retry(&gateway->chores);
	tg_pool_retry(&gateway->dispatcher.workers);
	tg_pool_retry(&gateway->verifier.known_pool);
	tg_pool_retry(&gateway->verifier.stranger_pool);
	tg_dispatcher_sweep(&gateway->dispatcher);
	/* A revoke may have been missed, so nothing cached can be trusted. */
	if (!tg_catalog_is_fresh(&gateway->catalog))
		tg_catalog_invalidate(&gateway->catalog);
	if (gateway->catalog.shared && gateway->ticks % TG_TICKS_PER_POLL == 0)
		tg_routine_start(&gateway->poll_catalog, gateway,
				 tg_poll_catalog);
	if (!gateway->stopping && gateway->ticks % TG_TICKS_PER_TEND == 0)
		tg_routine_start(&gateway->tend_databases, gateway,
				 tg_tend_databases);
	gateway->ticks++;
}

int tg_keys_load(struct tg_keys *keys, const struct tg_config *config,
		 struct tg_error *error)
{
	int err = tg_jwt_trust_load(&keys->jwt, &config->auth, error);

	keys->tls = NULL;
	if (!err)
		err = tg_tls_load(&config->tls, &keys->tls, error);
	if (err)
		tg_keys_free(keys);
	return err;
}

void tg_keys_free(struct tg_keys *keys)
{
	SSL_CTX_free(keys->tls);
	tg_jwt_trust_free(&keys->jwt);
}

/* REST and the bus each have a limit, and share what descriptors there are. */
static void tg_gateway_limit_connections(struct tg_gateway *gateway)
{
	struct tg_listener *rest = &gateway->rest.listener;
	struct tg_listener *bus = &gateway->bus.listener;
	const struct tg_config *config = gateway->config;
	const uint64_t wanted = config->rest.max_connections;
	const uint64_t reserve =
		TG_RESERVED_FILES +
		TG_FILES_PER_THREAD *
			(gateway->shard_count + config->database_count) +
		TG_FILES_PER_WORKER * config->rest.dispatch.max_workers;
	const uint64_t both = wanted + (tg_bus_is_on(&gateway->bus) ?
						config->bus.max_client_conns :
						0);
	const uint64_t files = tg_raise_file_limit(
		both + both / TG_CONNECTIONS_PER_SPOOL + 1 + reserve);
	const uint64_t spare = files - TG_MIN(reserve, files * 3 / 4);
	const uint64_t spools = spare / (TG_CONNECTIONS_PER_SPOOL + 1);
	const uint64_t room = spare - spools;

	/* Each worker's reserve has one too. */
	gateway->max_spools = spools + config->rest.dispatch.max_workers;
	TG_WRITE_ONCE(rest->max_connections, TG_MIN(wanted, room));
	TG_WRITE_ONCE(rest->max_together, room);
	TG_WRITE_ONCE(bus->max_together, room);
	if (room < wanted)
		tg_log("the limit of %ju open files leaves room for %ju connections, not for %ju; raise it, or lower max_connections",
		       (uintmax_t)files, (uintmax_t)room, (uintmax_t)wanted);
}

void tg_gateway_configure(struct tg_gateway *gateway)
{
	tg_gateway_limit_connections(gateway);
	tg_dispatcher_configure(&gateway->dispatcher, gateway->max_spools);
	tg_gateway_datapath_changed(&gateway->datapath);
}

static int tg_gateway_listen(struct tg_gateway *gateway,
			     const struct tg_account *account,
			     struct tg_error *error)
{
	const struct tg_config *config = gateway->config;
	struct tg_listener *listener = &gateway->rest.listener;
	int err;

	gateway->bus.config = &config->bus;
	gateway->bus.tls = config->bus.tls ? gateway->rest.tls : NULL;
	gateway->bus.link_tls = config->bus.link_tls ? gateway->rest.tls : NULL;
	err = tg_bus_listen(&gateway->bus, error);
	if (err)
		return err;

	listener->sibling = &gateway->bus.listener;
	gateway->bus.listener.sibling = listener;
	tg_gateway_limit_connections(gateway);
	gateway->datapath.keeps_records = true;
	listener->refusal = gateway->rest.tls ? TG_STR("") : tg_rest_refusal;
	err = tg_addresses_parse(config->rest.listen, &listener->addresses,
				 error);
	if (!err)
		err = tg_listener_bind(listener, gateway->shard_count, error);
	if (!err)
		err = tg_datapath_open(&gateway->datapath, &config->datapath,
				       &listener->addresses,
				       &gateway->bus.listener.addresses,
				       account->uid, error);
	gateway->datapath.expired = tg_gateway_expired;
	gateway->datapath.changed = tg_gateway_datapath_changed;
	return err;
}

static void tg_gateway_open_chores(struct tg_gateway *gateway)
{
	struct tg_lane *const lanes[] = { &gateway->rest_chores,
					  &gateway->inspections,
					  &gateway->control_chores,
					  &gateway->routines };

	gateway->chores = (struct tg_pool){ "chore", 0, TG_CHORE_IDLE_NS };
	tg_pool_init(&gateway->chores);
	/* Each lane has threads enough, so none can hold up another. */
	for (size_t i = 0; i < TG_ARRAY_SIZE(lanes); i++) {
		*lanes[i] = (struct tg_lane){ .max_running = 4,
					      .max_batch = 1 };
		gateway->chores.max_threads += lanes[i]->max_running;
		tg_pool_add_lane(&gateway->chores, lanes[i]);
	}
}

/* It holds the password hashes, and a file can have many names. */
static int tg_gateway_guard_catalog(const struct tg_config *config,
				    struct tg_error *error)
{
	struct stat catalog, file;

	if (stat(config->catalog.path, &catalog))
		return 0;
	for (unsigned int i = 0; i < config->database_count; i++) {
		const struct tg_database_config *database =
			&config->databases[i];

		if (!stat(database->path, &file) &&
		    file.st_dev == catalog.st_dev &&
		    file.st_ino == catalog.st_ino)
			return tg_fail(
				error, -EINVAL,
				"[database %s] cannot use %s, which holds the catalog; give it another path",
				database->name, database->path);
	}
	return 0;
}

static int tg_shard_open(struct tg_shard *shard, struct tg_gateway *gateway,
			 struct tg_error *error)
{
	int err = tg_loop_init(&shard->loop, shard - gateway->shards, error);

	if (!err)
		err = tg_gate_init(&shard->gate, &gateway->verifier,
				   &shard->loop, error);
	if (err)
		return err;
	tg_directory_init(&shard->directory, &gateway->catalog,
			  &gateway->verifier.lookups, &shard->loop,
			  gateway->config->auth.authorization_cache /
				  gateway->shard_count);
	tg_runner_init(&shard->runner, &gateway->dispatcher, &shard->loop);
	shard->rest = (struct tg_rest_server){ &gateway->rest, &shard->loop,
					       &shard->gate, &shard->directory,
					       &shard->runner };
	tg_rest_server_start(&shard->rest);
	tg_rest_server_configure(&shard->rest, gateway->datapath.retention_ns);
	return 0;
}

int tg_gateway_open(struct tg_gateway *gateway,
		    const struct tg_account *account, struct tg_error *error)
{
	const struct tg_config *config = gateway->config;
	const unsigned int processors = tg_count_processors();
	struct tg_keys keys;
	int log_fd = -1;
	int err = tg_keys_load(&keys, config, error);

	if (err)
		return err;
	gateway->started_ns = tg_now_ns();
	gateway->shard_count = config->daemon.threads ?
				       config->daemon.threads :
				       TG_MIN(processors, TG_MAX_THREADS);
	gateway->shards =
		tg_zalloc(gateway->shard_count * sizeof(*gateway->shards));
	gateway->tls = TG_TLS_INIT;
	tg_tls_replace(&gateway->tls, keys.tls);
	tg_verifier_init(&gateway->verifier, &config->auth, &gateway->catalog,
			 &keys.jwt, processors);
	tg_gateway_open_chores(gateway);
	gateway->rest = (struct tg_rest){
		.config = &config->rest,
		.tls = keys.tls ? &gateway->tls : NULL,
		.catalog = &gateway->catalog,
		.dispatcher = &gateway->dispatcher,
		.chores = &gateway->rest_chores,
		.inspections = &gateway->inspections,
		.datapath = &gateway->datapath,
		.pages = tg_monitor_pages,
		.page_context = gateway,
	};

	err = tg_gateway_listen(gateway, account, error);
	if (!err)
		err = tg_drop_privilege(account, error);
	/* As a reload will have to: without privilege. */
	if (!err)
		err = tg_access_log_open(config->rest.access_log, &log_fd,
					 error);
	tg_access_log_switch(&gateway->rest.access_log, log_fd);
	if (!err)
		err = tg_catalog_open(&gateway->catalog, &config->catalog,
				      error);
	if (!err)
		err = tg_gateway_guard_catalog(config, error);
	if (!err)
		err = tg_dispatcher_open(&gateway->dispatcher,
					 &config->rest.dispatch,
					 config->databases,
					 config->database_count,
					 gateway->max_spools, error);
	for (unsigned int i = 0; !err && i < gateway->shard_count; i++)
		err = tg_shard_open(&gateway->shards[i], gateway, error);
	if (!err)
		err = tg_loop_init(&gateway->loop, gateway->shard_count, error);
	if (!err)
		err = tg_bus_start(&gateway->bus, &gateway->verifier,
				   &gateway->datapath, error);
	if (!err)
		err = tg_host_open(&gateway->host, &gateway->dispatcher,
				   &config->pools, error);
	if (!err)
		tg_runner_init(&gateway->runner, &gateway->dispatcher,
			       &gateway->loop);
	return err;
}

static void tg_shard_ended(struct tg_job *job)
{
	pthread_join(tg_container_of(job, struct tg_shard, farewell)->thread,
		     NULL);
}

static void *tg_shard_thread(void *context)
{
	struct tg_shard *shard = context;

	pthread_setname_np(pthread_self(), "loop");
	tg_loop_run(&shard->loop);
	tg_loop_post(&shard->farewell);
	return NULL;
}

int tg_gateway_run(struct tg_gateway *gateway, struct tg_error *error)
{
	for (unsigned int i = 0; i < gateway->shard_count; i++) {
		struct tg_shard *shard = &gateway->shards[i];

		/* The main loop's routines go on until the last shard ends. */
		shard->farewell = (struct tg_job){ .loop = &gateway->loop,
						   .done = tg_shard_ended,
						   .holds_loop = true };
		tg_loop_hold(&gateway->loop);
		errno = pthread_create(&shard->thread, NULL, tg_shard_thread,
				       shard);
		if (errno)
			return tg_error_set_errno(error,
						  "cannot start a thread");
	}
	tg_datapath_start(&gateway->datapath, &gateway->loop);
	uv_timer_init(&gateway->loop.uv, &gateway->tick);
	uv_timer_start(&gateway->tick, tg_gateway_tick, 0, TG_TICK_MS);

	tg_loop_run(&gateway->loop);
	return 0;
}

void tg_gateway_stop(struct tg_gateway *gateway)
{
	if (gateway->stopping)
		return;
	TG_WRITE_ONCE(gateway->stopping, true);
	tg_datapath_stop(&gateway->datapath);
	tg_bus_stop(&gateway->bus);
	tg_gateway_notify(gateway, tg_shard_stop,
			  &gateway->config->daemon.stop_timeout_ns, 1);
	tg_loop_release(&gateway->loop);
}

void tg_gateway_close(struct tg_gateway *gateway)
{
	tg_bus_join(&gateway->bus);
	/* A thread that has handed in its job may still be ringing the loop. */
	tg_pool_destroy(&gateway->chores);
	tg_pool_destroy(&gateway->dispatcher.workers);
	tg_verifier_destroy(&gateway->verifier);
	tg_bus_close(&gateway->bus);

	for (unsigned int i = 0; i < gateway->shard_count; i++) {
		struct tg_shard *shard = &gateway->shards[i];

		tg_loop_destroy(&shard->loop);
		tg_rest_server_destroy(&shard->rest);
		tg_runner_destroy(&shard->runner);
		tg_directory_destroy(&shard->directory);
		tg_gate_destroy(&shard->gate);
	}
	free(gateway->shards);
	tg_loop_destroy(&gateway->loop);
	tg_runner_destroy(&gateway->runner);
	tg_dispatcher_close(&gateway->dispatcher);
	tg_buffer_pools_close(&gateway->host.pools);
	tg_catalog_close(&gateway->catalog);
	tg_listener_destroy(&gateway->rest.listener);
	tg_tls_replace(&gateway->tls, NULL);
	tg_datapath_close(&gateway->datapath);
}
