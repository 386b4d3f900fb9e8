/* SPDX-License-Identifier: MIT */
#ifndef TG_PARAMS_H
#define TG_PARAMS_H

#include "base/json_reader.h"
#include "daemon/service/template.h"

/* A request's values, in the order of its markers. All zeroes is empty. */
struct tg_params {
	struct tg_buf values;  /* an array of struct tg_value */
	struct tg_buf scratch; /* text that was not usable where it stood */
};

/*
 * Takes each value from body, an object, or from registers. They point there,
 * and into params.
 */
tg_must_check int tg_params_bind(struct tg_params *params,
				 const struct tg_template *template,
				 const struct tg_json *body,
				 const struct tg_str *registers,
				 struct tg_run *run);

void tg_params_reset(struct tg_params *params, size_t keep);

#endif /* TG_PARAMS_H */
