/* SPDX-License-Identifier: MIT */
#ifndef TG_BASE64_H
#define TG_BASE64_H

#include "base/buf.h"

/* Programs that call these link with libcrypto. */
void tg_base64_encode(struct tg_buf *out, struct tg_str bytes);

/*
 * Takes the standard alphabet or that of URLs, with or without padding.
 * Appends at most text.len bytes; returns false if text is not base64.
 */
tg_must_check bool tg_base64_decode(struct tg_buf *out, struct tg_str text);

#endif /* TG_BASE64_H */
