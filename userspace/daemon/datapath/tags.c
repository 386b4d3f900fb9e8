// SPDX-License-Identifier: MIT
/* The daemon's tag rules: those of its file, then one for each listener. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/datapath/datapath.h"
#include "daemon/datapath/record.h"

#define TG_MAX_RULES (TG_MAX_TAGS + 2 * TG_MAX_ADDRESSES)

struct tg_rules {
	struct tidegate_rule list[TG_MAX_RULES];
	unsigned int count;
};

/* Finds the rules in force that a record names. */
struct tg_sweep {
	struct tg_buf record;
	uint32_t ids[TG_MAX_RULES];
	unsigned int count;
};

int tg_datapath_config_tag(struct tg_datapath_config *config, const char *name,
			   const char *key, const char *value,
			   struct tg_error *error)
{
	struct tg_tag_config *tag = config->tags;
	struct tidegate_rule *rule;

	while (tag < config->tags + config->tag_count &&
	       strcmp(tag->name, name) != 0)
		tag++;
	if (tag == config->tags + TG_MAX_TAGS)
		return tg_fail(error, -E2BIG, "more than %d tags", TG_MAX_TAGS);
	config->tag_count += tag == config->tags + config->tag_count;
	snprintf(tag->name, sizeof(tag->name), "%s", name);

	rule = &tag->rule;
	if (!tg_option_name_equal(key, "class"))
		return tg_kernel_failed(tidegate_rule_parse(rule, key, value),
					error);
	if (strlen(value) >= sizeof(rule->class_name))
		return tg_fail(error, -EINVAL, "'%s' is too long for a class",
			       value);
	memcpy(rule->class_name, value, strlen(value) + 1);
	return 0;
}

int tg_tags_check(const struct tg_datapath_config *config,
		  struct tg_error *error)
{
	static const struct tidegate_match anything;

	for (unsigned int i = 0; i < config->tag_count; i++) {
		const struct tg_tag_config *tag = &config->tags[i];
		const struct tidegate_rule *rule = &tag->rule;

		if (!config->devices[0])
			return tg_fail(error, -EINVAL,
				       "[tag %s] needs devices in [datapath]",
				       tag->name);
		if (!rule->class_name[0] ||
		    memcmp(&rule->match, &anything, sizeof(anything)) == 0)
			return tg_fail(
				error, -EINVAL,
				"[tag %s] needs a class, and a match such as port",
				tag->name);
		if (!tg_class_find(config, rule->class_name) &&
		    !tg_class_is_served(rule->class_name) &&
		    strcmp(rule->class_name, "default") != 0)
			return tg_fail(
				error, -EINVAL,
				"[tag %s] names a class that is not there; add [class %s] with a setting",
				tag->name, rule->class_name);
	}
	return 0;
}

bool tg_tags_differ(const struct tg_datapath_config *a,
		    const struct tg_datapath_config *b)
{
	bool differ = a->tag_count != b->tag_count;

	for (unsigned int i = 0; !differ && i < a->tag_count; i++) {
		const struct tidegate_rule *one = &a->tags[i].rule;
		const struct tidegate_rule *other = &b->tags[i].rule;

		differ = memcmp(&one->match, &other->match,
				sizeof(one->match)) != 0 ||
			 strcmp(one->class_name, other->class_name) != 0;
	}
	return differ;
}

static int tg_rules_add(struct tg_rules *rules,
			const struct tg_datapath *datapath,
			const struct tidegate_rule *rule,
			struct tg_error *error)
{
	const struct tg_class_name name = tg_class_name(datapath,
							rule->class_name);
	struct tidegate_rule *added = &rules->list[rules->count];

	/* The first rule wins, so one of the file's outranks a listener's. */
	for (unsigned int i = 0; i < rules->count; i++)
		if (memcmp(&rules->list[i].match, &rule->match,
			   sizeof(rule->match)) == 0)
			return 0;
	if (strlen(name.text) >= sizeof(added->class_name))
		return tg_fail(error, -EINVAL, "'%s' is too long for a class",
			       name.text);
	*added = *rule;
	memcpy(added->class_name, name.text, strlen(name.text) + 1);
	rules->count++;
	return 0;
}

static int tg_rules_add_ports(struct tg_rules *rules,
			      struct tg_datapath *datapath,
			      const struct tg_addresses *listeners,
			      const char *class_name, struct tg_error *error)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < listeners->count; i++) {
		const uint16_t port = tg_address_port(&listeners->list[i]);
		struct tidegate_rule rule = { .match = { .port_min = port,
							 .port_max = port } };

		snprintf(rule.class_name, sizeof(rule.class_name), "%s",
			 class_name);
		err = tg_datapath_check_cover(datapath, &listeners->list[i], error) ?:
			      tg_rules_add(rules, datapath, &rule, error);
	}
	return err;
}

static void tg_rule_describe(struct tg_buf *out,
			     const struct tidegate_rule *rule)
{
	char match[2 * TIDEGATE_PATH_SIZE];

	tg_buf_printf(out, "%s class %s",
		      tidegate_rule_format(rule, match, sizeof(match)),
		      rule->class_name);
}

static int tg_sweep_visit(const struct tidegate_rule *rule, void *context)
{
	struct tg_sweep *sweep = context;
	struct tg_buf line = { 0 };

	tg_rule_describe(&line, rule);
	if (sweep->count < TG_MAX_RULES &&
	    tg_record_has(&sweep->record, tg_buf_str(&line)))
		sweep->ids[sweep->count++] = rule->id;
	tg_buf_free(&line);
	return 0;
}

/* If the rules have changed at all, every old one goes: their order counts. */
int tg_tags_follow(struct tidegate *kernel, const struct tg_buf *wanted,
		   struct tg_error *error)
{
	struct tg_sweep sweep = { 0 };
	int err = tg_record_read(TG_TAGS_RECORD, &sweep.record, error);

	if (!err &&
	    !tg_str_equal(tg_buf_str(&sweep.record), tg_buf_str(wanted)))
		err = tg_kernel_failed(tidegate_tag_list(kernel, tg_sweep_visit,
							 &sweep),
				       error);
	for (unsigned int i = 0; !err && i < sweep.count; i++)
		err = tg_kernel_failed(
			tidegate_tag_delete(kernel, sweep.ids[i]), error);
	tg_buf_free(&sweep.record);
	return err ?: tg_record_write(TG_TAGS_RECORD, wanted, error);
}

/* The record comes first, so that a crash leaves no rule that it lacks. */
static int tg_rules_install(struct tg_rules *rules,
			    const struct tg_datapath *datapath,
			    struct tg_error *error)
{
	struct tidegate *kernel = datapath->kernel;
	struct tg_buf record = { 0 };
	int err = 0;

	for (unsigned int i = 0; i < rules->count; i++) {
		tg_rule_describe(&record, &rules->list[i]);
		tg_buf_add_char(&record, '\n');
	}
	if (datapath->keeps_records)
		err = tg_tags_follow(kernel, &record, error);
	tg_buf_free(&record);

	for (unsigned int i = 0; !err && i < rules->count; i++)
		err = tg_kernel_failed(tidegate_tag_add(kernel, &rules->list[i],
							TIDEGATE_REPLACE),
				       error);
	return err;
}

int tg_tags_set_up(struct tg_datapath *datapath,
		   const struct tg_addresses *rest,
		   const struct tg_addresses *bus, struct tg_error *error)
{
	const struct tg_datapath_config *config = datapath->config;
	struct tg_rules *rules = tg_zalloc(sizeof(*rules));
	int err = 0;

	for (unsigned int i = 0; !err && i < config->tag_count; i++)
		err = tg_rules_add(rules, datapath, &config->tags[i].rule,
				   error);
	if (!err)
		err = tg_rules_add_ports(rules, datapath, rest, TG_REST_CLASS,
					 error);
	if (!err)
		err = tg_rules_add_ports(rules, datapath, bus,
					 tg_bus_classes[TG_CLASS_CLIENT],
					 error);
	if (!err)
		err = tg_rules_install(rules, datapath, error);
	free(rules);
	return err;
}
