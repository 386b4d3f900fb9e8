// SPDX-License-Identifier: MIT
/* Putting the qdisc on a device and taking it off, over rtnetlink. */
#include <netlink/route/classifier.h>
#include <netlink/route/link.h>
#include <netlink/route/qdisc.h>
#include <stdio.h>
#include <string.h>

#include "libtidegate/tag.h"

#define TG_KIND "tidegate"
#define TG_ROOT_HANDLE TC_HANDLE(0x7467, 0)

/* The kernel stacks devices no deeper. */
#define TG_MAX_STACK 8

#define tg_cache_for_each(item, cache)                           \
	for ((item) = (void *)nl_cache_get_first(cache); (item); \
	     (item) = (void *)nl_cache_get_next(OBJ_CAST(item)))

/* The links and qdiscs of the namespace at one moment. */
struct tg_survey {
	struct nl_sock *socket;
	struct nl_cache *links;
	struct nl_cache *qdiscs;
};

/* What is on the way out of one device. */
struct tg_egress {
	struct rtnl_link *link;
	struct rtnl_tc *root;	 /* NULL on a device that has never been up */
	struct rtnl_tc *foreign; /* one that someone else configured, or NULL */
	unsigned int ours;	 /* instances of our qdisc that have a handle */
	unsigned int needed;	 /* to cover the device under this root */
	bool multiqueue;	 /* the root is an mq that can take children */
};

static int tg_route_failed(int err, const char *doing)
{
	if (err == -NLE_PERM)
		return tg_refuse(-EPERM, "this needs CAP_NET_ADMIN");
	return tg_refuse(err == -NLE_NOMEM ? -ENOMEM : -EIO, "cannot %s: %s",
			 doing, nl_geterror(err));
}

static void tg_survey_free(struct tg_survey *survey)
{
	nl_cache_free(survey->qdiscs);
	nl_cache_free(survey->links);
	nl_socket_free(survey->socket);
}

/* The survey is to be freed whether or not this succeeds. */
static int tg_survey_take(struct tg_survey *survey)
{
	int err = -NLE_NOMEM;

	*survey = (struct tg_survey){ .socket = nl_socket_alloc() };
	if (survey->socket)
		err = nl_connect(survey->socket, NETLINK_ROUTE);
	if (!err)
		err = rtnl_link_alloc_cache(survey->socket, AF_UNSPEC,
					    &survey->links);
	if (!err)
		err = rtnl_qdisc_alloc_cache(survey->socket, &survey->qdiscs);
	return err ? tg_route_failed(err, "list the devices") : 0;
}

static bool tg_is_kind(struct rtnl_tc *qdisc, const char *kind)
{
	return qdisc && strcmp(rtnl_tc_get_kind(qdisc), kind) == 0;
}

/* Whether it is on the way out of the device; clsact and ingress are not. */
static bool tg_is_egress_of(struct rtnl_tc *qdisc, struct rtnl_link *link)
{
	return rtnl_tc_get_ifindex(qdisc) == rtnl_link_get_ifindex(link) &&
	       rtnl_tc_get_parent(qdisc) != TC_H_INGRESS;
}

static struct tg_egress tg_egress_of(const struct tg_survey *survey,
				     struct rtnl_link *link)
{
	struct tg_egress egress = { .link = link, .needed = 1 };
	struct rtnl_tc *qdisc;

	tg_cache_for_each(qdisc, survey->qdiscs) {
		if (!tg_is_egress_of(qdisc, link))
			continue;
		if (rtnl_tc_get_parent(qdisc) == TC_H_ROOT)
			egress.root = qdisc;
		/* Only the kernel's defaults have no handle. */
		if (!rtnl_tc_get_handle(qdisc))
			continue;
		if (tg_is_kind(qdisc, TG_KIND))
			egress.ours++;
		else if (tg_is_kind(qdisc, "mq"))
			egress.multiqueue = true;
		else if (!egress.foreign)
			egress.foreign = qdisc;
	}
	if (egress.multiqueue)
		egress.needed = rtnl_link_get_num_tx_queues(link);
	return egress;
}

static int tg_egress_by_name(const struct tg_survey *survey, const char *name,
			     struct tg_egress *egress)
{
	struct rtnl_link *link;

	tg_cache_for_each(link, survey->links) {
		if (strcmp(rtnl_link_get_name(link), name) == 0) {
			*egress = tg_egress_of(survey, link);
			return 0;
		}
	}
	return tg_refuse(-ENODEV, "there is no such device");
}

/* Whether lower sends what upper is given, as for a VLAN, bond or bridge. */
static bool tg_is_just_under(struct rtnl_link *lower, struct rtnl_link *upper)
{
	const char *type = rtnl_link_get_type(upper);
	int32_t namespace;

	if (rtnl_link_get_master(lower) == rtnl_link_get_ifindex(upper))
		return true;
	/* The link of a veth is its peer. */
	return lower != upper && !(type && strcmp(type, "veth") == 0) &&
	       rtnl_link_get_link(upper) == rtnl_link_get_ifindex(lower) &&
	       rtnl_link_get_link_netnsid(upper, &namespace) != 0;
}

/* An attached device above this one, or below it. */
static struct rtnl_link *tg_find_stacked(const struct tg_survey *survey,
					 struct rtnl_link *link, bool above,
					 int depth)
{
	struct rtnl_link *other, *found = NULL;

	tg_cache_for_each(other, survey->links) {
		if (above ? !tg_is_just_under(link, other) :
			    !tg_is_just_under(other, link))
			continue;
		if (tg_egress_of(survey, other).ours)
			return other;
		if (!found && depth < TG_MAX_STACK)
			found = tg_find_stacked(survey, other, above,
						depth + 1);
	}
	return found;
}

static int tg_check_attach(const struct tg_survey *survey,
			   const struct tg_egress *egress, unsigned int flags)
{
	for (int above = 0; above < 2; above++) {
		struct rtnl_link *other = tg_find_stacked(survey, egress->link,
							  above, 0);

		if (other)
			return tg_refuse(
				-EBUSY,
				"it lies %s %s, which is attached, so packets would be charged twice",
				above ? "under" : "on",
				rtnl_link_get_name(other));
	}
	if (egress->foreign && !(flags & TIDEGATE_REPLACE))
		return tg_refuse(
			-EEXIST,
			"someone has configured the qdisc %s on it; tidegate attach --replace takes its place",
			rtnl_tc_get_kind(egress->foreign));
	return 0;
}

/* Puts a qdisc of this kind under parent, or with NULL, the default. */
static int tg_graft(const struct tg_survey *survey, struct rtnl_link *link,
		    uint32_t parent, const char *kind, uint32_t handle)
{
	struct rtnl_qdisc *qdisc = rtnl_qdisc_alloc();
	int err;

	if (!qdisc)
		return tg_refuse(-ENOMEM, "out of memory");
	rtnl_tc_set_ifindex(TC_CAST(qdisc), rtnl_link_get_ifindex(link));
	rtnl_tc_set_parent(TC_CAST(qdisc), parent);
	if (handle)
		rtnl_tc_set_handle(TC_CAST(qdisc), handle);
	if (kind)
		err = rtnl_tc_set_kind(TC_CAST(qdisc), kind) ?:
			      rtnl_qdisc_add(survey->socket, qdisc,
					     NLM_F_CREATE | NLM_F_REPLACE);
	else
		err = rtnl_qdisc_delete(survey->socket, qdisc);
	rtnl_qdisc_put(qdisc);
	return err ? tg_route_failed(err, "change the qdisc") : 0;
}

/* The parent of the child on a transmit queue of the mq with this handle. */
static uint32_t tg_queue_of(uint32_t handle, unsigned int index)
{
	return TC_H_MAKE(handle, index + 1);
}

static bool tg_is_ours_at(const struct tg_survey *survey,
			  struct rtnl_link *link, uint32_t parent)
{
	struct rtnl_qdisc *qdisc = rtnl_qdisc_get_by_parent(
		survey->qdiscs, rtnl_link_get_ifindex(link), parent);
	const bool ours = tg_is_kind(TC_CAST(qdisc), TG_KIND) &&
			  rtnl_tc_get_handle(TC_CAST(qdisc));

	rtnl_qdisc_put(qdisc);
	return ours;
}

/* Queues that are not in use get the qdisc too, as ethtool -L can wake them. */
static int tg_cover(const struct tg_survey *survey,
		    const struct tg_egress *egress)
{
	const unsigned int queues = rtnl_link_get_num_tx_queues(egress->link);
	uint32_t handle = TG_ROOT_HANDLE;
	int err = 0;

	if (egress->ours >= egress->needed)
		return 0;
	if (egress->multiqueue) {
		handle = rtnl_tc_get_handle(egress->root);
	} else {
		/* A qdisc cannot be replaced under its own handle. */
		if (egress->root && rtnl_tc_get_handle(egress->root) == handle)
			handle += TC_HANDLE(1, 0);
		err = tg_graft(survey, egress->link, TC_H_ROOT,
			       queues > 1 ? "mq" : TG_KIND, handle);
	}
	for (unsigned int i = 0; !err && queues > 1 && i < queues; i++)
		if (!tg_is_ours_at(survey, egress->link,
				   tg_queue_of(handle, i)))
			err = tg_graft(survey, egress->link,
				       tg_queue_of(handle, i), TG_KIND, 0);
	return err;
}

static int tg_attach(struct tidegate *tg, const struct tg_survey *survey,
		     const struct tg_egress *egress)
{
	struct tg_error cause;
	int err = tg_cover(survey, egress);

	if (!err)
		err = tg_tag_refresh(tg);
	if (!err || egress->ours)
		return err;

	/* Half attached, it would seem to limit what it does not. */
	cause = *tg_last_error();
	tg_graft(survey, egress->link, TC_H_ROOT, NULL, 0);
	*tg_last_error() = cause;
	return err;
}

int tidegate_attach(struct tidegate *tg, const char *device, unsigned int flags)
{
	struct tg_survey survey;
	struct tg_egress egress;
	int err = tg_survey_take(&survey);

	if (!err)
		err = tg_egress_by_name(&survey, device, &egress);
	if (!err)
		err = tg_check_attach(&survey, &egress, flags);
	/* A qdisc that has been replaced cannot be brought back. */
	if (!err && flags & TIDEGATE_REPLACE)
		err = tg_tag_try_load();
	if (!err)
		err = tg_attach(tg, &survey, &egress);
	tg_survey_free(&survey);
	return tg_blame(err, "cannot attach %s", device);
}

static int tg_uncover(const struct tg_survey *survey,
		      const struct tg_egress *egress)
{
	int err = 0;

	if (!egress->ours)
		return tg_refuse(-ENOENT, "it is not attached");
	if (!egress->foreign)
		return tg_graft(survey, egress->link, TC_H_ROOT, NULL, 0);

	/* The mq stays for the others. A queue left empty would drop it all. */
	for (unsigned int i = 0; !err && i < egress->needed; i++) {
		const uint32_t parent =
			tg_queue_of(rtnl_tc_get_handle(egress->root), i);

		if (tg_is_ours_at(survey, egress->link, parent))
			err = tg_graft(survey, egress->link, parent,
				       "pfifo_fast", 0);
	}
	return err;
}

int tidegate_detach(struct tidegate *tg, const char *device)
{
	struct tg_survey survey;
	struct tg_egress egress;
	int err = tg_survey_take(&survey);

	if (!err)
		err = tg_egress_by_name(&survey, device, &egress);
	if (!err)
		err = tg_uncover(&survey, &egress);
	tg_survey_free(&survey);
	return tg_blame(err, "cannot detach %s", device);
}

static bool tg_has_tagger(const struct tg_survey *survey, struct rtnl_tc *qdisc)
{
	struct nl_cache *filters;
	struct rtnl_cls *filter;
	bool found = false;

	if (rtnl_cls_alloc_cache(survey->socket, rtnl_tc_get_ifindex(qdisc),
				 rtnl_tc_get_handle(qdisc), &filters))
		return false;
	tg_cache_for_each(filter, filters)
		found |= rtnl_cls_get_prio(filter) == TIDEGATE_FILTER_PRIO;
	nl_cache_free(filters);
	return found;
}

static bool tg_is_complete(const struct tg_survey *survey,
			   const struct tg_egress *egress)
{
	struct rtnl_tc *qdisc;

	tg_cache_for_each(qdisc, survey->qdiscs)
		if (tg_is_egress_of(qdisc, egress->link) &&
		    tg_is_kind(qdisc, TG_KIND) && !tg_has_tagger(survey, qdisc))
			return false;
	return egress->ours >= egress->needed;
}

int tidegate_is_attached(struct tidegate *tg, const char *device)
{
	struct tg_survey survey;
	struct tg_egress egress;
	int result = tg_survey_take(&survey);

	if (!result)
		result = tg_egress_by_name(&survey, device, &egress);
	if (!result)
		result = tg_is_complete(&survey, &egress);
	tg_survey_free(&survey);
	return tg_blame(result, "%s", device);
}

static int tg_visit_devices(const struct tg_survey *survey,
			    int (*visit)(const struct tidegate_device *,
					 void *),
			    void *context)
{
	struct rtnl_link *link;

	tg_cache_for_each(link, survey->links) {
		const struct tg_egress egress = tg_egress_of(survey, link);
		struct tidegate_device device = {
			.ifindex = rtnl_link_get_ifindex(link),
			.queues = egress.ours,
		};
		int result;

		if (!egress.ours)
			continue;
		snprintf(device.name, sizeof(device.name), "%s",
			 rtnl_link_get_name(link));
		device.complete = tg_is_complete(survey, &egress);
		result = visit(&device, context);
		if (result)
			return result;
	}
	return 0;
}

int tidegate_device_list(struct tidegate *tg,
			 int (*visit)(const struct tidegate_device *, void *),
			 void *context)
{
	struct tg_survey survey;
	int result = tg_survey_take(&survey);

	if (!result)
		result = tg_visit_devices(&survey, visit, context);
	tg_survey_free(&survey);
	return result;
}
