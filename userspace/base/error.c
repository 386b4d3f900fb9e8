// SPDX-License-Identifier: MIT
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void tg_error_append(struct tg_error *error, const char *cause)
{
	size_t len = strlen(error->text);

	snprintf(error->text + len, sizeof(error->text) - len, ": %s", cause);
}

void tg_error_set(struct tg_error *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
}

int tg_error_set_errno(struct tg_error *error, const char *format, ...)
{
	int code = errno ? errno : EIO;
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	tg_error_append(error, strerror(code));
	return -code;
}

void tg_error_prefix(struct tg_error *error, const char *format, ...)
{
	const struct tg_error cause = *error;
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	tg_error_append(error, cause.text);
}
