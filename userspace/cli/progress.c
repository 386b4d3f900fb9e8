// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "cli/daemon.h"
#include "cli/progress.h"

#define TG_BAR "##############################"
#define TG_COPY_PERCENT 10
#define TG_BAR_PERIOD_US 100000

static void tg_bar_draw(struct tg_bar *bar, struct tg_str phase, long percent)
{
	const long width = sizeof(TG_BAR) - 1;

	bar->percent = TG_MIN(TG_MAX(bar->percent, percent), 100);
	if (bar->shown)
		fprintf(stderr, "\r[%-*.*s] %3ld%% %4ju s  %.*s\033[K",
			(int)width, (int)(bar->percent * width / 100), TG_BAR,
			bar->percent,
			(uintmax_t)((tg_now_ns() - bar->start_ns) /
				    TG_NS_PER_S),
			TG_STR_ARG(phase));
}

void tg_bar_start(struct tg_bar *bar, const struct tg_cli *cli)
{
	*bar = (struct tg_bar){ .shown = isatty(STDERR_FILENO),
				.start_ns = tg_now_ns(),
				.cli = *cli };
}

void tg_bar_copied(struct tg_bar *bar, uint64_t bytes, uint64_t size)
{
	tg_bar_draw(bar, TG_STR("copying"),
		    bytes <= size ?
			    (long)(bytes * TG_COPY_PERCENT / (size + 1)) :
			    0);
}

static void tg_bar_update(struct tg_bar *bar, struct tg_str text)
{
	struct tg_json reply, rows, row, phase, percent;
	struct tg_json_iter iter;

	if (tg_json_parse(text, &reply, &bar->cli.error) ||
	    !tg_json_get(&reply, "rows", &rows))
		return;
	iter = tg_json_members(&rows);
	if (tg_json_next(&iter, NULL, &row) &&
	    tg_json_get(&row, "phase", &phase) &&
	    tg_json_get(&row, "percent", &percent))
		tg_bar_draw(bar, phase.text,
			    TG_COPY_PERCENT +
				    strtol(percent.text.data, NULL, 10) *
					    (100 - TG_COPY_PERCENT) / 100);
}

static void *tg_bar_follower(void *context)
{
	struct tg_bar *bar = context;

	while (!usleep(TG_BAR_PERIOD_US) && !TG_READ_ONCE(bar->ended)) {
		struct tg_buf reply = { 0 };

		if (!tg_query_command(&bar->cli, tg_buf_str(&bar->question),
				      &reply))
			tg_bar_update(bar, tg_buf_str(&reply));
		tg_buf_free(&reply);
	}
	return NULL;
}

void tg_bar_follow(struct tg_bar *bar, struct tg_str path)
{
	tg_json_open_object(&bar->question, NULL);
	tg_json_string(&bar->question, "command", "progress");
	tg_json_str(&bar->question, "path", path);
	tg_json_close_object(&bar->question);
	bar->following = bar->shown && !pthread_create(&bar->follower, NULL,
						       tg_bar_follower, bar);
}

void tg_bar_end(struct tg_bar *bar)
{
	TG_WRITE_ONCE(bar->ended, true);
	if (bar->following)
		pthread_join(bar->follower, NULL);
	if (bar->shown)
		fputs("\r\033[K", stderr);
	tg_buf_free(&bar->question);
}
