// SPDX-License-Identifier: MIT
/* A client's options, and the errors of its calls. */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/command_file.h"
#include "libtidegate-bus/client.h"

#define TG_MAX_WAIT_NS (86400 * TG_NS_PER_S)

static int tg_names_check(const char *text, struct tg_error *error)
{
	struct tg_server_names names;

	return tg_server_names_parse(text, &names, error);
}

#define TG_AT(member) offsetof(struct tg_client_options, member)

const struct tg_option tg_client_option_table[] = {
	{ "server_names", TG_OPTION_TEXT, TG_AT(server_names), "_node",
	  .check = tg_names_check },
	{ "server_command", TG_OPTION_TEXT, TG_AT(server_command),
	  "exec tidegated --bus-listen $TIDEGATE_BUS_ADDRESS" },
	{ "server_start_max_tries", TG_OPTION_COUNT, TG_AT(start_max_tries),
	  "1" },
	{ "server_start_delay", TG_OPTION_TIME, TG_AT(start_delay_ns), "1s",
	  .max = TG_MAX_WAIT_NS },
	{ "server_start_timeout", TG_OPTION_TIME, TG_AT(start_timeout_ns),
	  "30s" },
	{ "server_max_reconnect_delay", TG_OPTION_TIME,
	  TG_AT(max_reconnect_delay_ns), "100ms", .max = TG_MAX_WAIT_NS },
	{ "server_read_timeout", TG_OPTION_TIME, TG_AT(read_timeout_ns),
	  "30s" },
	{ "server_keep_alive_timeout", TG_OPTION_TIME,
	  TG_AT(keep_alive_timeout_ns), "15s" },
	{ "server_write_timeout", TG_OPTION_TIME, TG_AT(write_timeout_ns),
	  "30s", .max = TG_MAX_WAIT_NS },
	{ "server_msg_send", TG_OPTION_FLAG, TG_AT(msg_send), "yes" },
	{ "server_auto_connect", TG_OPTION_FLAG, TG_AT(auto_connect), "yes" },
	{ "unique_subject", TG_OPTION_TEXT, TG_AT(unique_subject), "" },
	{ "warm_max_buffer", TG_OPTION_SIZE, TG_AT(warm_max_buffer), "8MiB" },
	{ "inbox_max_buffer", TG_OPTION_SIZE, TG_AT(inbox_max_buffer),
	  "64MiB" },
	{ "send_asap", TG_OPTION_FLAG, TG_AT(send_asap), "no" },
	{ "user", TG_OPTION_TEXT, TG_AT(user), "" },
	{ "password", TG_OPTION_TEXT, TG_AT(password), "" },
	{ "token", TG_OPTION_TEXT, TG_AT(token), "" },
	{ "tls_ca", TG_OPTION_TEXT, TG_AT(tls_ca), "" },
	{ 0 },
};

struct tg_error *tg_bus_last_error(void)
{
	static __thread struct tg_error error;

	return &error;
}

const char *tidegate_bus_error(void)
{
	return tg_bus_last_error()->text;
}

int tg_nats_result(natsStatus status, const char *context)
{
	static const struct {
		natsStatus status;
		int err;
		const char *text;
	} known[] = {
		{ NATS_NO_SERVER, -ECONNREFUSED, "no server answers" },
		{ NATS_CONNECTION_AUTH_FAILED, -EACCES,
		  "the server refused the login" },
		{ NATS_TIMEOUT, -ETIMEDOUT, "no answer came in time" },
		{ NATS_NO_RESPONDERS, -ENOENT, "no one is subscribed" },
		{ NATS_MAX_PAYLOAD, -E2BIG,
		  "the message is larger than the server's max_payload" },
		{ NATS_CONNECTION_CLOSED, -ENOTCONN, "the server was lost" },
	};
	const char *text;
	natsStatus last;

	if (status == NATS_OK)
		return 0;
	for (size_t i = 0; i < TG_ARRAY_SIZE(known); i++)
		if (known[i].status == status)
			return tg_bus_refuse(known[i].err, "%s: %s", context,
					     known[i].text);
	text = nats_GetLastError(&last);
	return tg_bus_refuse(
		-EIO, "%s: %s", context,
		text && last == status ? text : natsStatus_GetText(status));
}

static int tg_bus_too_late(const char *what)
{
	return tg_bus_refuse(-EBUSY, "%s must precede the connection", what);
}

int tidegate_bus_set(struct tidegate_bus *bus, const char *name,
		     const char *value)
{
	struct tg_error *error = tg_bus_last_error();
	const struct tg_option *option = tg_option_find(tg_client_option_table,
							name, error);
	int err;

	if (!option)
		return -ENOENT;
	pthread_mutex_lock(&bus->lock);
	if (bus->has_keeper && option->offset != TG_AT(msg_send))
		err = tg_bus_too_late("setting it");
	else
		err = tg_option_set(option, &bus->options, value, error);
	pthread_mutex_unlock(&bus->lock);
	if (err)
		tg_error_prefix(error, "%s", name);
	return err;
}

int tidegate_bus_read_options(struct tidegate_bus *bus, const char *path)
{
	int err;

	pthread_mutex_lock(&bus->lock);
	if (bus->has_keeper)
		err = tg_bus_too_late("reading options");
	else
		err = tg_command_file_read(path, tg_client_option_table,
					   &bus->options, &bus->ignored,
					   tg_bus_last_error());
	pthread_mutex_unlock(&bus->lock);
	return err;
}

const char *tidegate_bus_ignored(struct tidegate_bus *bus)
{
	const char *text;

	pthread_mutex_lock(&bus->lock);
	text = tg_buf_cstr(&bus->ignored);
	pthread_mutex_unlock(&bus->lock);
	return text;
}

char *tg_bus_unique_subject(const struct tidegate_bus *bus)
{
	char host[HOST_NAME_MAX + 1] = "", text[sizeof(host) + 16];

	if (bus->options.unique_subject[0])
		return tg_str_dup(tg_str(bus->options.unique_subject));
	gethostname(host, sizeof(host));
	snprintf(text, sizeof(text), "_%s_%d", host, getpid());
	return tg_str_dup(tg_str(text));
}

int tidegate_bus_on_error(struct tidegate_bus *bus,
			  tidegate_bus_error_handler *handler, void *context)
{
	int err = 0;

	pthread_mutex_lock(&bus->lock);
	if (bus->has_keeper) {
		err = tg_bus_too_late("setting the error handler");
	} else {
		bus->on_error = handler;
		bus->error_context = context;
	}
	pthread_mutex_unlock(&bus->lock);
	return err;
}

void tg_bus_report(const struct tidegate_bus *bus, int err, const char *format,
		   ...)
{
	struct tg_error error;
	va_list args;

	if (!bus->on_error)
		return;
	va_start(args, format);
	vsnprintf(error.text, sizeof(error.text), format, args);
	va_end(args);
	bus->on_error(err, error.text, bus->error_context);
}

uint64_t tidegate_bus_dropped(const struct tidegate_bus *bus)
{
	return TG_READ_ONCE(bus->dropped);
}
