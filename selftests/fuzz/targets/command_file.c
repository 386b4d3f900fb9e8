// SPDX-License-Identifier: GPL-2.0-only
/*
 * A byte for a server or a gateway, and two parts: a command file, and the only
 * other file that there is. With CRLF they come to the same.
 */
#include <stdio.h>

#include "base/command_file.h"
#include "fuzz/lib/fuzz.h"
#include "multicast/config.h"

struct outcome {
	int err;
	struct tg_error error;
	struct tg_buf notes;
	void *settings;
};

static struct tg_buf files[2];
static bool reading;

FILE *__real_fopen(const char *path, const char *mode);

FILE *__wrap_fopen(const char *path, const char *mode)
{
	struct tg_buf *file = &files[strcmp(path, "main.cm") != 0];

	if (!reading)
		return __real_fopen(path, mode);
	errno = ENOENT;
	return file->len ? fmemopen(file->data, file->len, "r") : NULL;
}

static void write_files(struct tg_str input, bool crlf)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(files); i++) {
		const struct tg_str text = fuzz_part(&input);

		files[i].len = 0;
		for (size_t at = 0; at < text.len; at++) {
			if (crlf && text.data[at] == '\n')
				tg_buf_add_char(&files[i], '\r');
			tg_buf_add_char(&files[i], text.data[at]);
		}
	}
}

static void check(const struct tg_option *table, size_t size,
		  struct tg_str input)
{
	struct outcome outcomes[2] = { 0 }, *lf = outcomes, *crlf = lf + 1;

	for (struct outcome *each = lf; each <= crlf; each++) {
		write_files(input, each == crlf);
		each->settings = tg_zalloc(size);
		tg_options_init(table, each->settings);
		reading = true;
		each->err = tg_command_file_read("main.cm", table,
						 each->settings, &each->notes,
						 &each->error);
		reading = false;
		require(!each->err || strstr(each->error.text, "main.cm"));
	}
	if (!fuzz_has(input, TG_STR("\r"))) {
		require(lf->err == crlf->err);
		require(tg_str_equal(tg_buf_str(&lf->notes),
				     tg_buf_str(&crlf->notes)));
		for (const struct tg_option *each = table; each->name; each++)
			require(tg_option_equal(each, lf->settings,
						crlf->settings));
	}
	for (struct outcome *each = lf; each <= crlf; each++) {
		tg_options_free(table, each->settings);
		free(each->settings);
		tg_buf_free(&each->notes);
	}
}

void fuzz(struct tg_str input)
{
	if (fuzz_byte(&input) % 2 == 0)
		check(tg_bus_options, sizeof(struct tg_bus_config), input);
	else
		check(tg_gms_options, sizeof(struct tg_gms_config), input);
}
