// SPDX-License-Identifier: MIT
#include <endian.h>

#include "multicast/frame.h"

/* A queue that has held a large message gives the memory back. */
#define TG_QUEUE_KEEP ((size_t)4 * 1024 * 1024)

struct tg_frame_head {
	uint16_t version;
	uint16_t tail;
	uint64_t number;
	uint64_t offset;
} __attribute__((packed));

struct tg_record_head {
	uint16_t subject_len;
	uint16_t reply_len;
	uint32_t header_size;
	uint32_t size;
} __attribute__((packed));

/* Needs only the head at data. Returns the length of the whole record. */
static size_t tg_record_read(const char *data, struct tg_record *record)
{
	struct tg_record_head head;

	memcpy(&head, data, sizeof(head));
	record->subject.len = be16toh(head.subject_len);
	record->reply.len = be16toh(head.reply_len);
	record->header_size = be32toh(head.header_size);
	record->body.len = be32toh(head.size);
	return sizeof(head) + record->subject.len + record->reply.len +
	       record->body.len;
}

/* Forgets the taken bytes, once that moves no more than it frees. */
static void tg_queue_trim(struct tg_buf *queue, size_t *taken)
{
	const size_t left = queue->len - *taken;

	if (*taken < left)
		return;
	if (left) {
		memcpy(queue->data, queue->data + *taken, left);
		queue->len = left;
	} else {
		tg_buf_reset(queue, TG_QUEUE_KEEP);
	}
	*taken = 0;
}

bool tg_packer_add(struct tg_packer *packer, const struct tg_record *record)
{
	const struct tg_record_head head = {
		htobe16(record->subject.len),
		htobe16(record->reply.len),
		htobe32(record->header_size),
		htobe32(record->body.len),
	};
	struct tg_buf *queue = &packer->queue;

	if (!tg_buf_reserve(queue, sizeof(head) + record->subject.len +
					   record->reply.len +
					   record->body.len))
		return false;
	tg_buf_add(queue, (struct tg_str){ (const char *)&head, sizeof(head) });
	tg_buf_add(queue, record->subject);
	tg_buf_add(queue, record->reply);
	tg_buf_add(queue, record->body);
	return true;
}

size_t tg_packer_cut(struct tg_packer *packer, char frame[TG_FRAME_SIZE])
{
	const char *bytes = tg_buf_str(&packer->queue).data + packer->taken;
	const size_t len = TG_MIN(tg_packer_backlog(packer),
				  TG_FRAME_SIZE - sizeof(struct tg_frame_head));
	const struct tg_frame_head head = {
		htobe16(TG_FRAME_VERSION),
		htobe16(TG_MIN(packer->tail, len)),
		htobe64(packer->number),
		htobe64(packer->offset),
	};
	struct tg_record record;

	memcpy(mempcpy(frame, &head, sizeof(head)), bytes, len);
	for (; packer->tail < len; packer->number++)
		packer->tail += tg_record_read(bytes + packer->tail, &record);
	packer->tail -= len;
	packer->offset += len;
	packer->taken += len;
	tg_queue_trim(&packer->queue, &packer->taken);
	return sizeof(head) + len;
}

static void tg_unpacker_go_astray(struct tg_unpacker *unpacker)
{
	tg_buf_free(&unpacker->queue);
	unpacker->taken = 0;
	unpacker->astray = true;
}

int64_t tg_unpacker_feed(struct tg_unpacker *unpacker, struct tg_str frame)
{
	struct tg_frame_head head;
	uint64_t number, offset;
	int64_t lost = 0;
	size_t tail;

	if (frame.len < sizeof(head))
		return -1;
	memcpy(&head, frame.data, sizeof(head));
	frame = (struct tg_str){ frame.data + sizeof(head),
				 frame.len - sizeof(head) };
	tail = be16toh(head.tail);
	number = be64toh(head.number);
	offset = be64toh(head.offset);
	if (be16toh(head.version) != TG_FRAME_VERSION || tail > frame.len ||
	    number < unpacker->number || number > INT64_MAX ||
	    offset < unpacker->offset)
		return -1;

	if (offset != unpacker->offset)
		tg_unpacker_go_astray(unpacker);
	unpacker->offset = offset + frame.len;
	if (unpacker->astray) {
		lost = (int64_t)(number - unpacker->number);
		unpacker->number = number;
		unpacker->astray = tail == frame.len;
		frame = (struct tg_str){ frame.data + tail, frame.len - tail };
	}
	tg_queue_trim(&unpacker->queue, &unpacker->taken);
	tg_buf_add(&unpacker->queue, frame);
	if (unpacker->queue.failed)
		tg_unpacker_go_astray(unpacker);
	return lost;
}

bool tg_unpacker_next(struct tg_unpacker *unpacker, struct tg_record *record)
{
	const char *at = tg_buf_str(&unpacker->queue).data + unpacker->taken;
	const size_t left = unpacker->queue.len - unpacker->taken;
	size_t len;

	if (left < sizeof(struct tg_record_head))
		return false;
	len = tg_record_read(at, record);
	if (record->body.len > TG_MAX_RECORD_BODY ||
	    record->header_size > record->body.len) {
		tg_unpacker_go_astray(unpacker);
		return false;
	}
	if (left < len)
		return false;

	record->subject.data = at + sizeof(struct tg_record_head);
	record->reply.data = record->subject.data + record->subject.len;
	record->body.data = record->reply.data + record->reply.len;
	unpacker->taken += len;
	unpacker->number++;
	return true;
}
