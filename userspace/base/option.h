/* SPDX-License-Identifier: MIT */
#ifndef TG_OPTION_H
#define TG_OPTION_H

#include "base/buf.h"
#include "base/error.h"

enum tg_option_type {
	TG_OPTION_COUNT, /* uint64_t; "off" is 0 */
	TG_OPTION_SIZE,	 /* uint64_t, in bytes */
	TG_OPTION_RATE,	 /* uint64_t, in bytes a second */
	TG_OPTION_TIME,	 /* uint64_t, in nanoseconds */
	TG_OPTION_FLAG,	 /* bool */
	TG_OPTION_TEXT,	 /* char *, never NULL */
};

/* One member of a struct of settings. A table ends with a nameless entry. */
struct tg_option {
	const char *name;
	enum tg_option_type type;
	uint32_t offset;
	const char *fallback; /* the default, as a user would write it */
	uint64_t min;
	uint64_t max; /* 0: none */
	/* For text; may be NULL. */
	int (*check)(const char *text, struct tg_error *error);
	bool live; /* tg_options_adopt() changes it, under its readers */
};

/* Ignores case, and takes - for _. */
bool tg_option_name_equal(const char *a, const char *b);

/* If there is no such option, the error names the nearest. */
const struct tg_option *tg_option_find(const struct tg_option *table,
				       const char *name,
				       struct tg_error *error);

tg_must_check int tg_option_set(const struct tg_option *option, void *settings,
				const char *text, struct tg_error *error);

/* Compares one member of two structs of settings. */
bool tg_option_equal(const struct tg_option *option, const void *a,
		     const void *b);

/*
 * Gives running the values that wanted has for the live options. A text that
 * is replaced may still be in use, so its address goes to retired.
 */
void tg_options_adopt(const struct tg_option *table, void *running,
		      const void *wanted, struct tg_buf *retired);

/* settings must be all zeroes. */
void tg_options_init(const struct tg_option *table, void *settings);
void tg_options_free(const struct tg_option *table, void *settings);

#endif /* TG_OPTION_H */
