/* SPDX-License-Identifier: MIT */
/*
 * What a sender multicasts is a stream of records, cut into frames of one packet
 * each. So small messages share a packet, and large ones need none of PGM's
 * fragments, of which libpgm allows only 16. Numbers are big-endian.
 *
 *	frame:	version:16 tail:16 number:64 offset:64 bytes
 *	record:	subject_len:16 reply_len:16 header_size:32 size:32
 *		subject reply body
 *
 * offset counts the bytes of the stream before this frame, and number the
 * records that began before it. The first tail bytes belong to the last of
 * those. After a loss, that finds the next record and counts the missing ones.
 */
#ifndef TG_FRAME_H
#define TG_FRAME_H

#include "base/buf.h"

#define TG_FRAME_VERSION 1
/* An Ethernet's 1,500 bytes, less the headers of IP, UDP and PGM. */
#define TG_FRAME_SIZE 1448
#define TG_MAX_RECORD_BODY ((size_t)64 * 1024 * 1024)

/* A message. One without a subject says that the sender misses some from here. */
struct tg_record {
	struct tg_str subject;
	struct tg_str reply;
	struct tg_str body; /* the headers, then the payload */
	size_t header_size;
};

/* All zeroes is a new stream. */
struct tg_packer {
	struct tg_buf queue;
	size_t taken; /* of the queue */
	size_t tail;  /* what is left of a record that has begun */
	uint64_t number;
	uint64_t offset;
};

/* The lengths must fit their fields. Returns false for lack of memory. */
tg_must_check bool tg_packer_add(struct tg_packer *packer,
				 const struct tg_record *record);

static inline size_t tg_packer_backlog(const struct tg_packer *packer)
{
	return packer->queue.len - packer->taken;
}

/* Returns the frame's length. Without a backlog, it is a heartbeat. */
size_t tg_packer_cut(struct tg_packer *packer, char frame[TG_FRAME_SIZE]);

/* All zeroes expects the start of a stream. */
struct tg_unpacker {
	struct tg_buf queue;
	size_t taken;
	uint64_t number; /* of the next record */
	uint64_t offset; /* of the next frame */
	bool astray;	 /* the queue does not start with a record */
};

/*
 * Takes any bytes. Returns the number of records that are lost before those of
 * this frame, or -1 if it is no frame that could come next.
 */
int64_t tg_unpacker_feed(struct tg_unpacker *unpacker, struct tg_str frame);

/* Call it until it returns false. The record lasts until the next feed. */
bool tg_unpacker_next(struct tg_unpacker *unpacker, struct tg_record *record);

#endif /* TG_FRAME_H */
