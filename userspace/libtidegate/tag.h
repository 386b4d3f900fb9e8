/* SPDX-License-Identifier: MIT */
#ifndef TG_LIB_TAG_H
#define TG_LIB_TAG_H

#include "libtidegate/netlink.h"

/*
 * Builds a tagger from the module's rules, puts it on every queue of the
 * namespace, and has the connections adopted and tagged again.
 */
int tg_tag_refresh(struct tidegate *tg);

/* Fails as that would if this process cannot load a tagger. */
tg_must_check int tg_tag_try_load(struct tidegate *tg);

#endif /* TG_LIB_TAG_H */
