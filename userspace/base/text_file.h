/* SPDX-License-Identifier: MIT */
#ifndef TG_TEXT_FILE_H
#define TG_TEXT_FILE_H

#include "base/buf.h"
#include "base/error.h"

enum tg_encoding {
	TG_ENCODING_UTF8,
	TG_ENCODING_ANY_8BIT, /* for old files, with comments in Latin-1 */
};

/*
 * Fills an empty buffer with at most most bytes of a file that a person wrote,
 * without a byte order mark and with each CRLF as LF. A NULL path is standard
 * input.
 */
tg_must_check int tg_text_file_read(const char *path, enum tg_encoding encoding,
				    size_t most, struct tg_buf *text,
				    struct tg_error *error);

/* Makes a space of each no-break one, which a copy from a web page leaves. */
void tg_text_plain_spaces(struct tg_buf *text);

#endif /* TG_TEXT_FILE_H */
