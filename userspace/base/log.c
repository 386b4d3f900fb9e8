// SPDX-License-Identifier: MIT
#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include "base/buf.h"

/* Children inherit the variable, so it counts only if it names this stream. */
static bool tg_log_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat file;
	char own[64];

	if (!stream || fstat(STDERR_FILENO, &file))
		return false;
	snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)file.st_dev,
		 (uintmax_t)file.st_ino);
	return strcmp(own, stream) == 0;
}

void tg_log_at(enum tg_log_level level, const char *format, ...)
{
	struct tg_buf line = { 0 };
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	if (tg_log_is_journal())
		tg_buf_printf(&line, "<%d>",
			      level == TG_LOG_ERROR ? LOG_ERR : LOG_NOTICE);
	else
		tg_buf_printf(&line, "%s: ", program_invocation_short_name);
	tg_buf_add_printable(&line, tg_str(message));
	tg_buf_add_char(&line, '\n');
	fputs(tg_buf_cstr(&line), stderr);
	tg_buf_free(&line);
}
