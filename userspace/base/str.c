// SPDX-License-Identifier: MIT
#include "base/str.h"

#include <ctype.h>

bool tg_str_skip(struct tg_str *str, struct tg_str prefix)
{
	if (str->len < prefix.len ||
	    !tg_str_equal((struct tg_str){ str->data, prefix.len }, prefix))
		return false;
	str->data += prefix.len;
	str->len -= prefix.len;
	return true;
}

struct tg_str tg_str_cut(struct tg_str *str, char separator)
{
	struct tg_str head = *str;
	const char *found;

	found = str->len ? memchr(str->data, separator, str->len) : NULL;
	if (!found) {
		str->len = 0;
		return head;
	}
	head.len = (size_t)(found - head.data);
	str->data = found + 1;
	str->len -= head.len + 1;
	return head;
}

struct tg_str tg_str_word(struct tg_str *str)
{
	const char *end = str->data + str->len;
	struct tg_str word = { str->data, 0 };

	while (word.data < end && strchr(" \t,", word.data[0]))
		word.data++;
	while (word.data + word.len < end &&
	       !strchr(" \t,", word.data[word.len]))
		word.len++;
	str->data = word.data + word.len;
	str->len = end - str->data;
	return word;
}

struct tg_str tg_str_trim(struct tg_str str)
{
	while (str.len && isspace((unsigned char)str.data[0])) {
		str.data++;
		str.len--;
	}
	while (str.len && isspace((unsigned char)str.data[str.len - 1]))
		str.len--;
	return str;
}

char *tg_str_dup(struct tg_str str)
{
	char *copy = tg_zalloc(str.len + 1);

	if (str.len)
		memcpy(copy, str.data, str.len);
	return copy;
}

size_t tg_utf8_char_len(struct tg_str str)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)str.data;
	uint32_t code;
	size_t len;

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	len = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	if (len > str.len)
		return 0;
	code = bytes[0] & (0x7fU >> len);
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < smallest[len] || code > 0x10ffff ||
	    (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return len;
}

ptrdiff_t tg_utf8_count(struct tg_str str)
{
	ptrdiff_t count = 0;

	for (; str.len; count++) {
		size_t len = tg_utf8_char_len(str);

		if (!len)
			return -1;
		str.data += len;
		str.len -= len;
	}
	return count;
}

unsigned int tg_edit_distance(const char *a, const char *b)
{
	unsigned int row[64] = { 0 };
	unsigned int columns = (unsigned int)strnlen(b, TG_ARRAY_SIZE(row) - 1);

	for (unsigned int j = 0; j <= columns; j++)
		row[j] = j;
	for (; *a; a++) {
		unsigned int diagonal = row[0]++;

		for (unsigned int j = 1; j <= columns; j++) {
			unsigned int gap = TG_MIN(row[j], row[j - 1]) + 1;
			unsigned int swap = diagonal;

			swap += strncasecmp(a, &b[j - 1], 1) != 0;
			diagonal = row[j];
			row[j] = TG_MIN(gap, swap);
		}
	}
	return row[columns];
}
