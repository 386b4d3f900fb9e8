// SPDX-License-Identifier: MIT
/* The settings of a class as text, for command lines and files alike. */
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>

#include "base/option.h"
#include "base/str.h"
#include "base/units.h"
#include "libtidegate/error.h"
#include "libtidegate/tidegate.h"

#define TG_PASSWD_ROOM 4096

struct tg_setting {
	const char *name;
	int (*parse)(const char *text, uint64_t *value, struct tg_error *error);
	struct tg_quantity (*format)(uint64_t value);
	uint64_t min; /* 0 is always allowed */
	uint64_t max;
	const char *zero;   /* the word for 0 */
	const char *ones;   /* the word for ~0 */
	const char *action; /* for a choice, the word for 1 */
};

static int tg_parse_tokens(const char *text, uint64_t *bytes,
			   struct tg_error *error)
{
	int err = tg_parse_size(text, bytes, error);

	if (!err && !*bytes)
		return tg_fail(
			error, -EINVAL,
			"'%s' would let nothing through; write a size, auto or unlimited",
			text);
	return err;
}

static int tg_parse_user(const char *text, uint64_t *uid,
			 struct tg_error *error)
{
	struct passwd entry, *found;
	char room[TG_PASSWD_ROOM];

	if (!tg_parse_count(text, 0, UINT32_MAX - 1, uid, error))
		return 0;
	if (getpwnam_r(text, &entry, room, sizeof(room), &found) || !found)
		return tg_fail(error, -EINVAL, "there is no user '%s'", text);
	*uid = found->pw_uid;
	return 0;
}

static struct tg_quantity tg_format_user(uint64_t uid)
{
	struct passwd entry, *found;
	char room[TG_PASSWD_ROOM];
	struct tg_quantity name;

	if (getpwuid_r((uid_t)uid, &entry, room, sizeof(room), &found) ||
	    !found || strlen(found->pw_name) >= sizeof(name.text))
		snprintf(name.text, sizeof(name.text), "%" PRIu64, uid);
	else
		snprintf(name.text, sizeof(name.text), "%s", found->pw_name);
	return name;
}

static const struct tg_setting tg_settings[] = {
	[TIDEGATE_SET_RATE] = {
		.name = "rate",
		.parse = tg_parse_rate,
		.format = tg_format_rate,
		.max = TIDEGATE_MAX_RATE,
		.zero = "off",
	},
	[TIDEGATE_SET_MAX_TOKENS] = {
		.name = "max-tokens",
		.parse = tg_parse_tokens,
		.format = tg_format_size,
		.max = TIDEGATE_MAX_TOKENS,
		.zero = "auto",
		.ones = "unlimited",
	},
	[TIDEGATE_SET_BURST_INTERVAL] = {
		.name = "burst-interval",
		.parse = tg_parse_time,
		.format = tg_format_time,
		.max = TIDEGATE_MAX_BURST_INTERVAL,
	},
	[TIDEGATE_SET_MAX_BUFFER] = {
		.name = "max-buffer",
		.parse = tg_parse_size,
		.format = tg_format_size,
		.max = TIDEGATE_MAX_BUFFER,
		.zero = "off",
	},
	[TIDEGATE_SET_ON_OVERFLOW] = {
		.name = "on-overflow",
		.zero = "notify",
		.action = "reset",
	},
	[TIDEGATE_SET_RETENTION] = {
		.name = "retention",
		.parse = tg_parse_time,
		.format = tg_format_time,
		.min = TIDEGATE_MIN_RETENTION,
		.max = TIDEGATE_MAX_RETENTION,
		.zero = "off",
	},
	[TIDEGATE_SET_ON_EXPIRY] = {
		.name = "on-expiry",
		.zero = "notify",
		.action = "close",
	},
	[TIDEGATE_SET_OWNER] = {
		.name = "owner",
		.parse = tg_parse_user,
		.format = tg_format_user,
		.max = UINT32_MAX,
		.ones = "none",
	},
};

static bool tg_is_word(const char *text, const char *word)
{
	return word && strcasecmp(text, word) == 0;
}

static int tg_parse_value(const struct tg_setting *setting, const char *text,
			  uint64_t *value)
{
	int err;

	if (tg_is_word(text, setting->zero) ||
	    tg_is_word(text, setting->action)) {
		*value = tg_is_word(text, setting->action);
		return 0;
	}
	if (tg_is_word(text, setting->ones)) {
		*value = UINT64_MAX;
		return 0;
	}
	if (setting->action)
		return tg_refuse(-EINVAL, "'%s' is neither %s nor %s", text,
				 setting->zero, setting->action);

	err = setting->parse(text, value, tg_last_error());
	if (err)
		return err;
	if (*value > setting->max)
		return tg_refuse(-ERANGE, "'%s' is more than the most, %s",
				 text, setting->format(setting->max).text);
	if (*value && *value < setting->min)
		return tg_refuse(-ERANGE, "'%s' is less than the least, %s",
				 text, setting->format(setting->min).text);
	return 0;
}

int tidegate_settings_parse(struct tidegate_settings *settings,
			    const char *name, const char *value)
{
	const char *nearest = tg_settings[TIDEGATE_SET_RATE].name;

	for (size_t i = TIDEGATE_SET_RATE; i < TG_ARRAY_SIZE(tg_settings);
	     i++) {
		const struct tg_setting *setting = &tg_settings[i];
		uint64_t number;
		int err;

		if (tg_edit_distance(name, setting->name) <
		    tg_edit_distance(name, nearest))
			nearest = setting->name;
		if (!tg_option_name_equal(name, setting->name))
			continue;
		err = tg_parse_value(setting, value, &number);
		if (err)
			tg_error_prefix(tg_last_error(), "%s", name);
		else
			tidegate_settings_put(settings, i, number);
		return err;
	}
	return tg_refuse(-ENOENT, "unknown setting '%s'; the nearest is %s",
			 name, nearest);
}

const char *tidegate_setting_name(enum tidegate_setting setting)
{
	if (setting >= TG_ARRAY_SIZE(tg_settings))
		return NULL;
	return tg_settings[setting].name;
}

const char *tidegate_setting_format(enum tidegate_setting setting,
				    uint64_t value, char *text, size_t size)
{
	const struct tg_setting *entry;

	if (!tidegate_setting_name(setting)) {
		snprintf(text, size, "%" PRIu64, value);
		return text;
	}
	entry = &tg_settings[setting];
	if (value == 0 && entry->zero)
		snprintf(text, size, "%s", entry->zero);
	else if (value == UINT64_MAX && entry->ones)
		snprintf(text, size, "%s", entry->ones);
	else if (entry->action)
		snprintf(text, size, "%s", entry->action);
	else
		snprintf(text, size, "%s", entry->format(value).text);
	return text;
}
