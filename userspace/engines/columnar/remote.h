/* SPDX-License-Identifier: MIT */
/*
 * Partitions in other daemons. A partition is an ordinary REST service whose
 * SQL is TG_PARTITION_SQL, so logins, grants, TLS and time limits are the
 * daemon's own. Its parameter is an object with "protocol" and one "op":
 *
 * fetch	runs "sql" with "params", and with a view of each of "inputs"
 *		and of "shares", its ranges of sources; "outer_join" says whether
 *		it has one; the reply is a parcel
 * scatter	runs the same, and puts each of "targets" its share of the rows
 * put		writes "data" at "offset" of "upload"
 * create	makes "shard" from "input"
 * offer	says in "shared" whether it may read "source"
 * discard	removes the uploads whose names start with "upload"
 * sweep	drops the shards of "store" whose version is not in "keep", and
 *		is "before" that one, so that a late request harms no new load
 *
 * A parcel is rows as Parquet, and an upload is one that waits on a partition.
 * An input is a list of "uploads", which it uses up, and the select list that
 * decodes them, "unpack". A target has "partition", "url" unless it is the
 * sender, "rank" and "upload".
 *
 * A reply has one column. Its first row is an object with "rows", "unpack" and,
 * from a scatter, "bytes". The pieces of any parcel follow, in base64.
 */
#ifndef TG_COLUMNAR_REMOTE_H
#define TG_COLUMNAR_REMOTE_H

#include "engines/columnar/store.h"
#include "engines/http/http.h"

#define TG_PARTITION_PROTOCOL 1
#define TG_PARTITION_SQL "CALL tidegate_partition($1)"

#define TG_STEP_VIEW "tidegate_step_%zu"
#define TG_RANK "tidegate_rank" /* the column that says whose a row is */
#define TG_EVERY_RANK (-1)

/* In base64, a piece still fits the default max_body. */
#define TG_PIECE_BYTES ((size_t)720 * 1024)

struct tg_parcel {
	const char *path;
	const char *unpack;
	json_int_t rows;
};

/* parcel.c: columns are what tg_describe() gives for sql. */
struct tg_parcel tg_parcel_pack(struct tg_work *work, const char *sql,
				const json_t *columns);

/* Takes quoted paths, with commas between. */
const char *tg_parcels_query(struct tg_work *work, const char *unpack,
			     const char *paths);

/* Sets *piece to one in base64. Returns false past the end, and on failure. */
bool tg_piece_read(struct tg_work *work, const char *path, long offset,
		   struct tg_buf *piece);
void tg_piece_write(struct tg_work *work, const char *path, long offset,
		    struct tg_str piece);

/* One request to a partition. */
struct tg_rpc {
	int partition;
	const char *url;
	json_t *request; /* given away */
	struct tg_transfer http;
	double ms;

	char *body;
};

/*
 * rpc.c. Makes requests side by side. The first failure ends them all, unless
 * failures are to be ignored. The caller frees the replies.
 */
void tg_rpcs_run(struct tg_work *work, struct tg_rpc *rpcs, size_t count,
		 bool ignore_failures);
void tg_rpc_fail(struct tg_work *work, const struct tg_rpc *rpc, int code,
		 const char *cause);

struct tg_upload {
	int partition;
	const char *url;
	const char *name;
	const char *path;
};

/* Sends files side by side, and returns the bytes that took. */
json_int_t tg_uploads_send(struct tg_work *work,
			   const struct tg_upload *uploads, size_t count);

/* partition.c */
void tg_partition_serve(struct tg_work *work, struct tg_str text);

/*
 * remote.c. A step is an object with "partition", "sql", and the names of any
 * exchanges that it reads as the keys of "inputs". One that names an "exchange"
 * scatters its rows to "targets"; the steps of an exchange are adjacent, and
 * come before its readers. Each other one becomes the view TG_STEP_VIEW, with
 * its number, until the transaction ends. All gain "rows", "bytes" and "ms".
 */
void tg_steps_run(struct tg_work *work, json_t *steps);

/* Fetches a whole table, and returns the query that reads it. */
const char *tg_remote_gather(struct tg_work *work,
			     const struct tg_table *table);

void tg_remote_create(struct tg_work *work, int partition, const char *shard,
		      const char *sql);

/* Whether every partition may read that source. */
bool tg_remote_shares_source(struct tg_work *work, const char *source);

/* Never fails: what it misses, the next one finds. */
void tg_remote_sweep(struct tg_work *work);

#endif /* TG_COLUMNAR_REMOTE_H */
