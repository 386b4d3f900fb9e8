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

/* A request about one device. */
struct tg_job {
	struct tidegate *tg;
	unsigned int flags;
	struct tg_survey survey;
	struct tg_egress egress;
};

static int tg_find_egress(struct tg_job *job, const char *name)
{
	struct rtnl_link *link;

	tg_cache_for_each(link, job->survey.links) {
		if (strcmp(rtnl_link_get_name(link), name) == 0) {
			job->egress = tg_egress_of(&job->survey, link);
			return 0;
		}
	}
	return tg_refuse(-ENODEV, "there is no such device");
}

/* Calls act() with the device as it is now. */
static int tg_on_device(struct tidegate *tg, const char *name,
			unsigned int flags, int (*act)(const struct tg_job *))
{
	struct tg_job job = { .tg = tg, .flags = flags };
	int result = tg_survey_take(&job.survey);

	if (!result)
		result = tg_find_egress(&job, name);
	if (!result)
		result = act(&job);
	tg_survey_free(&job.survey);
	return result;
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

/* Gives the device a root that is ours or an mq, and tells its handle. */
static int tg_cover_root(const struct tg_job *job, uint32_t *handle)
{
	const struct tg_egress *egress = &job->egress;
	const bool many = rtnl_link_get_num_tx_queues(egress->link) > 1;

	*handle = egress->root ? rtnl_tc_get_handle(egress->root) : 0;
	if (egress->multiqueue || egress->ours)
		return 0;
	/* A qdisc cannot be replaced under its own handle. */
	*handle = TG_ROOT_HANDLE + TC_HANDLE(*handle == TG_ROOT_HANDLE, 0);
	return tg_graft(&job->survey, egress->link, TC_H_ROOT,
			many ? "mq" : TG_KIND, *handle);
}

/* Queues that are not in use get the qdisc too, as ethtool -L can wake them. */
static int tg_cover_queues(const struct tg_job *job, uint32_t handle)
{
	struct rtnl_link *link = job->egress.link;
	const unsigned int queues = rtnl_link_get_num_tx_queues(link);
	int err = 0;

	if (queues == 1 || job->egress.ours >= job->egress.needed)
		return 0;
	for (unsigned int i = 0; !err && i < queues; i++)
		if (!tg_is_ours_at(&job->survey, link, tg_queue_of(handle, i)))
			err = tg_graft(&job->survey, link,
				       tg_queue_of(handle, i), TG_KIND, 0);
	return err;
}

/* Leaves the mq in place. A queue that was left empty would drop it all. */
static int tg_uncover_queues(const struct tg_job *job)
{
	const struct tg_egress *egress = &job->egress;
	int err = 0;

	for (unsigned int i = 0; !err && i < egress->needed; i++) {
		const uint32_t parent =
			tg_queue_of(rtnl_tc_get_handle(egress->root), i);

		if (tg_is_ours_at(&job->survey, egress->link, parent))
			err = tg_graft(&job->survey, egress->link, parent,
				       "pfifo_fast", 0);
	}
	return err;
}

static int tg_remove_root(const struct tg_job *job)
{
	return tg_graft(&job->survey, job->egress.link, TC_H_ROOT, NULL, 0);
}

/* Half attached, it would seem to limit what it does not. */
static int tg_undo(const struct tg_job *job, int err)
{
	const struct tg_error cause = *tg_last_error();

	if (job->egress.multiqueue)
		tg_on_device(job->tg, rtnl_link_get_name(job->egress.link), 0,
			     tg_uncover_queues);
	else
		tg_remove_root(job);
	*tg_last_error() = cause;
	return err;
}

static int tg_attach(const struct tg_job *job)
{
	const struct tg_egress *egress = &job->egress;
	uint32_t handle;
	int err = tg_check_attach(&job->survey, egress, job->flags);

	/* A qdisc that has been replaced cannot be brought back. */
	if (!err && (egress->foreign || egress->multiqueue))
		err = tg_tag_try_load(job->tg);
	if (!err)
		err = tg_cover_root(job, &handle);
	if (err)
		return err;
	err = tg_cover_queues(job, handle) ?: tg_tag_refresh(job->tg);
	return err && !egress->ours ? tg_undo(job, err) : err;
}

int tidegate_attach(struct tidegate *tg, const char *device, unsigned int flags)
{
	return tg_blame(tg_on_device(tg, device, flags, tg_attach),
			"cannot attach %s", device);
}

static int tg_detach(const struct tg_job *job)
{
	if (!job->egress.ours)
		return tg_refuse(-ENOENT, "it is not attached");
	return job->egress.foreign ? tg_uncover_queues(job) :
				     tg_remove_root(job);
}

int tidegate_detach(struct tidegate *tg, const char *device)
{
	return tg_blame(tg_on_device(tg, device, 0, tg_detach),
			"cannot detach %s", device);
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

static int tg_is_attached(const struct tg_job *job)
{
	return tg_is_complete(&job->survey, &job->egress);
}

int tidegate_is_attached(struct tidegate *tg, const char *device)
{
	return tg_blame(tg_on_device(tg, device, 0, tg_is_attached), "%s",
			device);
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
