// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "daemon/bus/rate_request.h"
#include "multicast/limit.h"

/* The class group may be a server's on this host. A port has one gateway. */
int tg_limit_open(struct tg_limit *limit, const struct tg_gms_config *config,
		  uid_t owner, struct tg_error *error)
{
	static const struct tg_addresses no_listeners;
	static char no_prefix[] = "";
	struct tg_class_config *class = limit->config.classes;

	limit->config.devices = config->devices;
	limit->config.prefix = no_prefix;
	limit->config.class_count = 1;
	snprintf(class->name, sizeof(class->name), "gms-%u",
		 tg_address_port(&config->address));
	class->settings = config->bucket;
	return tg_datapath_open(&limit->datapath, &limit->config, &no_listeners,
				&no_listeners, owner, error);
}

int tg_limit_enrol(struct tg_limit *limit, int fd, struct tg_error *error)
{
	union tg_address local = { .v6 = { 0 } }, peer = local;
	socklen_t local_len = sizeof(local), peer_len = sizeof(peer);

	if (!tg_limit_exists(limit))
		return 0;
	if (getsockname(fd, &local.any, &local_len) ||
	    getpeername(fd, &peer.any, &peer_len))
		return tg_error_set_errno(error, "cannot limit the connection");

	/* A server at this very address is reached through lo, which is attached. */
	local.v4.sin_port = peer.v4.sin_port;
	if (memcmp(&local.v6, &peer.v6, sizeof(local.v6)) != 0 &&
	    tg_datapath_check_cover(&limit->datapath, &local, error))
		return tg_fail(
			error, -EINVAL,
			"it is reached through a device that is not among Devices; add that");
	return tg_kernel_failed(
		tidegate_socket_enrol(limit->datapath.kernel, fd,
				      limit->config.classes->name),
		error);
}

int tg_limit_set(struct tg_limit *limit, const struct tidegate_settings *bucket,
		 struct tg_error *error)
{
	if (!tg_limit_exists(limit))
		return 0;
	return tg_kernel_failed(tidegate_class_set(limit->datapath.kernel,
						   limit->config.classes->name,
						   bucket, TIDEGATE_DEFAULTS),
				error);
}

int tg_limit_override(struct tg_limit *limit, int fd, struct tg_str text,
		      struct tg_error *error)
{
	struct tg_rate_request request = { 0 };
	int err = tg_rate_request_parse(&request, text, error);

	if (!err && tg_limit_exists(limit))
		err = tg_kernel_failed(
			tidegate_socket_set(limit->datapath.kernel, fd,
					    &request.settings),
			error);
	tg_buf_free(&request.target);
	return err;
}
