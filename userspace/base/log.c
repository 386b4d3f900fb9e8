// SPDX-License-Identifier: MIT
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buf.h"

void tg_log(const char *format, ...)
{
	struct tg_buf line = { 0 };
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	tg_buf_printf(&line, "%s: ", program_invocation_short_name);
	tg_buf_add_printable(&line, tg_str(message));
	tg_buf_add_char(&line, '\n');
	fputs(tg_buf_cstr(&line), stderr);
	tg_buf_free(&line);
}
