/* SPDX-License-Identifier: MIT */
#ifndef TG_SPOOL_H
#define TG_SPOOL_H

#include "base/buf.h"
#include "base/error.h"

#define TG_SPOOL_MEMORY ((size_t)256 * 1024)

/* Where spools overflow to. Threads may share it. */
struct tg_spool_space {
	const char *folder;
	uint64_t max_bytes; /* of all spools together; 0: no limit */
	uint64_t max_files;
	uint64_t bytes;
	uint64_t files;
};

/*
 * A reply of any length in bounded memory: its start moves to a nameless
 * file. The writer therefore never waits for a slow reader, and the length
 * and the outcome are known before the first byte is sent. All zeroes is an
 * empty spool.
 */
struct tg_spool {
	struct tg_buf tail;	      /* writers append here */
	struct tg_spool_space *space; /* NULL until there is a file */
	uint64_t file_len;
	int fd;
};

static inline uint64_t tg_spool_len(const struct tg_spool *spool)
{
	return spool->file_len + spool->tail.len;
}

/*
 * Moves the tail to the file, once it has passed TG_SPOOL_MEMORY. Its last
 * byte stays, since the JSON writer looks at that.
 */
tg_must_check int tg_spool_spill(struct tg_spool *spool,
				 struct tg_spool_space *space,
				 struct tg_error *error);

/* Appends 1 to max bytes from offset on, which must be before the end. */
tg_must_check int tg_spool_read(const struct tg_spool *spool, uint64_t offset,
				size_t max, struct tg_buf *out);

/* Empties the spool; keeps its memory if that is at most keep bytes. */
void tg_spool_reset(struct tg_spool *spool, size_t keep);

#endif /* TG_SPOOL_H */
