/* SPDX-License-Identifier: MIT */
#ifndef TG_FILTER_H
#define TG_FILTER_H

#include "base/util.h"

/*
 * Has the kernel drop each datagram for this UDP socket but the packets that a
 * gateway sends, and whose global source id starts with tag. Fails as
 * setsockopt() does.
 */
tg_must_check int tg_filter_attach(int fd, uint32_t tag);

#endif /* TG_FILTER_H */
