/* SPDX-License-Identifier: MIT */
/* What the JSON reader and writer share. */
#ifndef TG_JSON_SCAN_H
#define TG_JSON_SCAN_H

#include <endian.h>

#include "base/str.h"

/* The escapes of two characters: each letter, then what it stands for. */
#define TG_JSON_ESCAPE_LETTERS "\"\\/bfnrt"
#define TG_JSON_ESCAPE_VALUES "\"\\/\b\f\n\r\t"

/* The number of leading bytes that are ASCII and need no escape. */
static inline size_t tg_json_plain_len(const char *text, size_t len)
{
	const uint64_t ones = UINT64_C(0x0101010101010101);
	size_t done = 0;

	/* Eight at a time: a byte that is too small borrows into its top bit. */
	for (; len - done >= 8; done += 8) {
		uint64_t word, special;

		memcpy(&word, text + done, 8);
		word = le64toh(word);
		special = word | (word - ones * 0x20) |
			  ((word ^ ones * '"') - ones) |
			  ((word ^ ones * '\\') - ones);
		special &= ones * 0x80;
		if (special)
			return done + (size_t)__builtin_ctzll(special) / 8;
	}
	while (done < len && (signed char)text[done] >= 0x20 &&
	       text[done] != '"' && text[done] != '\\')
		done++;
	return done;
}

#endif /* TG_JSON_SCAN_H */
