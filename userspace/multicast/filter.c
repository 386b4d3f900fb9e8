// SPDX-License-Identifier: MIT
/*
 * libpgm trusts what it reads: a short data packet aborts the process, and an
 * option of length 0 hangs it. It also reads the socket itself. So a classic
 * socket filter, which needs no privilege, admits only the few shapes that
 * gateways send.
 */
#include <linux/filter.h>
#include <netinet/udp.h>
#include <pgm/pgm.h>

#include "multicast/filter.h"
#include "multicast/frame.h"

/* Offsets count from the UDP header. */
#define TG_HEAD(member) \
	(sizeof(struct udphdr) + offsetof(struct pgm_header, member))
#define TG_BODY (sizeof(struct udphdr) + sizeof(struct pgm_header))
#define TG_NAK(member) (TG_BODY + offsetof(struct pgm_nak, member))
#define TG_NAK_END (TG_BODY + sizeof(struct pgm_nak))
#define TG_NAK_LIST (TG_NAK_END + sizeof(struct pgm_opt_length))
#define TG_DATA (TG_BODY + sizeof(struct pgm_data))
#define TG_MIN_NAK_LIST (sizeof(struct pgm_opt_header) + 1 + sizeof(uint32_t))

#define TG_FILTER_ROOM 128
#define TG_UNRESOLVED UINT8_MAX

struct tg_filter {
	struct sock_filter code[TG_FILTER_ROOM];
	uint16_t len;
};

static void tg_emit(struct tg_filter *filter, uint16_t op, uint32_t k)
{
	filter->code[filter->len++] = (struct sock_filter)BPF_STMT(op, k);
}

/* Unless the accumulator stands so to k, the next shape is tried. */
static void tg_require(struct tg_filter *filter, uint16_t relation, uint32_t k)
{
	filter->code[filter->len++] = (struct sock_filter)BPF_JUMP(
		BPF_JMP | relation, k, 0, TG_UNRESOLVED);
}

static void tg_require_field(struct tg_filter *filter, uint16_t width,
			     uint32_t offset, uint32_t value)
{
	tg_emit(filter, BPF_LD | width | BPF_ABS, offset);
	tg_require(filter, BPF_JEQ, value);
}

static void tg_require_len(struct tg_filter *filter, uint32_t len)
{
	tg_emit(filter, BPF_LD | BPF_LEN, 0);
	tg_require(filter, BPF_JEQ, len);
}

/* The field has the number of bytes from start to the end of the datagram. */
static void tg_require_rest(struct tg_filter *filter, uint16_t width,
			    uint32_t offset, uint32_t start)
{
	tg_emit(filter, BPF_LDX | BPF_LEN, 0);
	tg_emit(filter, BPF_LD | width | BPF_ABS, offset);
	tg_emit(filter, BPF_ALU | BPF_ADD, start);
	tg_require(filter, BPF_JEQ | BPF_X, 0);
}

static void tg_shape_begin(struct tg_filter *filter, uint8_t type,
			   uint8_t options)
{
	tg_require_field(filter, BPF_H, TG_HEAD(pgm_type), type << 8 | options);
}

static void tg_shape_end(struct tg_filter *filter)
{
	tg_emit(filter, BPF_RET, TG_DATA + TG_FRAME_SIZE);
	for (uint16_t i = 0; i < filter->len; i++)
		if (filter->code[i].jf == TG_UNRESOLVED)
			filter->code[i].jf = filter->len - i - 1;
}

static void tg_admit_data(struct tg_filter *filter, uint8_t type)
{
	tg_shape_begin(filter, type, 0);
	tg_require_rest(filter, BPF_H, TG_HEAD(pgm_tsdu_length), TG_DATA);
	tg_shape_end(filter);
}

static void tg_admit_fixed(struct tg_filter *filter, uint8_t type, size_t size)
{
	tg_shape_begin(filter, type, 0);
	tg_require_len(filter, TG_BODY + size);
	tg_shape_end(filter);
}

/* A request for repairs, or its confirmation: of one packet, or of a list. */
static void tg_admit_naks(struct tg_filter *filter, uint8_t type)
{
	tg_admit_fixed(filter, type, sizeof(struct pgm_nak));

	tg_shape_begin(filter, type, PGM_OPT_PRESENT | PGM_OPT_NETWORK);
	tg_require_field(filter, BPF_H, TG_NAK(nak_src_nla_afi), AFI_IP);
	tg_require_field(filter, BPF_B, TG_NAK_LIST,
			 PGM_OPT_NAK_LIST | PGM_OPT_END);
	tg_require_rest(filter, BPF_B,
			TG_NAK_LIST +
				offsetof(struct pgm_opt_header, opt_length),
			TG_NAK_LIST);
	tg_require(filter, BPF_JGE, TG_NAK_LIST + TG_MIN_NAK_LIST);
	tg_shape_end(filter);
}

int tg_filter_attach(int fd, uint32_t tag)
{
	/* A load past the end drops the datagram, too. */
	struct tg_filter filter = {
		.code = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, TG_HEAD(pgm_gsi)),
			BPF_JUMP(BPF_JMP | BPF_JEQ, tag, 1, 0),
			BPF_STMT(BPF_RET, 0),
		},
		.len = 3,
	};
	struct sock_fprog program = { .filter = filter.code };

	tg_admit_data(&filter, PGM_ODATA);
	tg_admit_data(&filter, PGM_RDATA);
	tg_admit_fixed(&filter, PGM_SPM, sizeof(struct pgm_spm));
	tg_admit_fixed(&filter, PGM_SPMR, 0);
	tg_admit_naks(&filter, PGM_NAK);
	tg_admit_naks(&filter, PGM_NCF);
	tg_emit(&filter, BPF_RET, 0);

	program.len = filter.len;
	return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program,
			  sizeof(program));
}
