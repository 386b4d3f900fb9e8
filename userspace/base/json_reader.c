// SPDX-License-Identifier: MIT
#include "base/json_reader.h"

#include <ctype.h>

#include "base/json_scan.h"

struct tg_json_scanner {
	const char *at;
	const char *end;
	const char *problem;	/* NULL after a failure: too deep */
	unsigned int max_depth; /* 0 in a document that has been checked */
};

static bool tg_scan_value(struct tg_json_scanner *scan, struct tg_json *value,
			  unsigned int depth);

static bool tg_scan_fail(struct tg_json_scanner *scan, const char *problem)
{
	scan->problem = problem;
	return false;
}

static struct tg_str tg_scan_rest(const struct tg_json_scanner *scan)
{
	return (struct tg_str){ scan->at, (size_t)(scan->end - scan->at) };
}

static bool tg_scan_char(struct tg_json_scanner *scan, char c)
{
	if (scan->at == scan->end || *scan->at != c)
		return false;
	scan->at++;
	return true;
}

static bool tg_scan_word(struct tg_json_scanner *scan, struct tg_str word)
{
	struct tg_str rest = tg_scan_rest(scan);

	if (!tg_str_skip(&rest, word))
		return false;
	scan->at = rest.data;
	return true;
}

static void tg_scan_space(struct tg_json_scanner *scan)
{
	while (scan->at < scan->end && (*scan->at == ' ' || *scan->at == '\n' ||
					*scan->at == '\r' || *scan->at == '\t'))
		scan->at++;
}

static bool tg_scan_token(struct tg_json_scanner *scan, char c)
{
	tg_scan_space(scan);
	return tg_scan_char(scan, c);
}

static bool tg_scan_digits(struct tg_json_scanner *scan)
{
	const char *start = scan->at;

	while (scan->at < scan->end && *scan->at >= '0' && *scan->at <= '9')
		scan->at++;
	return scan->at > start || tg_scan_fail(scan, "expected a digit");
}

static bool tg_scan_number(struct tg_json_scanner *scan)
{
	tg_scan_char(scan, '-');
	if (!tg_scan_char(scan, '0') && !tg_scan_digits(scan))
		return false;
	if (tg_scan_char(scan, '.') && !tg_scan_digits(scan))
		return false;
	if (!tg_scan_char(scan, 'e') && !tg_scan_char(scan, 'E'))
		return true;
	if (!tg_scan_char(scan, '+'))
		tg_scan_char(scan, '-');
	return tg_scan_digits(scan);
}

static bool tg_scan_hex4(struct tg_json_scanner *scan, uint32_t *code)
{
	*code = 0;
	for (int i = 0; i < 4; i++, scan->at++) {
		int c = scan->at < scan->end ? (unsigned char)*scan->at : 0;

		if (!isxdigit(c))
			return tg_scan_fail(scan, "\\u needs four hex digits");
		*code = *code << 4 | (uint32_t)((c & 0xf) + (c > '9' ? 9 : 0));
	}
	return true;
}

/* Reads what follows a backslash. */
static bool tg_scan_escape(struct tg_json_scanner *scan, uint32_t *code)
{
	uint32_t low;

	for (size_t i = 0; TG_JSON_ESCAPE_LETTERS[i]; i++) {
		if (tg_scan_char(scan, TG_JSON_ESCAPE_LETTERS[i])) {
			*code = (unsigned char)TG_JSON_ESCAPE_VALUES[i];
			return true;
		}
	}
	if (!tg_scan_char(scan, 'u'))
		return tg_scan_fail(scan, "unknown escape");
	if (!tg_scan_hex4(scan, code))
		return false;
	if (*code < 0xd800 || *code > 0xdfff)
		return true;
	if (*code > 0xdbff || !tg_scan_word(scan, TG_STR("\\u")) ||
	    !tg_scan_hex4(scan, &low) || low < 0xdc00 || low > 0xdfff)
		return tg_scan_fail(scan, "half of a surrogate pair");
	*code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
	return true;
}

/* Reads what follows an opening quote. */
static bool tg_scan_string(struct tg_json_scanner *scan, struct tg_json *value)
{
	*value = (struct tg_json){ TG_JSON_STRING, false, { scan->at, 0 } };
	for (;;) {
		uint32_t code;
		size_t len;

		scan->at += tg_json_plain_len(scan->at, tg_scan_rest(scan).len);
		value->text.len = (size_t)(scan->at - value->text.data);
		if (scan->at == scan->end)
			return tg_scan_fail(scan, "a string is not closed");
		if (tg_scan_char(scan, '"'))
			return true;
		if (tg_scan_char(scan, '\\')) {
			value->escaped = true;
			if (!tg_scan_escape(scan, &code))
				return false;
			continue;
		}
		if ((unsigned char)*scan->at < 0x20)
			return tg_scan_fail(
				scan,
				"a control character in a string needs an escape");
		len = tg_utf8_char_len(tg_scan_rest(scan));
		if (!len)
			return tg_scan_fail(scan, "the text is not UTF-8");
		scan->at += len;
	}
}

static bool tg_scan_key(struct tg_json_scanner *scan, struct tg_json *key)
{
	if (!tg_scan_token(scan, '"'))
		return tg_scan_fail(scan, "expected a key in double quotes");
	if (!tg_scan_string(scan, key))
		return false;
	return tg_scan_token(scan, ':') || tg_scan_fail(scan, "expected ':'");
}

static bool tg_scan_members(struct tg_json_scanner *scan, bool object,
			    unsigned int depth)
{
	const char close = object ? '}' : ']';
	struct tg_json member;

	if (scan->max_depth && depth > scan->max_depth)
		return tg_scan_fail(scan, NULL);
	if (tg_scan_token(scan, close))
		return true;
	do {
		if (object && !tg_scan_key(scan, &member))
			return false;
		if (!tg_scan_value(scan, &member, depth))
			return false;
	} while (tg_scan_token(scan, ','));
	return tg_scan_char(scan, close) ||
	       tg_scan_fail(scan, object ? "expected ',' or '}'" :
					   "expected ',' or ']'");
}

static bool tg_scan_value(struct tg_json_scanner *scan, struct tg_json *value,
			  unsigned int depth)
{
	bool valid = true;

	if (tg_scan_token(scan, '"'))
		return tg_scan_string(scan, value);

	*value = (struct tg_json){ .text.data = scan->at };
	if (scan->at < scan->end &&
	    (*scan->at == '-' || (*scan->at >= '0' && *scan->at <= '9'))) {
		value->type = TG_JSON_NUMBER;
		valid = tg_scan_number(scan);
	} else if (tg_scan_char(scan, '{')) {
		value->type = TG_JSON_OBJECT;
		valid = tg_scan_members(scan, true, depth + 1);
	} else if (tg_scan_char(scan, '[')) {
		value->type = TG_JSON_ARRAY;
		valid = tg_scan_members(scan, false, depth + 1);
	} else if (tg_scan_word(scan, TG_STR("true"))) {
		value->type = TG_JSON_TRUE;
	} else if (tg_scan_word(scan, TG_STR("false"))) {
		value->type = TG_JSON_FALSE;
	} else if (!tg_scan_word(scan, TG_STR("null"))) {
		return tg_scan_fail(scan, "expected a value");
	}
	value->text.len = (size_t)(scan->at - value->text.data);
	return valid;
}

int tg_json_parse_deep(struct tg_str document, unsigned int max_depth,
		       struct tg_json *value, struct tg_error *error)
{
	struct tg_json_scanner scan = { document.data,
					document.data + document.len, NULL,
					max_depth };

	tg_scan_word(&scan, TG_STR("\xef\xbb\xbf"));
	if (tg_scan_value(&scan, value, 0)) {
		tg_scan_space(&scan);
		if (scan.at == scan.end)
			return 0;
		scan.problem = "more text follows the value";
	}
	if (memchr(document.data, '\0', document.len))
		scan.problem = "the text is not UTF-8";
	if (!scan.problem)
		return tg_fail(
			error, -EINVAL,
			"invalid JSON at byte %td: nested more than %u deep",
			scan.at - document.data + 1, max_depth);
	return tg_fail(error, -EINVAL, "invalid JSON at byte %td: %s",
		       scan.at - document.data + 1, scan.problem);
}

int tg_json_parse(struct tg_str document, struct tg_json *value,
		  struct tg_error *error)
{
	return tg_json_parse_deep(document, TG_JSON_MAX_DEPTH, value, error);
}

struct tg_json_iter tg_json_members(const struct tg_json *container)
{
	const struct tg_str text = container->text;

	if (container->type != TG_JSON_ARRAY &&
	    container->type != TG_JSON_OBJECT)
		return (struct tg_json_iter){ text.data, text.data };
	return (struct tg_json_iter){ text.data + 1, text.data + text.len - 1 };
}

bool tg_json_next(struct tg_json_iter *iter, struct tg_json *key,
		  struct tg_json *value)
{
	struct tg_json_scanner scan = { iter->at, iter->end, NULL };

	tg_scan_token(&scan, ',');
	if (scan.at == scan.end || (key && !tg_scan_key(&scan, key)) ||
	    !tg_scan_value(&scan, value, 0))
		return false;
	iter->at = scan.at;
	return true;
}

bool tg_json_get(const struct tg_json *object, const char *name,
		 struct tg_json *value)
{
	struct tg_json_iter iter = tg_json_members(object);
	struct tg_json key;

	while (tg_json_next(&iter, &key, value))
		if (tg_json_is(&key, name))
			return true;
	return false;
}

bool tg_json_is(const struct tg_json *value, const char *text)
{
	struct tg_buf plain = { 0 };
	bool same;

	if (value->type != TG_JSON_STRING)
		return false;
	if (!value->escaped)
		return tg_str_equal(value->text, tg_str(text));
	tg_json_unescape(&plain, value);
	same = !plain.failed && tg_str_equal(tg_buf_str(&plain), tg_str(text));
	tg_buf_free(&plain);
	return same;
}

static void tg_add_utf8(struct tg_buf *out, uint32_t code)
{
	static const unsigned char lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	tg_buf_add_char(out, (char)(lead[more] | code >> (6 * more)));
	while (more--)
		tg_buf_add_char(out,
				(char)(0x80 | ((code >> (6 * more)) & 0x3f)));
}

void tg_json_unescape(struct tg_buf *out, const struct tg_json *string)
{
	struct tg_str rest = string->text;

	for (;;) {
		struct tg_json_scanner scan;
		uint32_t code = 0;

		tg_buf_add(out, tg_str_cut(&rest, '\\'));
		scan = (struct tg_json_scanner){ rest.data,
						 rest.data + rest.len, NULL };
		if (!rest.len || !tg_scan_escape(&scan, &code))
			return;
		tg_add_utf8(out, code);
		rest = tg_scan_rest(&scan);
	}
}
