// SPDX-License-Identifier: MIT
#include "libtidegate/error.h"

#include "libtidegate/tidegate.h"

struct tg_error *tg_last_error(void)
{
	static __thread struct tg_error error;

	return &error;
}

const char *tidegate_error(void)
{
	return tg_last_error()->text;
}
