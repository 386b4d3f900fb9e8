/* SPDX-License-Identifier: GPL-2.0-only */
/* For holding our JSON to jansson's. */
#ifndef JUDGE_H
#define JUDGE_H

#include <jansson.h>

#include "base/json_reader.h"

/* What jansson makes of the text, with each number as a real. */
json_t *judge(struct tg_str text, json_error_t *error);

/* True if it refused for a limit of its own, not of JSON's. */
bool judge_is_past_its_limits(const json_error_t *error);

/* Writes a value again, through every call of the reader and the writer. */
void rewrite_json(struct tg_buf *out, const char *key,
		  const struct tg_json *value);

#endif /* JUDGE_H */
