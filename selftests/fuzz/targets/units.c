// SPDX-License-Identifier: GPL-2.0-only
/* Any text. A quantity is what strtold() makes of it, and survives being printed. */
#include <math.h>

#include "base/units.h"
#include "fuzz/lib/fuzz.h"

static const struct dimension {
	int (*parse)(const char *text, uint64_t *value, struct tg_error *error);
	struct tg_quantity (*format)(uint64_t value);
} dimensions[] = {
	{ tg_parse_rate, tg_format_rate },
	{ tg_parse_size, tg_format_size },
	{ tg_parse_time, tg_format_time },
};

static void check(const struct dimension *dimension, const char *text)
{
	struct tg_buf one = { 0 };
	uint64_t value, again, factor;
	struct tg_error error;
	long double number;
	char *unit;

	if (dimension->parse(text, &value, &error))
		return;
	require(!dimension->parse(dimension->format(value).text, &again,
				  &error));
	require(again == value);

	number = strtold(text, &unit);
	require(!number == !value);
	if (!value)
		return;
	tg_buf_printf(&one, "1%s", unit);
	require(!dimension->parse(tg_buf_cstr(&one), &factor, &error));
	require(fabsl(number * factor - value) <= 0.501L + value * 1e-18L);
	tg_buf_free(&one);
}

void fuzz(struct tg_str input)
{
	char *text = tg_str_dup(input);
	struct tg_error error;
	uint64_t count;

	for (size_t i = 0; i < TG_ARRAY_SIZE(dimensions); i++)
		check(&dimensions[i], text);
	if (!tg_parse_count(text, 0, UINT64_MAX, &count, &error))
		require(count == strtoull(text, NULL, 10));
	free(text);
}
