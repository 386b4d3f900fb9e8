/* SPDX-License-Identifier: MIT */
/* What the daemon offers an engine: its buffer pools and its other databases. */
#ifndef TG_HOST_H
#define TG_HOST_H

#include "base/buffer_pool.h"
#include "engines/engine.h"

/* A database, as one that lends sessions. */
struct tg_lender {
	const struct tg_engine *engine;
	unsigned int max_streams;
	unsigned int streams; /* in use; the borrowers count them, atomically */
};

struct tg_loan {
	struct tg_session *session; /* of TG_ROLE_WORKER; NULL: none */
	bool was_idle;		    /* so it may have been lost unnoticed */
	void *owner;
};

/* Any thread may call these. The first two return NULL for an unknown name. */
struct tg_host {
	struct tg_buffer_pool *(*pool)(struct tg_host *host, const char *name);
	struct tg_lender *(*lender)(struct tg_host *host, const char *name);

	/* Bytes of the machine's or cgroup's beside the pools; 0: there are none. */
	uint64_t (*spare_memory)(struct tg_host *host);

	/* Takes run for its deadline and error alone. */
	int (*borrow)(struct tg_lender *lender, struct tg_run *run,
		      struct tg_loan *loan);
	/* The session must be as it came, or broken. Harmless without one. */
	void (*give_back)(struct tg_loan *loan);
};

#endif /* TG_HOST_H */
