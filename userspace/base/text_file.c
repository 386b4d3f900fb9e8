// SPDX-License-Identifier: MIT
#include <stdio.h>

#include "base/text_file.h"
#include "base/units.h"

#define TG_NO_BREAK_SPACE TG_STR("\xc2\xa0")

/* Stops one byte past most, so that an endless file is refused too. */
static void tg_text_gather(FILE *file, size_t most, struct tg_buf *text)
{
	bool at_start = true;
	int c;

	while (text->len <= most && !text->failed && (c = getc(file)) != EOF) {
		/* A file that was converted twice has two. */
		while (c == '\n' && text->len &&
		       text->data[text->len - 1] == '\r')
			text->len--;
		tg_buf_add_char(text, (char)c);
		if (at_start &&
		    tg_str_equal(tg_buf_str(text), TG_STR("\xef\xbb\xbf"))) {
			text->len = 0;
			at_start = false;
		}
	}
}

static int tg_text_check(struct tg_str text, const char *name,
			 enum tg_encoding encoding, struct tg_error *error)
{
	if (memchr(text.data, '\0', text.len))
		return tg_fail(error, -EILSEQ,
			       "%s is not text in UTF-8; is it UTF-16?", name);
	if (encoding == TG_ENCODING_UTF8 && tg_utf8_count(text) < 0)
		return tg_fail(
			error, -EILSEQ,
			"%s is not text in UTF-8; save it in that encoding",
			name);
	if (memchr(text.data, '\r', text.len))
		return tg_fail(
			error, -EILSEQ,
			"%s has lines that end in CR alone; save it with LF or CRLF",
			name);
	return 0;
}

int tg_text_file_read(const char *path, enum tg_encoding encoding, size_t most,
		      struct tg_buf *text, struct tg_error *error)
{
	const char *name = path ? path : "standard input";
	FILE *file = path ? fopen(path, "re") : stdin;
	int err;

	if (!file)
		return tg_error_set_errno(error, "cannot open %s", name);
	tg_text_gather(file, most, text);
	if (ferror(file) || text->failed)
		err = tg_error_set_errno(error, "cannot read %s", name);
	else if (text->len > most)
		err = tg_fail(error, -E2BIG, "%s is larger than %s", name,
			      tg_format_size(most).text);
	else
		err = tg_text_check(tg_buf_str(text), name, encoding, error);
	if (path)
		fclose(file);
	return err;
}

void tg_text_plain_spaces(struct tg_buf *text)
{
	struct tg_str rest = tg_buf_str(text);

	for (text->len = 0; rest.len; text->len++) {
		if (tg_str_skip(&rest, TG_NO_BREAK_SPACE)) {
			text->data[text->len] = ' ';
		} else {
			text->data[text->len] = *rest.data++;
			rest.len--;
		}
	}
}
