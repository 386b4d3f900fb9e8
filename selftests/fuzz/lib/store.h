/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef FUZZ_STORE_H
#define FUZZ_STORE_H

#include "engines/columnar/rowset.h"
#include "fuzz/lib/fuzz.h"

/* Work on a store that has only its scratch folder, the current one. */
struct tg_work work_begin(struct tg_host *host);

/* Each byte of types picks that of a column. */
struct tg_rowset *rowset_of(struct tg_work *work, struct tg_str types);

#endif /* FUZZ_STORE_H */
