// SPDX-License-Identifier: MIT
/* tidegate service apply: turns a folder of .sql files into definitions. */
#include <ctype.h>
#include <fts.h>
#include <stdlib.h>

#include "base/json_writer.h"
#include "base/text_file.h"
#include "cli/daemon.h"

#define TG_SUFFIX_LEN (sizeof(".sql") - 1)

/* So that @time-limit, @time_limit and @timeLimit all name the bind option. */
static char *tg_directive_key(struct tg_str word)
{
	char *key = tg_zalloc(word.len + 1), *end = key;

	for (size_t i = 0; i < word.len; i++)
		if (word.data[i] != '-' && word.data[i] != '_')
			*end++ = (char)tolower((unsigned char)word.data[i]);
	return key;
}

/* line is "KEY VALUE", where the key may end in a colon. */
static void tg_apply_directive(struct tg_str line, struct tg_buf *definition,
			       struct tg_buf *grants)
{
	struct tg_str word = tg_str_word(&line);
	char *key = tg_directive_key(tg_str_cut(&word, ':'));

	if (word.len)
		line = (struct tg_str){ word.data, word.len + line.len };
	if (strcmp(key, "grant") != 0)
		tg_json_str(definition, key, tg_str_trim(line));
	else
		while ((word = tg_str_word(&line)).len)
			tg_json_str(grants, NULL, word);
	free(key);
}

/* Leaves what follows the block comments at the front of a line. */
static struct tg_str tg_skip_comments(struct tg_str line, bool *in_comment)
{
	for (;;) {
		const char *end;

		line = tg_str_trim(line);
		if (!*in_comment && !tg_str_skip(&line, TG_STR("/*")))
			return line;
		end = memmem(line.data, line.len, "*/", 2);
		*in_comment = !end;
		if (!end)
			return TG_STR("");
		line = (struct tg_str){ end + 2,
					line.data + line.len - end - 2 };
	}
}

/* Adds what the lines "-- @KEY VALUE" above the statement say. */
static int tg_apply_directives(struct tg_str file, struct tg_buf *definition,
			       struct tg_buf *grants, struct tg_error *error)
{
	bool in_comment = false, in_statement = false;
	struct tg_buf text = { 0 };
	int err = 0;

	tg_buf_add(&text, file);
	tg_text_plain_spaces(&text);
	for (struct tg_str rest = tg_buf_str(&text); !err && rest.len;) {
		struct tg_str line = tg_skip_comments(tg_str_cut(&rest, '\n'),
						      &in_comment);

		if (!tg_str_skip(&line, TG_STR("--"))) {
			in_statement |= line.len > 0;
			continue;
		}
		line = tg_str_trim(line);
		if (!tg_str_skip(&line, TG_STR("@")))
			continue;
		if (in_statement)
			err = tg_fail(error, -EINVAL,
				      "move '-- @%.*s' above the statement",
				      TG_STR_ARG(line));
		else
			tg_apply_directive(line, definition, grants);
	}
	tg_buf_free(&text);
	return err;
}

static int tg_apply_file(const FTSENT *file, struct tg_buf *out,
			 struct tg_error *error)
{
	struct tg_buf text = { 0 }, name = { 0 }, grants = { 0 };
	int err;

	if (file->fts_level > 2)
		return tg_fail(
			error, -EINVAL,
			"%s lies too deep; a folder is a collection, and has only files",
			file->fts_path);
	err = tg_read_text(file->fts_path, &text, error);
	if (file->fts_level == 2)
		tg_buf_printf(&name, "%s.", file->fts_parent->fts_name);
	tg_buf_add(&name, (struct tg_str){ file->fts_name,
					   file->fts_namelen - TG_SUFFIX_LEN });

	tg_json_open_object(out, NULL);
	tg_json_string(out, "file", file->fts_path);
	tg_json_open_object(out, "definition");
	tg_definition_name(out, tg_buf_str(&name));
	tg_json_str(out, "sqlStmt", tg_str_trim(tg_buf_str(&text)));
	if (!err) {
		err = tg_apply_directives(tg_buf_str(&text), out, &grants,
					  error);
		if (err)
			tg_error_prefix(error, "%s", file->fts_path);
	}
	tg_json_close_object(out);
	tg_json_open_array(out, "grants");
	tg_buf_add(out, tg_buf_str(&grants));
	tg_json_close_array(out);
	tg_json_close_object(out);

	tg_buf_free(&text);
	tg_buf_free(&name);
	tg_buf_free(&grants);
	return err;
}

static bool tg_is_sql_file(const FTSENT *file)
{
	return file->fts_info != FTS_D && file->fts_info != FTS_DP &&
	       file->fts_namelen > TG_SUFFIX_LEN &&
	       strcasecmp(file->fts_name + file->fts_namelen - TG_SUFFIX_LEN,
			  ".sql") == 0;
}

static int tg_apply_walk(char *folder, struct tg_buf *out,
			 struct tg_error *error)
{
	char *roots[] = { folder, NULL };
	FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	FTSENT *entry;
	int err = 0;

	if (!walk)
		return tg_error_set_errno(error, "cannot read '%s'", folder);
	while (!err && (entry = fts_read(walk))) {
		if (entry->fts_level && entry->fts_name[0] == '.')
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_errno)
			err = tg_fail(error, -EIO, "cannot read %s: %s",
				      entry->fts_path,
				      strerror(entry->fts_errno));
		else if (entry->fts_level && tg_is_sql_file(entry))
			err = tg_apply_file(entry, out, error);
	}
	fts_close(walk);
	return err;
}

enum tg_exit tg_service_apply(struct tg_cli *cli)
{
	struct tg_control_request request = {
		TG_CONTROL_SERVICE_APPLY,
		{ [TG_ATTR_PRUNE] = tg_cli_value(cli, TG_OPT_PRUNE) },
	};
	enum tg_exit status = TG_EXIT_FAILED;
	struct tg_buf items = { 0 };
	int err;

	tg_json_open_array(&items, NULL);
	err = tg_apply_walk(cli->args[0], &items, &cli->error);
	if (!err && items.len == 1)
		err = tg_fail(&cli->error, -ENOENT,
			      "%s is not a folder with .sql files in it",
			      cli->args[0]);
	tg_json_close_array(&items);
	request.values[TG_ATTR_DATA] = tg_buf_str(&items);
	if (!err)
		status = tg_cli_order(cli, &request);
	tg_buf_free(&items);
	return status;
}
