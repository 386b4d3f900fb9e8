// SPDX-License-Identifier: MIT
#include <openssl/evp.h>

#include "base/base64.h"

void tg_base64_encode(struct tg_buf *out, struct tg_str bytes)
{
	char *end = tg_buf_reserve(out, (bytes.len + 2) / 3 * 4 + 1);

	if (end)
		out->len += EVP_EncodeBlock((unsigned char *)end,
					    (const unsigned char *)bytes.data,
					    (int)bytes.len);
}

/* OpenSSL's decoder knows one alphabet, and takes = anywhere for a zero. */
bool tg_base64_decode(struct tg_buf *out, struct tg_str text)
{
	struct tg_buf padded = { 0 };
	char *end;
	bool good;

	for (int i = 0; i < 2 && text.len && text.data[text.len - 1] == '=';
	     i++)
		text.len--;
	for (size_t i = 0; i < text.len; i++) {
		const char c = text.data[i];

		tg_buf_add_char(&padded, (char)(c == '-' ? '+' :
						c == '_' ? '/' :
						c == '=' ? '?' :
						c <= ' ' ? '?' :
							   c));
	}
	while (!padded.failed && padded.len % 4)
		tg_buf_add_char(&padded, '=');

	end = tg_buf_reserve(out, padded.len / 4 * 3);
	good = end && !padded.failed && text.len % 4 != 1 &&
	       EVP_DecodeBlock((unsigned char *)end,
			       (const unsigned char *)tg_buf_cstr(&padded),
			       (int)padded.len) == (int)(padded.len / 4 * 3);
	if (good)
		out->len += text.len * 3 / 4;
	if (padded.data)
		explicit_bzero(padded.data, padded.len);
	tg_buf_free(&padded);
	return good;
}
