// SPDX-License-Identifier: MIT
/* tidegated: its command line, its signals, and the order of its start. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/control/server.h"
#include "libtidegate/control.h"

#define TG_EXIT_USAGE 2

static const char tg_usage[] =
	"usage: tidegated [-c FILE] [--command FILE.cm] [--state DIR] [--check]\n"
	"\n"
	"Serves SQL as REST services, and a publish/subscribe bus, in the foreground.\n"
	"\n"
	"  -c, --config FILE  the configuration; without one, the defaults\n"
	"  --command FILE.cm  the bus's options, as in SmartSockets' rtserver.cm\n"
	"  --bus-listen ADDR  instead of listen in [bus]\n"
	"  --state DIR        where the catalog and SQLite's files are kept\n"
	"  --check            only check the configuration\n"
	"  --version          only print the version\n"
	"\n"
	"Example:\n"
	"  tidegated -c /etc/tidegate/tidegate.conf\n";

static const int tg_signals[] = { SIGHUP, SIGINT, SIGTERM, SIGUSR1 };

struct tg_daemon {
	struct tg_config_source source;
	const char *state;
	bool check;
	uv_signal_t signals[TG_ARRAY_SIZE(tg_signals)];
	struct tg_control control;
	struct tg_gateway gateway;
};

static void tg_daemon_read_options(struct tg_daemon *daemon, int argc,
				   char **argv)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "command", required_argument, NULL, 'm' },
		{ "bus-listen", required_argument, NULL, 'b' },
		{ "state", required_argument, NULL, 's' },
		{ "check", no_argument, NULL, 'k' },
		{ "version", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int found;

	while ((found = getopt_long(argc, argv, "c:h", options, NULL)) >= 0) {
		if (found == 'c') {
			daemon->source.path = optarg;
		} else if (found == 'm') {
			daemon->source.command_path = optarg;
		} else if (found == 'b') {
			daemon->source.bus_listen = optarg;
		} else if (found == 's') {
			daemon->state = optarg;
		} else if (found == 'k') {
			daemon->check = true;
		} else if (found == '?') {
			break;
		} else {
			fputs(found == 'h' ? tg_usage :
					     "tidegated " TG_VERSION "\n",
			      stdout);
			exit(EXIT_SUCCESS);
		}
	}
	if (found != '?' && optind < argc)
		tg_log("unexpected argument '%s'", argv[optind]);
	if (found == '?' || optind < argc) {
		fputs(tg_usage, stderr);
		exit(TG_EXIT_USAGE);
	}
}

static void tg_daemon_signalled(uv_signal_t *handle, int number)
{
	struct tg_daemon *daemon = handle->data;
	struct tg_buf outcome = { 0 };
	struct tg_error error;

	if (number == SIGUSR1) {
		tg_gateway_reopen_log(&daemon->gateway);
	} else if (number != SIGHUP) {
		sd_notify(false, "STOPPING=1");
		tg_control_stop(&daemon->control);
		tg_gateway_stop(&daemon->gateway);
	} else if (tg_gateway_reload(&daemon->gateway, &outcome, &error)) {
		tg_log_error("cannot reload, so nothing changes: %s",
			     error.text);
	} else {
		tg_log("reloaded: %s", tg_buf_cstr(&outcome));
	}
	tg_buf_free(&outcome);
}

/* A reload or a rotation of logs that comes during the start has to wait. */
static void tg_defer_signals(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGUSR1);
	pthread_sigmask(how, &set, NULL);
}

static void tg_daemon_catch_signals(struct tg_daemon *daemon)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_signals); i++) {
		uv_signal_t *handle = &daemon->signals[i];

		uv_signal_init(&daemon->gateway.loop.uv, handle);
		handle->data = daemon;
		uv_signal_start(handle, tg_daemon_signalled, tg_signals[i]);
	}
	tg_defer_signals(SIG_UNBLOCK);
}

static int tg_daemon_serve(struct tg_daemon *daemon,
			   const struct tg_account *account,
			   struct tg_error *error)
{
	struct tg_gateway *gateway = &daemon->gateway;
	const struct tg_addresses *rest = &gateway->rest.listener.addresses;
	const struct tg_addresses *bus = &gateway->bus.listener.addresses;
	int err = tg_enter_state(daemon->state, account, error);

	/* Both are better met as errors of the write that caused them. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (!err)
		err = tg_gateway_open(gateway, account, error);
	if (!err)
		err = tg_control_start(&daemon->control, gateway, error);
	if (err)
		return err;

	tg_daemon_catch_signals(daemon);
	for (unsigned int i = 0; i < rest->count; i++)
		tg_log("serving REST on http%s://%s",
		       gateway->rest.tls ? "s" : "",
		       tg_address_format(&rest->list[i]).text);
	for (unsigned int i = 0; i < bus->count; i++)
		tg_log("serving the bus on %s://%s",
		       gateway->bus.tls ? "tls" : "nats",
		       tg_address_format(&bus->list[i]).text);
	sd_notify(false, "READY=1");
	err = tg_gateway_run(gateway, error);
	if (!err)
		tg_gateway_close(gateway);
	return err;
}

/* Opening a database checks its section. SQLite's would also make the file. */
static int tg_check_database(const struct tg_database_config *config,
			     struct tg_error *error)
{
	struct tg_database database;
	int err;

	if (strcmp(config->engine, tg_sqlite_engine.name) == 0 &&
	    !config->url[0])
		return 0;
	err = tg_database_open(&database, config, 1, error);
	tg_database_close(&database);
	return err;
}

static int tg_daemon_check(const struct tg_daemon *daemon,
			   struct tg_error *error)
{
	const struct tg_config *config = daemon->gateway.config;
	struct tg_keys keys;
	int err;

	/* Paths are relative to the state folder, which may not exist yet. */
	if (chdir(daemon->state) && errno != ENOENT)
		return tg_error_set_errno(error, "cannot enter %s",
					  daemon->state);
	err = tg_keys_load(&keys, config, error);
	if (!err)
		tg_keys_free(&keys);
	for (unsigned int i = 0; !err && i < config->database_count; i++)
		err = tg_check_database(&config->databases[i], error);
	return err;
}

/* Not realpath(): a reload has to follow a link that was changed. */
static char *tg_absolute_path(const char *path)
{
	char *folder, *whole;

	if (!path)
		return NULL;
	folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
	whole = tg_zalloc((folder ? strlen(folder) : 0) + strlen(path) + 2);
	stpcpy(folder ? stpcpy(stpcpy(whole, folder), "/") : whole, path);
	free(folder);
	return whole;
}

int main(int argc, char **argv)
{
	static struct tg_daemon daemon;
	struct tg_account account;
	struct tg_config *config;
	char *path, *command_path, *state;
	struct tg_error error;
	int err = -EINVAL;

	tg_defer_signals(SIG_BLOCK);
	tg_daemon_read_options(&daemon, argc, argv);
	daemon.state = state = tg_state_folder(daemon.state);
	path = tg_absolute_path(daemon.source.path);
	command_path = tg_absolute_path(daemon.source.command_path);
	daemon.gateway.source = (struct tg_config_source){
		path, command_path, daemon.source.bus_listen
	};
	daemon.gateway.config = config = tg_config_load(&daemon.source, &error);

	if (config)
		err = tg_account_find(config->daemon.user, &account, &error);
	if (!err)
		err = daemon.check ? tg_daemon_check(&daemon, &error) :
				     tg_daemon_serve(&daemon, &account, &error);
	if (err)
		tg_log_error("%s", error.text);
	else
		tg_config_free(config);
	free(path);
	free(command_path);
	free(state);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
