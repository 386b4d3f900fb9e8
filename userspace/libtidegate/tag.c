// SPDX-License-Identifier: MIT
/* Tag rules, and the loader of the BPF program that applies them. */
#include "libtidegate/tag.h"

#include <bpf/libbpf.h>
#include <stdio.h>
#include <string.h>

#include "bpf/tag.h"
#include "libtidegate/match.h"
#include "tag.skel.h"

struct tg_rule_walk {
	int (*visit)(const struct tidegate_rule *, void *);
	void *context;
};

static void tg_read_rule(const struct tidegate *tg, struct tidegate_rule *rule)
{
	rule->id = tg_nl_u32(tg, TIDEGATE_A_ID);
	tg_nl_bytes(tg, TIDEGATE_A_MATCH, &rule->match, sizeof(rule->match));
	tg_nl_string(tg, TIDEGATE_A_PATH, rule->cgroup, sizeof(rule->cgroup));
	tg_nl_string(tg, TIDEGATE_A_CLASS, rule->class_name,
		     sizeof(rule->class_name));
}

static int tg_compile_rule(struct tidegate *tg, void *context)
{
	struct tg_tagger *tagger = context;
	struct tidegate_rule rule;
	struct tg_tag_rule *to;

	/* The list has changed under the dump, so this tagger will be redone. */
	if (tagger->rodata->rule_count == TIDEGATE_MAX_RULES)
		return 0;
	to = &tagger->rodata->rules[tagger->rodata->rule_count++];

	tg_read_rule(tg, &rule);
	/* A service that has been restarted has a new cgroup of the old name. */
	if (!*rule.cgroup || tg_cgroup_id(rule.cgroup, &to->cgroup))
		to->cgroup = rule.match.cgroup;
	tg_prefix_mask(to->mask, rule.match.peer_bits);
	for (int i = 0; i < 4; i++)
		to->peer[i] = rule.match.peer[i] & to->mask[i];
	to->port_min = rule.match.port_min;
	to->port_max = rule.match.port_max;
	to->peer_port = rule.match.peer_port;
	to->payload = rule.match.payload;
	to->class_id = (__u8)tg_nl_u32(tg, TIDEGATE_A_CLASS_ID);
	return 0;
}

static int tg_load(struct tidegate *tg, struct tg_tagger *tagger)
{
	const int err = tg_tagger__load(tagger);

	if (err == -EPERM || err == -EACCES)
		return tg_refuse(
			-EPERM,
			"loading the tagger needs CAP_BPF and CAP_PERFMON");
	if (err)
		return tg_refuse(err, "cannot load the tagger: %s",
				 strerror(-err));
	return 0;
}

static int tg_install(struct tidegate *tg, void *context)
{
	struct tg_tagger *tagger = context;
	struct bpf_program *program = tagger->progs.tidegate_tag;
	struct bpf_tc_hook hook;
	struct bpf_tc_opts filter;
	int err;

	/* libbpf wants the padding zeroed too. */
	memset(&hook, 0, sizeof(hook));
	hook.sz = sizeof(hook);
	hook.ifindex = (int)tg_nl_u32(tg, TIDEGATE_A_IFINDEX);
	hook.attach_point = BPF_TC_CUSTOM;
	hook.parent = tg_nl_u32(tg, TIDEGATE_A_HANDLE);
	/* A default qdisc has no handle by which to give it a filter. */
	if (!hook.parent)
		return 0;

	err = bpf_program__fd(program) < 0 ? tg_load(tg, tagger) : 0;
	if (err)
		return err;
	memset(&filter, 0, sizeof(filter));
	filter.sz = sizeof(filter);
	filter.prog_fd = bpf_program__fd(program);
	filter.flags = BPF_TC_F_REPLACE;
	filter.handle = 1;
	filter.priority = TIDEGATE_FILTER_PRIO;
	err = bpf_tc_attach(&hook, &filter);
	if (err == -EPERM)
		return tg_refuse(err, "this needs CAP_NET_ADMIN");
	if (err && err != -ENODEV)
		return tg_refuse(err, "cannot add the tagger to qdisc %x: %s",
				 hook.parent >> 16, strerror(-err));
	return 0;
}

/* Calls use() with a tagger that has no rules and is not loaded yet. */
static int tg_with_tagger(struct tidegate *tg,
			  int (*use)(struct tidegate *, struct tg_tagger *))
{
	struct tg_tagger *tagger = tg_tagger__open();
	int err;

	if (!tagger)
		return tg_error_set_errno(tg_last_error(),
					  "cannot open the tagger");
	err = use(tg, tagger);
	tg_tagger__destroy(tagger);
	return err;
}

int tg_tag_try_load(struct tidegate *tg)
{
	return tg_with_tagger(tg, tg_load);
}

static int tg_build_and_install(struct tidegate *tg, struct tg_tagger *tagger)
{
	int err;

	tg_nl_request(tg, TIDEGATE_CMD_RULE_GET);
	err = tg_nl_call(tg, tg_compile_rule, tagger);
	if (err)
		return err;
	tg_nl_request(tg, TIDEGATE_CMD_QUEUE_GET);
	return tg_nl_call(tg, tg_install, tagger);
}

int tg_tag_refresh(struct tidegate *tg)
{
	struct tidegate_status before, after;
	int err = tidegate_status(tg, &after);

	/* Of programs that do this at once, the last leaves the newest list. */
	while (!err) {
		before = after;
		err = tg_with_tagger(tg, tg_build_and_install);
		if (!err)
			err = tidegate_status(tg, &after);
		if (before.rule_generation == after.rule_generation)
			break;
	}
	if (err)
		return err;
	tg_nl_request(tg, TIDEGATE_CMD_RETAG);
	return tg_nl_call(tg, NULL, NULL);
}

static int tg_read_id(struct tidegate *tg, void *id)
{
	*(uint32_t *)id = tg_nl_u32(tg, TIDEGATE_A_ID);
	return 0;
}

static int tg_send_rule(struct tidegate *tg, struct tidegate_rule *rule,
			unsigned int flags)
{
	struct nlmsghdr *request = tg_nl_request(tg, TIDEGATE_CMD_RULE_ADD);
	int err = tg_nl_put_class(request, rule->class_name);

	mnl_attr_put(request, TIDEGATE_A_MATCH, sizeof(rule->match),
		     &rule->match);
	rule->cgroup[sizeof(rule->cgroup) - 1] = '\0';
	mnl_attr_put_strz(request, TIDEGATE_A_PATH, rule->cgroup);
	if (flags & TIDEGATE_REPLACE)
		mnl_attr_put(request, TIDEGATE_A_REPLACE, 0, "");
	if (!err)
		err = tg_nl_call(tg, tg_read_id, &rule->id);
	return err == -ENOENT ? tg_blame(err, "class %s", rule->class_name) :
				err;
}

static int tg_delete_rule(struct tidegate *tg, uint32_t id)
{
	mnl_attr_put_u32(tg_nl_request(tg, TIDEGATE_CMD_RULE_DEL),
			 TIDEGATE_A_ID, id);
	return tg_blame(tg_nl_call(tg, NULL, NULL), "rule %u", id);
}

/* Fills in the rule that has the same matches. */
static int tg_keep_if_alike(const struct tidegate_rule *rule, void *context)
{
	struct tidegate_rule *like = context;

	if (memcmp(&rule->match, &like->match, sizeof(like->match)) == 0)
		*like = *rule;
	return 0;
}

int tidegate_tag_add(struct tidegate *tg, struct tidegate_rule *rule,
		     unsigned int flags)
{
	struct tidegate_rule former = { .match = rule->match };
	struct tg_error cause;
	int err = tidegate_tag_list(tg, tg_keep_if_alike, &former);

	if (!err)
		err = tg_send_rule(tg, rule, flags);
	if (err)
		return err;
	err = tg_tag_refresh(tg);
	if (!err)
		return 0;

	/* What is not in force on every queue must be on none, nor be listed. */
	cause = *tg_last_error();
	if (!(former.id ? tg_send_rule(tg, &former, TIDEGATE_REPLACE) :
			  tg_delete_rule(tg, rule->id)))
		tg_tag_refresh(tg);
	*tg_last_error() = cause;
	return err;
}

int tidegate_tag_port(struct tidegate *tg, uint16_t port,
		      const char *class_name)
{
	struct tidegate_rule rule = {
		.match = { .port_min = port, .port_max = port },
	};

	if (!port)
		return tg_refuse(-EINVAL, "there is no port 0 to tag");
	if (snprintf(rule.class_name, sizeof(rule.class_name), "%s",
		     class_name) >= (int)sizeof(rule.class_name))
		return tg_refuse(-ENOENT, "class %s: there is no such class",
				 class_name);
	return tidegate_tag_add(tg, &rule, TIDEGATE_REPLACE);
}

int tidegate_tag_delete(struct tidegate *tg, uint32_t id)
{
	const int err = tg_delete_rule(tg, id);

	if (err)
		return err;
	return tg_blame(
		tg_tag_refresh(tg),
		"rule %u is deleted, but in force until the next attach", id);
}

static int tg_visit_rule(struct tidegate *tg, void *context)
{
	const struct tg_rule_walk *walk = context;
	struct tidegate_rule rule;

	tg_read_rule(tg, &rule);
	return walk->visit(&rule, walk->context);
}

int tidegate_tag_list(struct tidegate *tg,
		      int (*visit)(const struct tidegate_rule *, void *),
		      void *context)
{
	struct tg_rule_walk walk = { visit, context };

	tg_nl_request(tg, TIDEGATE_CMD_RULE_GET);
	return tg_nl_call(tg, tg_visit_rule, &walk);
}
