// SPDX-License-Identifier: MIT
#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/str.h"

/* With this many digits, digits * factor fits in 128 bits. */
#define TG_MAX_DIGITS 24

struct tg_unit {
	const char *name;
	uint64_t factor;
	bool printed;
};

struct tg_dimension {
	const char *noun;
	const char *hint;
	const struct tg_unit *units;
};

/* Printed units come first, starting with the one of factor 1. */
static const struct tg_unit tg_rate_units[] = {
	{ "B/s", 1, true },
	{ "KB/s", 1000, true },
	{ "MB/s", 1000000, true },
	{ "GB/s", 1000000000, true },
	{ "KiB/s", 1 << 10, true },
	{ "MiB/s", 1 << 20, true },
	{ "GiB/s", 1 << 30, true },
	{ "kbit", 125, false },
	{ "mbit", 125000, false },
	{ "gbit", 125000000, false },
	{ "kbit/s", 125, false },
	{ "mbit/s", 125000, false },
	{ "gbit/s", 125000000, false },
	{ "", 1, false },
	{ NULL, 0, false },
};

static const struct tg_unit tg_size_units[] = {
	{ "B", 1, true },	  { "KB", 1000, true },
	{ "MB", 1000000, true },  { "GB", 1000000000, true },
	{ "KiB", 1 << 10, true }, { "MiB", 1 << 20, true },
	{ "GiB", 1 << 30, true }, { "", 1, false },
	{ NULL, 0, false },
};

static const struct tg_unit tg_time_units[] = {
	{ "ns", 1, true },
	{ "us", TG_NS_PER_US, true },
	{ "ms", TG_NS_PER_MS, true },
	{ "s", TG_NS_PER_S, true },
	{ "m", 60 * TG_NS_PER_S, true },
	{ "h", 3600 * TG_NS_PER_S, false },
	{ "", TG_NS_PER_S, false },
	{ NULL, 0, false },
};

static const struct tg_dimension tg_rate = {
	"rate",
	"B/s, KB/s, MB/s, GB/s, KiB/s, MiB/s, GiB/s, kbit, mbit or gbit",
	tg_rate_units
};

static const struct tg_dimension tg_size = { "size",
					     "B, KB, MB, GB, KiB, MiB or GiB",
					     tg_size_units };

static const struct tg_dimension tg_time = { "time", "us, ms, s, m or h",
					     tg_time_units };

/* Reads "12.5" as 125 / 10 and leaves the unit in *text. */
static bool tg_take_decimal(struct tg_str *text, __uint128_t *digits,
			    __uint128_t *divisor)
{
	unsigned int count = 0;
	bool fraction = false;

	*digits = 0;
	*divisor = 1;
	for (; text->len; text->data++, text->len--) {
		if (*text->data == '.' && !fraction) {
			fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)*text->data))
			break;
		if (++count > TG_MAX_DIGITS)
			return false;
		*digits = *digits * 10 + (unsigned int)(*text->data - '0');
		if (fraction)
			*divisor *= 10;
	}
	*text = tg_str_trim(*text);
	return count > 0;
}

static int tg_parse(const struct tg_dimension *dimension, const char *text,
		    uint64_t *value, struct tg_error *error)
{
	struct tg_str rest = tg_str_trim(tg_str(text));
	const struct tg_unit *unit = dimension->units;
	__uint128_t digits, divisor, result;
	bool has_number;

	if (tg_str_equal_nocase(rest, TG_STR("off"))) {
		*value = 0;
		return 0;
	}
	has_number = tg_take_decimal(&rest, &digits, &divisor);
	while (unit->name && !tg_str_equal_nocase(rest, tg_str(unit->name)))
		unit++;
	if (!has_number || !unit->name)
		return tg_fail(
			error, -EINVAL,
			"'%s' is not a %s; write a number such as 1.5, then %s",
			text, dimension->noun, dimension->hint);

	result = (digits * unit->factor + divisor / 2) / divisor;
	if (result > UINT64_MAX)
		return tg_fail(error, -ERANGE, "'%s' is too large", text);
	if (digits && !result)
		return tg_fail(error, -ERANGE, "'%s' is less than 1%s", text,
			       dimension->units[0].name);
	*value = (uint64_t)result;
	return 0;
}

int tg_parse_rate(const char *text, uint64_t *bytes_per_s,
		  struct tg_error *error)
{
	if (strcasestr(text, "bps") || strstr(text, "b/"))
		return tg_fail(
			error, -EINVAL,
			"'%s' could mean bits or bytes; write a unit such as MB/s for bytes or mbit for bits",
			text);
	return tg_parse(&tg_rate, text, bytes_per_s, error);
}

int tg_parse_size(const char *text, uint64_t *bytes, struct tg_error *error)
{
	return tg_parse(&tg_size, text, bytes, error);
}

int tg_parse_time(const char *text, uint64_t *ns, struct tg_error *error)
{
	return tg_parse(&tg_time, text, ns, error);
}

int tg_parse_count(const char *text, uint64_t min, uint64_t max,
		   uint64_t *count, struct tg_error *error)
{
	struct tg_str rest = tg_str_trim(tg_str(text));
	__uint128_t digits, divisor;

	if (!tg_take_decimal(&rest, &digits, &divisor) || rest.len ||
	    divisor != 1 || digits < min || digits > max)
		return tg_fail(error, -EINVAL,
			       "'%s' is not a whole number from %" PRIu64
			       " to %" PRIu64,
			       text, min, max);
	*count = (uint64_t)digits;
	return 0;
}

static struct tg_quantity tg_format(const struct tg_unit *units, uint64_t value)
{
	const struct tg_unit *best = units;
	struct tg_quantity result = { "0" };

	if (!value)
		return result;
	for (const struct tg_unit *unit = units; unit->printed; unit++) {
		if (value % unit->factor || unit->factor < best->factor)
			continue;
		best = unit;
		/* 128000 is 128KB, although it is 125KiB too. */
		if (value / unit->factor < 1000)
			break;
	}
	snprintf(result.text, sizeof(result.text), "%" PRIu64 "%s",
		 value / best->factor, best->name);
	return result;
}

struct tg_quantity tg_format_rate(uint64_t bytes_per_s)
{
	return tg_format(tg_rate_units, bytes_per_s);
}

struct tg_quantity tg_format_size(uint64_t bytes)
{
	return tg_format(tg_size_units, bytes);
}

struct tg_quantity tg_format_time(uint64_t ns)
{
	return tg_format(tg_time_units, ns);
}
