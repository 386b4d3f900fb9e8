/* SPDX-License-Identifier: MIT */
/*
 * Rows from a source, as column chunks in a file or in a buffer pool. A query
 * reads them once all have arrived, with the table function tidegate_rows().
 *
 * A chunk has up to TG_CHUNK_ROWS values of one column: DuckDB's validity mask,
 * then the values as DuckDB holds them. For text, those are where each value
 * ends, and the bytes follow. None of this outlasts the process.
 */
#ifndef TG_COLUMNAR_ROWSET_H
#define TG_COLUMNAR_ROWSET_H

#include "engines/columnar/store.h"
#include "engines/host.h"

#define TG_CHUNK_ROWS 2048
#define TG_MASK_BYTES (TG_CHUNK_ROWS / 8)
#define TG_DECIMAL_DIGITS 38

/* A column's type. */
struct tg_form {
	const char *column; /* for messages */
	const char *name;
	duckdb_type type;
	size_t width; /* bytes in a chunk */
	int digits;   /* of a DECIMAL or a HUGEINT */
	int scale;
	unsigned __int128 bound; /* 10 to the power of digits */
};

static inline bool tg_form_is_text(const struct tg_form *form)
{
	return form->type == DUCKDB_TYPE_VARCHAR ||
	       form->type == DUCKDB_TYPE_BLOB;
}

struct tg_chunk {
	uint64_t offset;
	uint32_t len;
	uint32_t rows;
};

struct tg_rowset {
	struct tg_list link;	/* in the store's */
	struct tg_rowset *next; /* of the same work */
	struct tg_store *store;
	uint64_t id;
	unsigned int users; /* under the store's lock */
	json_t *columns;    /* as from tg_describe() */
	struct tg_form *forms;
	size_t column_count;

	pthread_mutex_t lock; /* for writers */
	struct tg_buf index;  /* of tg_chunk; for each batch, one a column */
	uint64_t rows;
	uint64_t bytes;
	int fd;
	struct tg_buffer_pool *pool;
	struct tg_pool_entry *entry; /* instead of the file */
};

/* One column of the batch that a writer is making. */
struct tg_draft {
	uint64_t valid[TG_CHUNK_ROWS / 64];
	char *values;
	struct tg_buf text;
};

/* One thread's way to add rows. */
struct tg_writer {
	struct tg_rowset *rowset;
	struct tg_draft *drafts;
	struct tg_buf out;
	size_t text_bytes;
	uint32_t rows;
};

/* rowset.c: it is empty, and lasts as long as the work. */
struct tg_rowset *tg_rowset_new(struct tg_work *work, json_t *columns);
void tg_rowset_put(struct tg_rowset *rowset);
void tg_rowsets_drop(struct tg_work *work);

/* Takes the rows from a pool instead, if it has them. */
bool tg_rowset_recall(struct tg_rowset *rowset, struct tg_buffer_pool *pool,
		      const struct tg_pool_key *key);
void tg_rowset_keep(const struct tg_rowset *rowset, struct tg_buffer_pool *pool,
		    const struct tg_pool_key *key, uint64_t expires_ns);
bool tg_chunk_read(const struct tg_rowset *rowset, const struct tg_chunk *chunk,
		   size_t offset, void *out, size_t len);

void tg_writer_open(struct tg_writer *writer, struct tg_rowset *rowset);

/* Writes what is left unless err is set, and returns the first failure. */
int tg_writer_close(struct tg_writer *writer, int err, struct tg_error *error);

/* Call one of the next three for each column, and then this. */
tg_must_check int tg_writer_end_row(struct tg_writer *writer,
				    struct tg_error *error);

static inline void *tg_writer_value(struct tg_writer *writer, size_t column)
{
	return writer->drafts[column].values +
	       writer->rows * writer->rowset->forms[column].width;
}

void tg_writer_text(struct tg_writer *writer, size_t column,
		    struct tg_str text);
void tg_writer_null(struct tg_writer *writer, size_t column);

/* rowset_scan.c */
int tg_rows_register(struct tg_store *store, duckdb_connection connection);

/* Makes a temporary view of all the rows. */
void tg_rowset_show(struct tg_work *work, const struct tg_rowset *rowset,
		    const char *view);

/*
 * decode.c: each adds a row, and fails with -ERANGE rather than change a value.
 * The first takes a tuple of PostgreSQL's binary COPY.
 */
tg_must_check int tg_decode_tuple(struct tg_writer *writer, struct tg_str tuple,
				  struct tg_error *error);
tg_must_check int tg_decode_values(struct tg_writer *writer,
				   const struct tg_value *values,
				   struct tg_error *error);

#endif /* TG_COLUMNAR_ROWSET_H */
