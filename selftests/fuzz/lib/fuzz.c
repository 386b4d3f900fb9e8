// SPDX-License-Identifier: GPL-2.0-only
#include <stdio.h>

#include "fuzz/lib/fuzz.h"
#include "lib/dice.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz((struct tg_str){ (const char *)data, size });
	return 0;
}

/* Standard error has the product's log, and is closed. */
void fuzz_fail(const char *file, int line, const char *claim)
{
	printf("%s:%d: it is not so that %s\n", file, line, claim);
	fflush(stdout);
	abort();
}

static struct tg_str take(struct tg_str *input, size_t len)
{
	const struct tg_str start = { input->data, TG_MIN(len, input->len) };

	input->data += start.len;
	input->len -= start.len;
	return start;
}

uint8_t fuzz_byte(struct tg_str *input)
{
	return input->len ? *take(input, 1).data : 0;
}

struct tg_str fuzz_part(struct tg_str *input)
{
	const char *end = memmem(input->data, input->len, "~~", 2);
	const struct tg_str part =
		take(input, end ? (size_t)(end - input->data) : input->len);

	take(input, 2);
	return part;
}

struct tg_str fuzz_piece(struct tg_str *input, size_t most, uint64_t *dice)
{
	return take(input, most ? 1 + dice_below(dice, most) : input->len);
}

struct tg_str fuzz_copy(struct tg_str bytes)
{
	char *copy = malloc(bytes.len);

	require(copy);
	memcpy(copy, bytes.data, bytes.len);
	return (struct tg_str){ copy, bytes.len };
}
