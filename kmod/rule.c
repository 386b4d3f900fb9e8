// SPDX-License-Identifier: GPL-2.0-only
/*
 * The list of tag rules. The module never matches them. It keeps them so that
 * every program that builds a tagger builds the same one, with nothing pinned.
 */
#include "rule.h"

#include <linux/netlink.h>
#include <linux/slab.h>

static bool tg_match_valid(const struct tidegate_match *match)
{
	return match->port_min <= match->port_max && match->peer_bits <= 128 &&
	       match->payload <= TIDEGATE_PAYLOAD_NATS;
}

static int tg_rule_point(struct tg_net *tn, struct tg_rule *rule, u8 class_id,
			 bool replace, struct netlink_ext_ack *extack)
{
	if (rule->class_id == class_id)
		return 0;
	if (!replace) {
		NL_SET_ERR_MSG(extack,
			       "a rule has the same matches and another class");
		return -EEXIST;
	}
	rule->class_id = class_id;
	tn->rule_generation++;
	return 0;
}

int tg_rule_add(struct tg_net *tn, struct tg_rule *rule, bool replace,
		struct netlink_ext_ack *extack)
{
	struct tg_rule *entry;
	unsigned int count = 0;

	if (!tg_match_valid(&rule->match)) {
		NL_SET_ERR_MSG(extack, "a match is out of range");
		return -EINVAL;
	}
	list_for_each_entry(entry, &tn->rules, link) {
		count++;
		if (memcmp(&entry->match, &rule->match, sizeof(rule->match)))
			continue;
		rule->id = entry->id;
		return tg_rule_point(tn, entry, rule->class_id, replace,
				     extack);
	}
	if (count == TIDEGATE_MAX_RULES || tn->last_rule_id == U32_MAX) {
		NL_SET_ERR_MSG(extack, "there are too many rules");
		return -ENOSPC;
	}

	entry = kmemdup(rule, sizeof(*rule), GFP_KERNEL_ACCOUNT);
	if (!entry)
		return -ENOMEM;
	entry->id = ++tn->last_rule_id;
	list_add_tail(&entry->link, &tn->rules);
	tn->rule_generation++;
	rule->id = entry->id;
	return 0;
}

int tg_rule_delete(struct tg_net *tn, u32 id, struct netlink_ext_ack *extack)
{
	struct tg_rule *rule;

	list_for_each_entry(rule, &tn->rules, link) {
		if (rule->id != id)
			continue;
		list_del(&rule->link);
		kfree(rule);
		tn->rule_generation++;
		return 0;
	}
	NL_SET_ERR_MSG(extack, "there is no such rule");
	return -ENOENT;
}

bool tg_rule_names_class(const struct tg_net *tn, u8 class_id)
{
	const struct tg_rule *rule;

	list_for_each_entry(rule, &tn->rules, link)
		if (rule->class_id == class_id)
			return true;
	return false;
}

void tg_rule_exit(struct tg_net *tn)
{
	struct tg_rule *rule, *next;

	list_for_each_entry_safe(rule, next, &tn->rules, link)
		kfree(rule);
}
