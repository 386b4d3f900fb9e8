// SPDX-License-Identifier: GPL-2.0-only
/* Teaches tc the options and statistics of the qdisc. Units are tc's own. */
#include <libmnl/libmnl.h>
#include <stdbool.h>
#include <string.h>

#include "base/util.h"
#include "libtidegate/counters.h"
#include "tc/tc.h"
#include "uapi/tidegate.h"

enum tg_unit {
	TG_COUNT,
	TG_SIZE,
	TG_RATE,
	TG_TIME
};

struct tg_option {
	const char *name;
	bool setting; /* a u64 in TCA_TIDEGATE_SETTINGS, and not a u32 */
	uint16_t type;
	enum tg_unit unit;
};

static const struct tg_option tg_options[] = {
	{ "rate", true, TIDEGATE_SET_RATE, TG_RATE },
	{ "max_tokens", true, TIDEGATE_SET_MAX_TOKENS, TG_SIZE },
	{ "burst_interval", true, TIDEGATE_SET_BURST_INTERVAL, TG_TIME },
	{ "limit", false, TCA_TIDEGATE_LIMIT, TG_COUNT },
	{ "flow_limit", false, TCA_TIDEGATE_FLOW_LIMIT, TG_COUNT },
	{ "memory_limit", false, TCA_TIDEGATE_MEMORY_LIMIT, TG_SIZE },
};

#define TG_OPTIONS TG_ARRAY_SIZE(tg_options)

struct tg_values {
	bool inherit;
	bool given[TG_OPTIONS];
	__u64 value[TG_OPTIONS];
};

static int tg_usage(void)
{
	fputs("Usage: ... tidegate [ rate RATE | off ] [ max_tokens BYTES | unlimited ]\n"
	      "\t\t    [ burst_interval TIME ] [ inherit ] [ limit PACKETS ]\n"
	      "\t\t    [ flow_limit PACKETS ] [ memory_limit BYTES ]\n"
	      "The first three override the bucket of each connection of class default\n"
	      "on this device, and inherit drops them.\n",
	      stderr);
	return -1;
}

static bool tg_parse_value(const struct tg_option *option, const char *text,
			   __u64 *value)
{
	unsigned int bytes;
	__s64 ns;

	if (*text == '-')
		return false;
	switch (option->unit) {
	case TG_RATE:
		*value = 0;
		return strcmp(text, "off") == 0 || !get_rate64(value, text);
	case TG_SIZE:
		*value = TIDEGATE_UNLIMITED;
		if (strcmp(text, "unlimited") == 0)
			return true;
		if (get_size(&bytes, text))
			return false;
		*value = bytes;
		return true;
	case TG_TIME:
		if (get_time64(&ns, text))
			return false;
		*value = ns;
		return true;
	default:
		return !get_u64(value, text, 10);
	}
}

static int tg_parse_option(struct tg_values *values, const char *name,
			   const char *text)
{
	for (size_t i = 0; i < TG_OPTIONS; i++) {
		const struct tg_option *option = &tg_options[i];

		if (strcmp(name, option->name) != 0)
			continue;
		values->given[i] = true;
		if (text && tg_parse_value(option, text, &values->value[i]) &&
		    (option->setting || values->value[i] <= UINT32_MAX))
			return 0;
		fprintf(stderr, "Illegal \"%s\"\n", name);
		return -1;
	}
	if (strcmp(name, "help") != 0)
		fprintf(stderr, "What is \"%s\"?\n", name);
	return tg_usage();
}

static int tg_put_options(struct nlmsghdr *request,
			  const struct tg_values *values)
{
	struct nlattr *options = mnl_attr_nest_start(request, TCA_OPTIONS);
	struct nlattr *settings = mnl_attr_nest_start(request,
						      TCA_TIDEGATE_SETTINGS);
	bool any = false;

	for (size_t i = 0; i < TG_OPTIONS; i++) {
		if (!values->given[i] || !tg_options[i].setting)
			continue;
		mnl_attr_put_u64(request, tg_options[i].type, values->value[i]);
		any = true;
	}
	if (any && values->inherit) {
		fputs("\"inherit\" cannot go with a bucket's settings\n",
		      stderr);
		return -1;
	}
	/* An empty nest is what drops the settings. */
	if (any || values->inherit)
		mnl_attr_nest_end(request, settings);
	else
		mnl_attr_nest_cancel(request, settings);

	for (size_t i = 0; i < TG_OPTIONS; i++)
		if (values->given[i] && !tg_options[i].setting)
			mnl_attr_put_u32(request, tg_options[i].type,
					 (uint32_t)values->value[i]);
	mnl_attr_nest_end(request, options);
	return 0;
}

static int tg_parse(struct qdisc_util *util, int argc, char **argv,
		    struct nlmsghdr *request, const char *device)
{
	struct tg_values values = { 0 };

	for (int i = 0; i < argc; i++) {
		const char *name = argv[i];

		if (strcmp(name, "inherit") == 0)
			values.inherit = true;
		else if (tg_parse_option(&values, name,
					 ++i < argc ? argv[i] : NULL))
			return -1;
	}
	return tg_put_options(request, &values);
}

/* Prints "name value " in the largest of tc's units that is exact. */
static void tg_print_option(const struct tg_option *option, uint64_t value)
{
	static const struct {
		uint64_t step;
		const char *names[5];
	} units[] = {
		[TG_COUNT] = { 1, { "p" } },
		[TG_SIZE] = { 1024, { "b", "Kb", "Mb", "Gb" } },
		[TG_RATE] = { 1000, { "bit", "Kbit", "Mbit", "Gbit" } },
		[TG_TIME] = { 1000, { "ns", "us", "ms", "s" } },
	};
	const char *const *unit = units[option->unit].names;
	const uint64_t step = units[option->unit].step;
	char format[64];

	print_color_u64(TC_PRINT_JSON, TC_NO_COLOR, option->name, NULL, value);
	if (option->unit == TG_RATE)
		value *= 8;
	for (; value && value % step == 0 && unit[1]; unit++)
		value /= step;
	if (value == TIDEGATE_UNLIMITED)
		snprintf(format, sizeof(format), "%s unlimited ", option->name);
	else
		snprintf(format, sizeof(format), "%s %%llu%s ", option->name,
			 *unit);
	print_color_u64(TC_PRINT_TEXT, TC_NO_COLOR, NULL, format, value);
}

static void tg_print_nest(const struct nlattr *nest, bool settings)
{
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, nest) {
		const uint16_t type = mnl_attr_get_type(attr);

		if (!settings && type == TCA_TIDEGATE_SETTINGS)
			tg_print_nest(attr, true);
		for (size_t i = 0; i < TG_OPTIONS; i++)
			if (tg_options[i].setting == settings &&
			    tg_options[i].type == type)
				tg_print_option(&tg_options[i],
						settings ?
							mnl_attr_get_u64(attr) :
							mnl_attr_get_u32(attr));
	}
}

static int tg_print(struct qdisc_util *util, FILE *out, struct rtattr *options)
{
	if (options)
		tg_print_nest((const struct nlattr *)options, false);
	return 0;
}

static int tg_print_xstats(struct qdisc_util *util, FILE *out,
			   struct rtattr *xstats)
{
	uint64_t values[__TIDEGATE_XSTAT_COUNT] = { 0 };

	if (!xstats)
		return 0;
	memcpy(values, RTA_DATA(xstats),
	       TG_MIN(sizeof(values), (size_t)RTA_PAYLOAD(xstats)));
	for (int i = 0; i < __TIDEGATE_XSTAT_COUNT; i++) {
		const bool new_line = i == TIDEGATE_XSTAT_TABLE_FULL ||
				      i == TIDEGATE_XSTAT_DROP_LIMIT;
		char format[64];

		snprintf(format, sizeof(format), "%s%s %s %%llu",
			 new_line ? "\n" : "", new_line || !i ? " " : "",
			 tg_xstat_names[i]);
		print_color_u64(TC_PRINT_TEXT | TC_PRINT_JSON, TC_NO_COLOR,
				tg_xstat_names[i], format, values[i]);
	}
	return 0;
}

extern struct qdisc_util tidegate_qdisc_util;

__attribute__((visibility("default"))) struct qdisc_util tidegate_qdisc_util = {
	.id = "tidegate",
	.parse_qopt = tg_parse,
	.print_qopt = tg_print,
	.print_xstats = tg_print_xstats,
};
