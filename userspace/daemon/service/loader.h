/* SPDX-License-Identifier: MIT */
#ifndef TG_LOADER_H
#define TG_LOADER_H

#include "engines/engine.h"

/* NULL if it is not installed. An engine is never unloaded. */
const struct tg_engine *tg_engine_load(const char *name,
				       struct tg_error *error);

#endif /* TG_LOADER_H */
