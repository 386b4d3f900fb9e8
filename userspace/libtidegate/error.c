// SPDX-License-Identifier: MIT
#include "libtidegate/error.h"

#include <stdarg.h>
#include <stdio.h>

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

int tg_blame(int err, const char *format, ...)
{
	struct tg_error context;
	va_list args;

	if (err >= 0)
		return err;
	va_start(args, format);
	vsnprintf(context.text, sizeof(context.text), format, args);
	va_end(args);
	tg_error_prefix(tg_last_error(), "%s", context.text);
	return err;
}
