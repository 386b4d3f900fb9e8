/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the tagger shares with its loader. */
#ifndef TG_BPF_TAG_H
#define TG_BPF_TAG_H

#include "uapi/tidegate.h"

struct tg_tag_rule {
	__u64 cgroup;
	__u32 peer[4]; /* already under the mask */
	__u32 mask[4];
	__u16 port_min;
	__u16 port_max;
	__u16 peer_port;
	__u8 payload;
	__u8 class_id;
};

#endif /* TG_BPF_TAG_H */
