/* SPDX-License-Identifier: MIT */
/* Most subjects and lines are too short to be worth a call of the C library. */
#ifndef TG_BUS_WORDS_H
#define TG_BUS_WORDS_H

#include "base/str.h"

static inline char *tg_put_bytes(char *at, struct tg_str word)
{
	const size_t len = word.len;

	if (len > 16) {
		memcpy(at, word.data, len);
	} else if (len >= 8) {
		memcpy(at, word.data, 8);
		memcpy(at + len - 8, word.data + len - 8, 8);
	} else if (len >= 4) {
		memcpy(at, word.data, 4);
		memcpy(at + len - 4, word.data + len - 4, 4);
	} else {
		for (size_t i = 0; i < len; i++)
			at[i] = word.data[i];
	}
	return at + len;
}

static inline bool tg_word_equal(struct tg_str a, struct tg_str b)
{
	const size_t len = a.len;

	if (len != b.len || len < 8 || len > 64)
		return tg_str_equal(a, b);
	for (size_t at = 0; at < len - 8; at += 8)
		if (memcmp(a.data + at, b.data + at, 8) != 0)
			return false;
	return memcmp(a.data + len - 8, b.data + len - 8, 8) == 0;
}

#endif /* TG_BUS_WORDS_H */
