// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <ini.h>
#include <stdlib.h>

#include "base/text_file.h"
#include "daemon/config_file.h"

#define TG_MAX_FILE ((size_t)16 * 1024 * 1024)
#define TG_MAX_LINE 8192

static char tg_comment_marks[] = ";#";

struct tg_config_reader {
	tg_config_taker *take;
	void *context;
	struct tg_error *error;
	struct tg_str rest; /* of the file */
	struct tg_str line;
	unsigned int line_number;
	struct tg_buf seen; /* "\nKIND NAME KEY\n" for each key so far */
	int err;
};

static char *tg_config_fold(struct tg_str word)
{
	char *copy = tg_str_dup(word);

	for (char *at = copy; *at; at++)
		*at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));
	return copy;
}

static bool tg_is_blank_or_comment(struct tg_str text)
{
	text = tg_str_trim(text);
	return !text.len || strchr(tg_comment_marks, text.data[0]);
}

/* If text is a quotation, and at most a comment, leaves what it quotes. */
static bool tg_config_unquote(struct tg_str *text)
{
	if (!text->len || !strchr("\"'", text->data[0]))
		return false;
	for (size_t i = 1; i < text->len; i++) {
		const struct tg_str after = { text->data + i + 1,
					      text->len - i - 1 };

		if (text->data[i] == text->data[0] &&
		    tg_is_blank_or_comment(after)) {
			*text = (struct tg_str){ text->data + 1, i - 1 };
			return true;
		}
	}
	return false;
}

static bool tg_config_is_repeat(struct tg_buf *seen,
				const struct tg_config_entry *entry)
{
	char *key = tg_config_fold(tg_str(entry->key));
	const size_t start = seen->len;

	tg_buf_printf(seen, "\n%s %s %s\n", entry->kind, entry->name, key);
	free(key);
	return !seen->failed &&
	       memmem(seen->data, start, seen->data + start, seen->len - start);
}

static int tg_config_hand_on(struct tg_config_reader *reader,
			     struct tg_str section, const char *key,
			     const char *value)
{
	struct tg_str rest = section;
	char *kind = tg_config_fold(tg_str_word(&rest)), *name;
	struct tg_config_entry entry;
	int err;

	rest = tg_str_trim(rest);
	tg_config_unquote(&rest);
	name = tg_str_dup(rest);
	entry = (struct tg_config_entry){ kind, name, key, value };
	if (key && tg_config_is_repeat(&reader->seen, &entry))
		err = tg_fail(reader->error, -EINVAL,
			      "'%s' is set twice in [%.*s]; remove one", key,
			      TG_STR_ARG(section));
	else
		err = reader->take(reader->context, &entry, reader->error);
	free(kind);
	free(name);
	return err;
}

static bool tg_has_curly_quote(struct tg_str value)
{
	return tg_str_skip(&value, TG_STR("\xe2\x80\x9c")) ||
	       tg_str_skip(&value, TG_STR("\xe2\x80\x98"));
}

/* inih knows no quotes, and would cut a quoted password at " #". */
static int tg_config_on_key(void *context, const char *section, const char *key,
			    const char *bare)
{
	struct tg_config_reader *reader = context;
	const struct tg_str line = reader->line;
	const size_t start = strcspn(line.data, "=:") + 1;
	struct tg_str text = tg_str_trim(
		(struct tg_str){ line.data + start, line.len - start });
	char *value = tg_str_dup(tg_config_unquote(&text) ? text :
							    tg_str(bare));

	if (!section[0])
		reader->err = tg_fail(
			reader->error, -EINVAL,
			"'%s' stands before any [section]; put one such as [rest] above it",
			key);
	else if (tg_has_curly_quote(tg_str(bare)))
		reader->err = tg_fail(reader->error, -EINVAL,
				      "%s: write straight quotes, or none",
				      key);
	else
		reader->err = tg_config_hand_on(reader, tg_str(section), key,
						value);
	free(value);
	return !reader->err;
}

/* inih tells of neither a section without keys, nor what follows the ]. */
static int tg_config_on_line(struct tg_config_reader *reader)
{
	struct tg_str rest = tg_str_trim(reader->line), section;

	if (!tg_str_skip(&rest, TG_STR("[")) ||
	    !memchr(rest.data, ']', rest.len))
		return 0;
	section = tg_str_cut(&rest, ']');
	if (!tg_is_blank_or_comment(rest))
		return tg_fail(reader->error, -EINVAL,
			       "put what follows [%.*s] on a line of its own",
			       TG_STR_ARG(section));
	return tg_config_hand_on(reader, section, NULL, NULL);
}

static char *tg_config_next_line(char *copy, int size, void *context)
{
	struct tg_config_reader *reader = context;

	if (!reader->rest.len)
		return NULL;
	reader->line = tg_str_cut(&reader->rest, '\n');
	reader->line_number++;
	if (reader->line.len >= (size_t)size)
		reader->err = tg_fail(reader->error, -E2BIG,
				      "the line is longer than %d bytes",
				      size - 1);
	else
		reader->err = tg_config_on_line(reader);
	if (reader->err)
		return NULL;
	*(char *)mempcpy(copy, reader->line.data, reader->line.len) = '\0';
	return copy;
}

static int tg_config_parse(struct tg_config_reader *reader)
{
	ini_max_line = TG_MAX_LINE;
	ini_allow_multiline = false;
	ini_inline_comment_prefixes = tg_comment_marks;
	ini_stop_on_first_error = true;
	if (ini_parse_stream(tg_config_next_line, reader, tg_config_on_key,
			     reader) &&
	    !reader->err)
		return tg_fail(
			reader->error, -EINVAL,
			"this is neither [section] nor key = value; start a comment with ; or #");
	return reader->err;
}

int tg_config_file_read(const char *path, tg_config_taker *take, void *context,
			struct tg_error *error)
{
	struct tg_config_reader reader = { take, context, error };
	struct tg_buf text = { 0 };
	int err = tg_text_file_read(path, TG_ENCODING_ANY_8BIT, TG_MAX_FILE,
				    &text, error);

	if (!err) {
		tg_text_plain_spaces(&text);
		reader.rest = tg_str(tg_buf_cstr(&text));
		err = tg_config_parse(&reader);
		if (err)
			tg_error_prefix(error, "%s:%u", path,
					reader.line_number);
	}
	tg_buf_free(&reader.seen);
	tg_buf_free(&text);
	return err;
}
