/* SPDX-License-Identifier: MIT */
#ifndef TG_LEG_H
#define TG_LEG_H

#include "daemon/net/loop.h"
#include "multicast/config.h"
#include "multicast/frame.h"

struct pgm_sk_buff_t;
struct pgm_sock_t;

/* The multicast leg: frames over PGM in UDP. Only this knows libpgm. */
struct tg_leg {
	/* Set by its owner. Frames come in order, but some may be missing. */
	void (*received)(struct tg_leg *leg, uint32_t stream,
			 struct tg_str frame);
	/* Writes the next frame and returns its length, or 0 if there is none. */
	size_t (*fill)(struct tg_leg *leg, char frame[TG_FRAME_SIZE]);

	uint32_t stream; /* names what this process sends; random, and never 0 */
	bool sends;
	struct pgm_sock_t *pgm;
	int fd;
	int repair_fd;
	int timer_fd;
	struct tg_loop *loop;
	uv_poll_t poll;
	uv_poll_t timer;
	struct tg_deferred turn;
	struct pgm_sk_buff_t *packet; /* the next to send; libpgm keeps it then */
};

/* Reads nothing before the loop runs. */
tg_must_check int tg_leg_open(struct tg_leg *leg, struct tg_loop *loop,
			      const struct tg_gms_config *config,
			      struct tg_error *error);

/* Has fill() called as soon as the rate allows. */
static inline void tg_leg_wake(struct tg_leg *leg)
{
	tg_loop_defer(leg->loop, TG_PHASE_WORK, &leg->turn);
}

/* After the loop is destroyed. */
void tg_leg_close(struct tg_leg *leg);

#endif /* TG_LEG_H */
