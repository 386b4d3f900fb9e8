// SPDX-License-Identifier: MIT
/* Gets a CSV file ready for DuckDB's reader, which is to guess nothing. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engines/columnar/store.h"

/* What the header shows. */
struct tg_csv_form {
	char separator;
	int columns;
	bool padded; /* a space follows each separator */
};

/* The separator is the one that the header uses most. */
static struct tg_csv_form tg_csv_sniff(struct tg_work *work, const char *path)
{
	static const char separators[] = ",;\t|";
	int counts[sizeof(separators)] = { 0 }, best = 0, c;
	int spaces[sizeof(separators)] = { 0 };
	const char *found = NULL;
	FILE *file = fopen(path, "re");
	bool quoted = false;

	if (!file) {
		tg_work_fail(work, "58030", "cannot open it: %s",
			     strerror(errno));
		return (struct tg_csv_form){ ',' };
	}
	while ((c = getc(file)) > 0 && (quoted || !strchr("\r\n", c))) {
		if (found && c == ' ')
			spaces[found - separators]++;
		quoted ^= c == '"';
		found = quoted ? NULL : strchr(separators, c);
		if (found && ++counts[found - separators] > counts[best])
			best = (int)(found - separators);
	}
	if (!c)
		tg_work_fail(
			work, "22021",
			"it is not text in UTF-8; save it in that encoding");
	fclose(file);
	return (struct tg_csv_form){ separators[best], counts[best] + 1,
				     spaces[best] == counts[best] };
}

/*
 * Outside quotes, ends every line with LF, drops padding, and empties the lines
 * that have no value, unless there is one column. Returns the new length.
 */
static size_t tg_lines_tidy(char *text, size_t len, struct tg_csv_form form)
{
	bool quoted = false, may_quote = true, blank = true;
	char *out = text, *line = text;

	for (const char *at = text; at < text + len; at++) {
		if (!quoted && (*at == '\r' || *at == '\n')) {
			at += *at == '\r' && at + 1 < text + len &&
			      at[1] == '\n';
			if (blank && form.columns > 1)
				out = line;
			*out++ = '\n';
			line = out;
			may_quote = blank = true;
			continue;
		}
		if (*at == ' ' && form.padded && !quoted && out > line &&
		    out[-1] == form.separator)
			continue;
		/* A quote opens a cell or follows another, else it is just text. */
		if (*at == '"' && (quoted || may_quote))
			quoted = !quoted;
		else if (*at != ' ')
			may_quote = quoted || *at == form.separator;
		blank &= *at == ' ' || *at == '\t' || *at == form.separator;
		*out++ = *at;
	}
	return (blank && form.columns > 1 ? line : out) - text;
}

static bool tg_file_tidy(int fd, size_t len, struct tg_csv_form form)
{
	char *text = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct tg_str rest = { text, len };
	size_t kept;

	if (text == MAP_FAILED)
		return false;
	tg_str_skip(&rest, TG_STR("\xef\xbb\xbf"));
	kept = len - rest.len;
	kept += tg_lines_tidy(text + kept, rest.len, form);
	munmap(text, len);
	return !ftruncate(fd, (off_t)kept);
}

/* DuckDB takes one kind of line end in a file. This changes the copy in place. */
static void tg_csv_tidy(struct tg_work *work, const char *path,
			struct tg_csv_form form)
{
	const int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) ||
	    (status.st_size && !tg_file_tidy(fd, status.st_size, form)))
		tg_file_fail(work, path);
	if (fd >= 0)
		close(fd);
}

static const char *tg_csv_reader(struct tg_work *work, const char *path,
				 char separator, bool header,
				 const char *columns)
{
	return tg_text(
		work,
		"read_csv(%s, auto_detect = false, header = %s, delim = '%c', quote = '\"', escape = '\"', allow_quoted_nulls = false, strict_mode = true, columns = {%s})",
		tg_quote_text(work, path), header ? "true" : "false", separator,
		columns);
}

const char *tg_csv_open(struct tg_work *work, const char *path)
{
	const struct tg_csv_form form = tg_csv_sniff(work, path);
	const char *numbered = "", *named = "";
	const json_t *header;

	if (!work->err)
		tg_csv_tidy(work, path, form);
	for (int i = 0; i < form.columns; i++)
		tg_append(work, &numbered, ", ",
			  tg_text(work, "column%d: 'VARCHAR'", i + 1));
	header = json_array_get(
		tg_sql(work, "SELECT trim(COLUMNS(*)) FROM %s LIMIT 1",
		       tg_csv_reader(work, path, form.separator, false,
				     numbered)),
		0);
	if (!header)
		tg_work_fail(work, "22000", "it has no header line");
	for (int i = 0; i < form.columns; i++) {
		const char *name = tg_element(header, i);

		if (!name[0])
			tg_work_fail(work, "22000",
				     "line 1: column %d has no name", i + 1);
		for (int j = 0; j < i; j++)
			if (strcasecmp(name, tg_element(header, j)) == 0)
				tg_work_fail(work, "42711",
					     "line 1: two columns are named %s",
					     name);
		tg_append(work, &named, ", ",
			  tg_text(work, "%s: 'VARCHAR'",
				  tg_quote_name(work, name)));
	}
	return tg_csv_reader(work, path, form.separator, true, named);
}
