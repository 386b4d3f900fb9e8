// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "base/file.h"
#include "base/text_file.h"
#include "daemon/datapath/record.h"

#define TG_RECORD_HEAD "tidegate %s 1\n"
#define TG_RECORD_MAX ((size_t)1024 * 1024)

int tg_record_read(const char *name, struct tg_buf *lines,
		   struct tg_error *error)
{
	struct tg_buf head = { 0 }, file = { 0 };
	int err = tg_text_file_read(name, TG_ENCODING_ANY_8BIT, TG_RECORD_MAX,
				    &file, error);
	struct tg_str rest = tg_buf_str(&file);

	tg_buf_printf(&head, TG_RECORD_HEAD, name);
	if (!err && !tg_str_skip(&rest, tg_buf_str(&head)))
		err = tg_fail(
			error, -EPROTO,
			"the state folder's file '%s' is damaged, or from a later release; remove it",
			name);
	if (!err)
		tg_buf_add(lines, rest);
	tg_buf_free(&head);
	tg_buf_free(&file);
	return err == -ENOENT ? 0 : err;
}

int tg_record_write(const char *name, const struct tg_buf *lines,
		    struct tg_error *error)
{
	struct tg_buf file = { 0 };
	int err = 0;

	tg_buf_printf(&file, TG_RECORD_HEAD, name);
	tg_buf_add(&file, tg_buf_str(lines));
	if (lines->failed || file.failed)
		err = tg_fail(error, -ENOMEM, "out of memory");
	else if (lines->len)
		err = tg_file_replace(name, tg_buf_str(&file), error);
	else if (unlink(name) && errno != ENOENT)
		err = tg_error_set_errno(error, "cannot remove %s", name);
	tg_buf_free(&file);
	return err;
}

bool tg_record_has(const struct tg_buf *lines, struct tg_str line)
{
	for (struct tg_str rest = tg_buf_str(lines); rest.len;)
		if (tg_str_equal(tg_str_cut(&rest, '\n'), line))
			return true;
	return false;
}
