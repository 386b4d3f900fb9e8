/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdlib.h>

#include "base/buf.h"

/* Each target has this. The input's memory ends where it does. */
void fuzz(struct tg_str input);

void fuzz_fail(const char *file, int line, const char *claim)
	__attribute__((noreturn));

#define require(claim) \
	((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim))

/* Takes a byte off the input; 0 after the last. */
uint8_t fuzz_byte(struct tg_str *input);

/* Takes what precedes the next ~~, or else all. */
struct tg_str fuzz_part(struct tg_str *input);

/* Takes 1 to most bytes, as dice decide; or all, if most is 0. */
struct tg_str fuzz_piece(struct tg_str *input, size_t most, uint64_t *dice);

/* A copy that has no byte to spare, so that the sanitizer sees any overrun. */
struct tg_str fuzz_copy(struct tg_str bytes);

static inline void fuzz_free(struct tg_str copy)
{
	free((char *)copy.data);
}

static inline bool fuzz_has(struct tg_str bytes, struct tg_str part)
{
	return memmem(bytes.data, bytes.len, part.data, part.len);
}

#endif /* FUZZ_H */
