// SPDX-License-Identifier: MIT
/* Reads rtserver.cm and its kin: "setopt NAME VALUE", a command to a line. */
#include <ctype.h>
#include <stdlib.h>

#include "base/command_file.h"
#include "base/text_file.h"

#define TG_CM_MAX_SIZE ((size_t)1024 * 1024)
#define TG_CM_MAX_DEPTH 8
#define TG_CM_MAX_TYPOS 2

struct tg_cm_reader {
	const char *path;
	const struct tg_option *table;
	void *settings;
	struct tg_buf *notes;
	struct tg_error *error;
	unsigned int depth; /* of source commands */

	struct tg_str rest;
	unsigned int line;	 /* that rest starts in */
	unsigned int first_line; /* of the command */
	struct tg_buf command;	 /* its words, one space apart */
	unsigned int words;
};

static int tg_cm_read(struct tg_cm_reader *reader);

static bool tg_cm_at(const struct tg_cm_reader *reader, const char *text)
{
	struct tg_str rest = reader->rest;

	return tg_str_skip(&rest, tg_str(text));
}

static void tg_cm_advance(struct tg_cm_reader *reader, size_t len)
{
	for (; len; len--, reader->rest.len--)
		reader->line += *reader->rest.data++ == '\n';
}

static struct tg_str tg_cm_rest_of_line(const struct tg_cm_reader *reader)
{
	struct tg_str rest = reader->rest;

	return tg_str_cut(&rest, '\n');
}

/* A slash and a star also start a subject, where a value is due. */
static bool tg_cm_at_wildcard(const struct tg_cm_reader *reader)
{
	const struct tg_buf *command = &reader->command;
	const struct tg_str line = tg_cm_rest_of_line(reader);

	if (reader->words < 2 ||
	    (reader->words > 2 && command->data[command->len - 1] != ','))
		return false;
	return (line.len > 2 && strchr("/,", line.data[2])) ||
	       !memmem(line.data + 2, line.len - 2, "*/", 2);
}

static int tg_cm_skip_comment(struct tg_cm_reader *reader, const char *closer)
{
	const char *end = memmem(reader->rest.data + 2, reader->rest.len - 2,
				 closer, 2);

	if (!end)
		return tg_fail(reader->error, -EINVAL, "the comment has no %s",
			       closer);
	tg_cm_advance(reader, end + 2 - reader->rest.data);
	return 0;
}

static int tg_cm_take_word(struct tg_cm_reader *reader)
{
	const struct tg_str line = tg_cm_rest_of_line(reader);
	const char *end = memchr(line.data + 1, '"', line.len - 1);
	const bool subject = line.data[0] == '/';
	struct tg_buf *command = &reader->command;

	if (reader->words++)
		tg_buf_add_char(command, ' ');
	if (line.data[0] == '"') {
		if (!end)
			return tg_fail(reader->error, -EINVAL,
				       "the closing quote is missing");
		tg_buf_add(command, (struct tg_str){ line.data + 1,
						     end - line.data - 1 });
		tg_cm_advance(reader, end + 1 - line.data);
		return 0;
	}
	do {
		tg_buf_add_char(command, reader->rest.data[0]);
		tg_cm_advance(reader, 1);
	} while (reader->rest.len && !isspace((uint8_t)reader->rest.data[0]) &&
		 (subject || !tg_cm_at(reader, "/*")));
	return 0;
}

/* Gathers the words up to the end of the line, which it leaves. */
static int tg_cm_take_command(struct tg_cm_reader *reader)
{
	int err = 0;

	reader->command.len = reader->words = 0;
	while (!err && reader->rest.len && reader->rest.data[0] != '\n') {
		const struct tg_str line = tg_cm_rest_of_line(reader);

		if (!reader->words)
			reader->first_line = reader->line;
		if (isspace((uint8_t)line.data[0]))
			tg_cm_advance(reader, 1);
		else if (tg_str_equal(tg_str_trim(line), TG_STR("\\")))
			tg_cm_advance(reader,
				      TG_MIN(line.len + 1, reader->rest.len));
		else if (tg_cm_at(reader, "//") || tg_cm_at(reader, "#"))
			tg_cm_advance(reader, line.len);
		else if (tg_cm_at(reader, "(*"))
			err = tg_cm_skip_comment(reader, "*)");
		else if (tg_cm_at(reader, "/*") && !tg_cm_at_wildcard(reader))
			err = tg_cm_skip_comment(reader, "*/");
		else
			err = tg_cm_take_word(reader);
	}
	return err;
}

static void tg_cm_note(const struct tg_cm_reader *reader, const char *name)
{
	tg_buf_printf(reader->notes, "%s:%u: %s does not apply here",
		      reader->path, reader->first_line, name);
	for (const struct tg_option *option = reader->table; option->name;
	     option++) {
		if (tg_edit_distance(name, option->name) <= TG_CM_MAX_TYPOS) {
			tg_buf_printf(reader->notes, "; did you mean %s?",
				      option->name);
			break;
		}
	}
	tg_buf_add_char(reader->notes, '\n');
}

/* Every number is a real one to SmartSockets, so a count may be "200.0". */
static void tg_cm_drop_zero_fraction(char *value)
{
	char *point = value + strspn(value, "0123456789");

	if (point > value && *point == '.' &&
	    !point[1 + strspn(point + 1, "0")])
		*point = '\0';
}

/* A NULL value brings back the default. */
static int tg_cm_set(const struct tg_cm_reader *reader, const char *name,
		     char *value)
{
	const struct tg_option *option = tg_option_find(reader->table, name,
							reader->error);
	int err;

	if (!option) {
		tg_cm_note(reader, name);
		return 0;
	}
	if (value && option->type == TG_OPTION_COUNT)
		tg_cm_drop_zero_fraction(value);
	if (value && strcasecmp(value, "unknown") == 0)
		value = NULL;
	err = tg_option_set(option, reader->settings,
			    value ? value : option->fallback, reader->error);
	if (err)
		tg_error_prefix(reader->error, "%s", name);
	return err;
}

static int tg_cm_source(const struct tg_cm_reader *reader, const char *name)
{
	const char *slash = name[0] == '/' ? NULL : strrchr(reader->path, '/');
	struct tg_cm_reader inner = {
		.table = reader->table,
		.settings = reader->settings,
		.notes = reader->notes,
		.error = reader->error,
		.depth = reader->depth + 1,
	};
	struct tg_buf path = { 0 };
	int err;

	if (inner.depth > TG_CM_MAX_DEPTH)
		return tg_fail(reader->error, -ELOOP,
			       "the files source each other in a circle");
	tg_buf_printf(&path, "%.*s%s",
		      slash ? (int)(slash + 1 - reader->path) : 0, reader->path,
		      name);
	inner.path = tg_buf_cstr(&path);
	err = tg_cm_read(&inner);
	tg_buf_free(&path);
	return err;
}

static int tg_cm_obey(const struct tg_cm_reader *reader, char *words)
{
	const char *verb = strsep(&words, " "), *name;

	if (strcasecmp(verb, "source") == 0 && words)
		return tg_cm_source(reader, words);
	if (strcasecmp(verb, "unsetopt") == 0 && words)
		return tg_cm_set(reader, words, NULL);
	if (strcasecmp(verb, "setopt") != 0) {
		/* Else a limit that lacks its verb would pass for a command. */
		if (tg_option_find(reader->table, verb, reader->error))
			return tg_fail(reader->error, -EINVAL,
				       "write setopt %s VALUE", verb);
		tg_buf_printf(reader->notes,
			      "%s:%u: the command %s does not apply here\n",
			      reader->path, reader->first_line, verb);
		return 0;
	}
	name = strsep(&words, " ");
	if (!name || !words)
		return tg_fail(reader->error, -EINVAL,
			       "setopt takes a name and a value");
	return tg_cm_set(reader, name, words);
}

static int tg_cm_read(struct tg_cm_reader *reader)
{
	struct tg_buf text = { 0 };
	int err = tg_text_file_read(reader->path, TG_ENCODING_ANY_8BIT,
				    TG_CM_MAX_SIZE, &text, reader->error);

	tg_text_plain_spaces(&text);
	reader->rest = tg_buf_str(&text);
	reader->line = 1;
	while (!err && reader->rest.len) {
		err = tg_cm_take_command(reader);
		if (!err && reader->words) {
			char *words = tg_str_dup(tg_buf_str(&reader->command));

			err = tg_cm_obey(reader, words);
			free(words);
		}
		if (err)
			tg_error_prefix(reader->error, "%s:%u", reader->path,
					reader->first_line);
		tg_cm_advance(reader, TG_MIN(reader->rest.len, 1));
	}
	tg_buf_free(&reader->command);
	tg_buf_free(&text);
	return err;
}

int tg_command_file_read(const char *path, const struct tg_option *table,
			 void *settings, struct tg_buf *notes,
			 struct tg_error *error)
{
	struct tg_cm_reader reader = {
		.path = path,
		.table = table,
		.settings = settings,
		.notes = notes,
		.error = error,
	};

	return tg_cm_read(&reader);
}
