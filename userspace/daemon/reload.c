// SPDX-License-Identifier: MIT
/* Takes what it can of a changed configuration, without dropping a connection. */
#include "base/json_writer.h"
#include "base/log.h"
#include "daemon/gateway.h"

void tg_gateway_reopen_log(struct tg_gateway *gateway)
{
	struct tg_error error;
	int fd;

	if (tg_access_log_open(gateway->config->rest.access_log, &fd, &error))
		tg_log_error("%s", error.text);
	else
		tg_access_log_switch(&gateway->rest.access_log, fd);
}

/* All that can fail. The classes come last, since setting them is a change. */
static int tg_reload_prepare(struct tg_gateway *gateway,
			     const struct tg_config *wanted,
			     const struct tg_keys *keys, int *log_fd,
			     struct tg_error *error)
{
	if (!keys->tls != !gateway->rest.tls)
		return tg_fail(error, -EINVAL,
			       "turning TLS on or off needs a restart");
	return tg_access_log_open(wanted->rest.access_log, log_fd, error) ?:
		       tg_datapath_reload(&gateway->datapath, &wanted->datapath,
					  error);
}

static int tg_reload_adopt(struct tg_gateway *gateway, struct tg_config *wanted,
			   struct tg_error *error)
{
	struct tg_keys keys;
	int log_fd = -1;
	int err = tg_keys_load(&keys, wanted, error);

	if (err)
		return err;
	err = tg_reload_prepare(gateway, wanted, &keys, &log_fd, error);
	if (err) {
		tg_access_log_discard(log_fd);
		tg_keys_free(&keys);
		return err;
	}
	tg_tls_replace(&gateway->tls, keys.tls);
	tg_verifier_trust(&gateway->verifier, &keys.jwt);
	tg_access_log_switch(&gateway->rest.access_log, log_fd);
	tg_config_adopt(gateway->config, wanted);
	tg_gateway_configure(gateway);
	return 0;
}

int tg_gateway_reload(struct tg_gateway *gateway, struct tg_buf *out,
		      struct tg_error *error)
{
	struct tg_config *wanted;
	int err;

	if (gateway->stopping)
		return tg_fail(error, -EBUSY, "the daemon is stopping");
	wanted = tg_config_load(&gateway->source, error);
	if (!wanted)
		return -EINVAL;
	err = tg_reload_adopt(gateway, wanted, error);
	if (!err) {
		tg_json_open_object(out, NULL);
		tg_json_open_array(out, "needs_restart");
		tg_config_compare(gateway->config, wanted, out);
		tg_buffer_pools_reload(&gateway->host.pools, &wanted->pools,
				       out);
		tg_json_close_array(out);
		tg_json_close_object(out);
		tg_bus_reload(&gateway->bus, &wanted->bus);
	}
	tg_config_free(wanted);
	return err;
}
