// SPDX-License-Identifier: MIT
/* Rows on their way between daemons. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/base64.h"
#include "engines/columnar/remote.h"

/* Parquet would round or rename these, so they travel as text. */
static bool tg_type_is_fragile(const char *type)
{
	static const char *const words[] = { "HUGEINT", "INTERVAL", "TIME WITH",
					     "BIGNUM", "BIT" };

	for (size_t i = 0; i < TG_ARRAY_SIZE(words); i++)
		if (strstr(type, words[i]))
			return true;
	return false;
}

struct tg_parcel tg_parcel_pack(struct tg_work *work, const char *sql,
				const json_t *columns)
{
	struct tg_parcel parcel = { tg_scratch_file(work), "" };
	const json_t *column;
	const char *pack = "";

	tg_each(column, columns) {
		const char *type = tg_element(column, 1);

		tg_append(work, &pack, ", ",
			  tg_text(work, "#%zu%s AS c%zu", column_at + 1,
				  tg_type_is_fragile(type) ? "::VARCHAR" : "",
				  column_at));
		tg_append(work, &parcel.unpack, ", ",
			  tg_text(work, "c%zu::%s AS %s", column_at, type,
				  tg_quote_name(work, tg_element(column, 0))));
	}
	parcel.rows = strtoll(
		tg_cell(tg_sql(
			work,
			"COPY (SELECT %s FROM (%s)) TO %s (FORMAT parquet)",
			pack, sql, tg_quote_text(work, parcel.path))),
		NULL, 10);
	return parcel;
}

const char *tg_parcels_query(struct tg_work *work, const char *unpack,
			     const char *paths)
{
	return tg_text(work, "SELECT %s FROM read_parquet([%s])", unpack,
		       paths);
}

bool tg_piece_read(struct tg_work *work, const char *path, long offset,
		   struct tg_buf *piece)
{
	char *bytes;
	ssize_t len;
	int fd;

	if (work->err)
		return false;
	bytes = malloc(TG_PIECE_BYTES);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	len = fd < 0 || !bytes ? -1 : pread(fd, bytes, TG_PIECE_BYTES, offset);
	piece->len = 0;
	if (len > 0)
		tg_base64_encode(piece, (struct tg_str){ bytes, len });
	if (len < 0 || piece->failed)
		tg_file_fail(work, path);
	if (fd >= 0)
		close(fd);
	free(bytes);
	return len > 0 && !work->err;
}

void tg_piece_write(struct tg_work *work, const char *path, long offset,
		    struct tg_str piece)
{
	struct tg_buf bytes = { 0 };
	int fd;

	if (work->err)
		return;
	/* If the first pieces have been removed, the rest must not pass for it. */
	fd = open(path, O_WRONLY | O_CLOEXEC | (offset ? 0 : O_CREAT), 0600);
	if (!tg_base64_decode(&bytes, piece))
		tg_work_fail(work, "08P01", "a piece of a parcel is damaged");
	else if (fd < 0 || pwrite(fd, bytes.data, bytes.len, offset) !=
				   (ssize_t)bytes.len)
		tg_file_fail(work, path);
	if (fd >= 0)
		close(fd);
	tg_buf_free(&bytes);
}
