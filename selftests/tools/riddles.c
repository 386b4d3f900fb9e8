// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: riddles SEED QUERIES
 *
 * Prints a line for each random table, a name and its query, and then a line
 * for each random query on those tables, after a hyphen.
 */
#include <err.h>
#include <stdio.h>

#include "lib/queries.h"

int main(int argc, char **argv)
{
	struct tg_buf out = { 0 };

	if (argc != 3)
		errx(2, "usage: riddles SEED QUERIES");
	srandom(strtoul(argv[1], NULL, 10));
	for (int i = 0; i < QUERY_TABLES; i++) {
		tg_buf_printf(&out, "%c ", 'a' + i);
		random_table(&out);
		tg_buf_add_char(&out, '\n');
	}
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		tg_buf_printf(&out, "- ");
		random_query(&out);
		tg_buf_add_char(&out, '\n');
	}
	fputs(tg_buf_cstr(&out), stdout);
	tg_buf_free(&out);
	return 0;
}
