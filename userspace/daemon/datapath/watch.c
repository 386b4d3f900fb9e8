// SPDX-License-Identifier: MIT
/*
 * The kernel's events. If the data path goes away under it, the daemon lacks
 * the privilege to bring it back. So it says so, reports itself unready, and
 * retires idle connections by itself until someone has mended it.
 */
#include <stdlib.h>

#include "base/log.h"
#include "daemon/datapath/datapath.h"

#define TG_EXPIRIES_AT_ONCE 512
#define TG_RECHECK_MS 500

static const char tg_detached[] = "a device has lost the data path";
static const char tg_unloaded[] = "the module sch_tidegate was unloaded";
static const char tg_deleted[] = "one of the daemon's classes was deleted";

static void tg_datapath_set_fault(struct tg_datapath *datapath,
				  const char *fault)
{
	TG_WRITE_ONCE(datapath->fault, fault);
	datapath->changed(datapath);
}

static bool tg_datapath_is_lost(const struct tg_datapath *datapath)
{
	return datapath->fault && datapath->fault != tg_detached;
}

static void tg_datapath_lose(struct tg_datapath *datapath, const char *fault)
{
	tg_log_error(
		"%s, so rates are no longer enforced; restart the daemon to set up again",
		fault);
	uv_timer_stop(&datapath->recheck);
	tg_datapath_set_fault(datapath, fault);
}

static int tg_device_check(struct tg_datapath *datapath, const char *device)
{
	if (tidegate_is_attached(datapath->kernel, device) == 1)
		return 0;
	if (!datapath->fault)
		tg_log_error(
			"%s has lost the data path, so its rates are not enforced; run tidegate attach %s",
			device, device);
	return -ENODEV;
}

static void tg_datapath_check_devices(uv_timer_t *recheck)
{
	struct tg_datapath *datapath =
		tg_container_of(recheck, struct tg_datapath, recheck);

	if (tg_datapath_is_lost(datapath))
		return;
	if (tg_datapath_each_device(datapath, tg_device_check)) {
		uv_timer_start(recheck, tg_datapath_check_devices,
			       TG_RECHECK_MS, 0);
		if (!datapath->fault)
			tg_datapath_set_fault(datapath, tg_detached);
	} else if (datapath->fault) {
		tg_log("every device has the data path again");
		tg_datapath_set_fault(datapath, NULL);
	}
}

static void tg_datapath_react(struct tg_datapath *datapath,
			      enum tidegate_event_type type)
{
	if (type == TIDEGATE_EVENT_CLASS_CHANGED) {
		tg_datapath_read_retention(datapath, NULL);
		datapath->changed(datapath);
	} else if (type == TIDEGATE_EVENT_DETACHED) {
		tg_datapath_check_devices(&datapath->recheck);
	} else if (type == TIDEGATE_EVENT_CLASS_DELETED) {
		tg_datapath_lose(datapath, tg_deleted);
	} else if (type == TIDEGATE_EVENT_UNLOADED) {
		TG_WRITE_ONCE(datapath->unloaded, true);
		tg_datapath_lose(datapath, tg_unloaded);
	}
}

static void tg_datapath_read_events(uv_poll_t *poll, int status, int events)
{
	struct tg_datapath *datapath = tg_container_of(poll, struct tg_datapath,
						       poll);
	uint64_t cookies[TG_EXPIRIES_AT_ONCE];
	struct tidegate_event event;
	unsigned int count = 0;
	int result;

	while ((result = tidegate_events_read(datapath->events, &event)) > 0) {
		if (event.type == TIDEGATE_EVENT_EXPIRED)
			cookies[count++] = event.conn.info.cookie;
		else
			tg_datapath_react(datapath, event.type);
		if (count == TG_EXPIRIES_AT_ONCE) {
			datapath->expired(datapath, cookies, count);
			count = 0;
		}
	}
	if (count)
		datapath->expired(datapath, cookies, count);
	if (datapath->unloaded) {
		uv_poll_stop(poll);
		return;
	}
	if (result < 0)
		tg_log_error("cannot read the kernel's events: %s",
			     tidegate_error());
	/* libuv stops watching a socket that reports lost messages. */
	if (status < 0)
		uv_poll_start(poll, UV_READABLE, tg_datapath_read_events);
}

void tg_datapath_start(struct tg_datapath *datapath, struct tg_loop *loop)
{
	if (!datapath->events)
		return;
	uv_timer_init(&loop->uv, &datapath->recheck);
	uv_poll_init(&loop->uv, &datapath->poll,
		     tidegate_events_fd(datapath->events));
	uv_poll_start(&datapath->poll, UV_READABLE, tg_datapath_read_events);
}

void tg_datapath_stop(struct tg_datapath *datapath)
{
	if (!datapath->events)
		return;
	uv_poll_stop(&datapath->poll);
	uv_timer_stop(&datapath->recheck);
}
