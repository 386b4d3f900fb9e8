// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#include "base/option.h"
#include "base/str.h"
#include "base/units.h"

static int tg_option_fold(char c)
{
	return c == '-' ? '_' : tolower((unsigned char)c);
}

bool tg_option_name_equal(const char *a, const char *b)
{
	for (; *a && tg_option_fold(*a) == tg_option_fold(*b); a++)
		b++;
	return !*a && !*b;
}

const struct tg_option *tg_option_find(const struct tg_option *table,
				       const char *name, struct tg_error *error)
{
	const struct tg_option *nearest = table;
	unsigned int least = UINT_MAX;

	for (const struct tg_option *option = table; option->name; option++) {
		const unsigned int edits = tg_edit_distance(name, option->name);

		if (tg_option_name_equal(name, option->name))
			return option;
		if (edits < least) {
			least = edits;
			nearest = option;
		}
	}
	return tg_fail(error, NULL, "unknown key '%s'; the nearest is '%s'",
		       name, nearest->name);
}

static int tg_parse_flag(const char *text, bool *flag, struct tg_error *error)
{
	static const char *const words[] = { "no",    "yes",  "off", "on",
					     "false", "true", "0",   "1" };

	for (size_t i = 0; i < TG_ARRAY_SIZE(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*flag = i % 2;
			return 0;
		}
	}
	return tg_fail(error, -EINVAL, "'%s' is neither yes nor no", text);
}

static int tg_option_set_number(const struct tg_option *option,
				uint64_t *number, const char *text,
				struct tg_error *error)
{
	const bool is_size = option->type == TG_OPTION_SIZE;
	const uint64_t max = option->max ? option->max : INT64_MAX;
	uint64_t value, bound;
	int err;

	if (option->type == TG_OPTION_COUNT)
		return tg_parse_count(strcasecmp(text, "off") == 0 ? "0" : text,
				      option->min, max, number, error);
	if (option->type == TG_OPTION_RATE)
		return tg_parse_rate(text, number, error);

	err = (is_size ? tg_parse_size : tg_parse_time)(text, &value, error);
	if (err)
		return err;
	bound = value < option->min ? option->min : TG_MIN(value, max);
	if (bound != value)
		return tg_fail(
			error, -ERANGE, "'%s' is too %s; the limit is %s", text,
			value < bound ? "small" : "large",
			(is_size ? tg_format_size : tg_format_time)(bound).text);
	*number = value;
	return 0;
}

/* A message that quotes value may be logged, and a URL may have a password. */
static void tg_error_hide_logins(struct tg_error *error, const char *value)
{
	for (char *at = error->text; (at = strstr(at, "://"));) {
		char *login = at + strlen("://");
		const char *end = memrchr(login, '@', strcspn(login, " "));

		at = login;
		/* The message's own examples stay. */
		if (end && end > login &&
		    memmem(value, strlen(value), login, end - login + 1)) {
			*login = '*';
			memmove(login + 1, end, strlen(end) + 1);
		}
	}
}

int tg_option_set(const struct tg_option *option, void *settings,
		  const char *text, struct tg_error *error)
{
	void *member = (char *)settings + option->offset;
	int err;

	if (option->type == TG_OPTION_FLAG)
		return tg_parse_flag(text, member, error);
	if (option->type != TG_OPTION_TEXT)
		return tg_option_set_number(option, member, text, error);

	err = option->check ? option->check(text, error) : 0;
	if (err) {
		tg_error_hide_logins(error, text);
		return err;
	}
	free(*(char **)member);
	*(char **)member = tg_str_dup(tg_str(text));
	return 0;
}

bool tg_option_equal(const struct tg_option *option, const void *a,
		     const void *b)
{
	a = (const char *)a + option->offset;
	b = (const char *)b + option->offset;
	if (option->type == TG_OPTION_TEXT)
		return strcmp(*(char *const *)a, *(char *const *)b) == 0;
	if (option->type == TG_OPTION_FLAG)
		return *(const bool *)a == *(const bool *)b;
	return *(const uint64_t *)a == *(const uint64_t *)b;
}

void tg_options_adopt(const struct tg_option *table, void *running,
		      const void *wanted, struct tg_buf *retired)
{
	for (; table->name; table++) {
		const void *from = (const char *)wanted + table->offset;
		void *to = (char *)running + table->offset;

		if (!table->live || tg_option_equal(table, running, wanted))
			continue;
		if (table->type == TG_OPTION_FLAG) {
			TG_WRITE_ONCE(*(bool *)to, *(const bool *)from);
		} else if (table->type != TG_OPTION_TEXT) {
			TG_WRITE_ONCE(*(uint64_t *)to, *(const uint64_t *)from);
		} else {
			tg_buf_add(retired,
				   (struct tg_str){ to, sizeof(char *) });
			TG_WRITE_ONCE(*(char **)to,
				      tg_str_dup(tg_str(*(char *const *)from)));
		}
	}
}

void tg_options_init(const struct tg_option *table, void *settings)
{
	struct tg_error error;

	for (; table->name; table++)
		if (tg_option_set(table, settings, table->fallback, &error))
			abort(); /* the table contradicts itself */
}

void tg_options_free(const struct tg_option *table, void *settings)
{
	for (; table->name; table++)
		if (table->type == TG_OPTION_TEXT)
			free(*(char **)((char *)settings + table->offset));
}
