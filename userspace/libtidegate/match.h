/* SPDX-License-Identifier: MIT */
#ifndef TG_LIB_MATCH_H
#define TG_LIB_MATCH_H

#include <linux/types.h>

#include "base/util.h"

/* The id of the cgroup whose folder is at this absolute path. */
tg_must_check int tg_cgroup_id(const char *path, __u64 *id);

/* Sets the first bits of an IPv6 address. */
void tg_prefix_mask(__u32 *mask, unsigned int bits);

#endif /* TG_LIB_MATCH_H */
