/* SPDX-License-Identifier: MIT */
/*
 * Partitions in other daemons. A partition is an ordinary REST service whose
 * SQL is TG_PARTITION_SQL, so logins, grants, TLS and time limits are the
 * daemon's own. Its parameter is an object with "protocol" and one "op":
 *
 * fetch	runs "sql" with "params", and with a view of each upload in
 *		"inputs"; the reply is a parcel
 * put		writes "data" at "offset" of the upload for "shard"
 * create	makes "shard" from that upload, which "unpack" decodes
 * sweep	drops the shards of "store" whose version is not in "keep"
 *
 * A parcel is rows as Parquet. In a reply, the first row has the number of rows
 * and the second the select list that decodes them; the file's pieces follow.
 */
#ifndef TG_COLUMNAR_REMOTE_H
#define TG_COLUMNAR_REMOTE_H

#include "engines/columnar/store.h"

#define TG_PARTITION_PROTOCOL 1
#define TG_PARTITION_SQL "CALL tidegate_partition($1)"

/* In base64, a piece still fits the default max_body. */
#define TG_PIECE_BYTES ((size_t)720 * 1024)

struct tg_parcel {
	const char *path;
	const char *unpack;
	const char *rows;
};

/* partition.c */
struct tg_parcel tg_parcel_pack(struct tg_work *work, const char *sql);
const char *tg_parcel_query(struct tg_work *work,
			    const struct tg_parcel *parcel);

/* Calls take() for each piece of the file in base64, and where it starts. */
void tg_parcel_split(struct tg_work *work, const struct tg_parcel *parcel,
		     void (*take)(struct tg_work *work, const char *piece,
				  long offset, void *context),
		     void *context);

/* Writes a piece in base64. */
void tg_piece_write(struct tg_work *work, const char *path, long offset,
		    struct tg_str piece);

void tg_partition_serve(struct tg_work *work, struct tg_str text);

/*
 * remote.c. Runs steps, each an object with "partition" and "sql", side by
 * side. Any "inputs" are views to send along, each with the query for its rows.
 * Each step gains "query", which reads its result, "rows", "bytes" and "ms".
 */
void tg_remote_fetch(struct tg_work *work, json_t *steps);

/* Fetches a whole table, and returns the query that reads it. */
const char *tg_remote_gather(struct tg_work *work,
			     const struct tg_table *table);

void tg_remote_create(struct tg_work *work, int partition, const char *shard,
		      const char *sql);

/* Never fails: what it misses, the next one finds. */
void tg_remote_sweep(struct tg_work *work);

#endif /* TG_COLUMNAR_REMOTE_H */
