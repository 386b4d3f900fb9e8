// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/spool.h"
#include "base/units.h"

/* O_TMPFILE would do, but network and overlay file systems may lack it. */
static int tg_spool_create(struct tg_spool *spool, struct tg_spool_space *space,
			   struct tg_error *error)
{
	char path[PATH_MAX];

	if (TG_ATOMIC_ADD(space->files, 1) > TG_READ_ONCE(space->max_files)) {
		TG_ATOMIC_SUB(space->files, 1);
		return tg_fail(
			error, -EMFILE,
			"too many large replies wait to be sent, for the limit of open files");
	}
	snprintf(path, sizeof(path), "%s/spool.XXXXXX", space->folder);
	spool->fd = mkostemp(path, O_CLOEXEC);
	if (spool->fd < 0) {
		TG_ATOMIC_SUB(space->files, 1);
		return tg_error_set_errno(error, "cannot spool the reply");
	}
	unlink(path);
	spool->space = space;
	return 0;
}

static int tg_spool_write(struct tg_spool *spool, struct tg_str bytes,
			  struct tg_error *error)
{
	while (bytes.len) {
		const ssize_t done = write(spool->fd, bytes.data, bytes.len);

		if (done < 0)
			return tg_error_set_errno(error,
						  "cannot spool the reply");
		bytes.data += done;
		bytes.len -= done;
	}
	return 0;
}

int tg_spool_spill(struct tg_spool *spool, struct tg_spool_space *space,
		   struct tg_error *error)
{
	struct tg_buf *tail = &spool->tail;
	const size_t len = tail->len - 1;
	char last;
	int err;

	if (tail->failed)
		return tg_fail(error, -ENOMEM, "no memory for the reply");
	if (tail->len <= TG_SPOOL_MEMORY)
		return 0;
	err = spool->space ? 0 : tg_spool_create(spool, space, error);
	if (err)
		return err;

	spool->file_len += len;
	if (TG_ATOMIC_ADD(space->bytes, len) > TG_READ_ONCE(space->max_bytes) &&
	    TG_READ_ONCE(space->max_bytes))
		return tg_fail(
			error, -ENOSPC,
			"replies that wait to be sent fill max_spool (%s)",
			tg_format_size(TG_READ_ONCE(space->max_bytes)).text);
	err = tg_spool_write(spool, (struct tg_str){ tail->data, len }, error);
	last = tail->data[len];
	/* One huge value must not leave its room to a slow reader. */
	tg_buf_reset(tail, 2 * TG_SPOOL_MEMORY);
	tg_buf_add_char(tail, last);
	return err;
}

int tg_spool_read(const struct tg_spool *spool, uint64_t offset, size_t max,
		  struct tg_buf *out)
{
	ssize_t len;
	char *end;

	if (offset >= spool->file_len) {
		struct tg_str rest = tg_buf_str(&spool->tail);

		rest.data += offset - spool->file_len;
		rest.len = TG_MIN(tg_spool_len(spool) - offset, max);
		tg_buf_add(out, rest);
		return out->failed ? -ENOMEM : 0;
	}

	end = tg_buf_reserve(out, max);
	if (!end)
		return -ENOMEM;
	len = pread(spool->fd, end, max, (off_t)offset);
	if (len <= 0)
		return -EIO;
	out->len += len;
	return 0;
}

void tg_spool_reset(struct tg_spool *spool, size_t keep)
{
	if (spool->space) {
		TG_ATOMIC_SUB(spool->space->bytes, spool->file_len);
		TG_ATOMIC_SUB(spool->space->files, 1);
		close(spool->fd);
		spool->space = NULL;
		spool->file_len = 0;
	}
	tg_buf_reset(&spool->tail, keep);
}
