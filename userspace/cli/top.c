// SPDX-License-Identifier: MIT
/* tidegate top: the connections, with the rate of each over the last second. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/json_writer.h"
#include "base/units.h"
#include "cli/datapath.h"

#define TG_TOP_PERIOD_MS 1000
#define TG_TOP_HEADING_LINES 4

enum tg_order {
	TG_BY_RATE,
	TG_BY_BACKLOG,
	TG_BY_STATE,
	TG_ORDERS
};

static const char *const tg_orders[] = { "rate", "backlog", "state" };

struct tg_row {
	struct tidegate_conn conn;
	uint64_t rate; /* bytes a second */
};

/* What a connection had sent when it was last seen. */
struct tg_mark {
	uint64_t id;
	uint64_t bytes;
};

struct tg_top {
	struct tidegate *tg;
	enum tg_order order;
	bool on_screen;
	struct tg_buf rows; /* of struct tg_row */
	struct tg_buf
		marks[2]; /* in order of id: the last sample's, this one's */
	uint64_t sampled_ns;
	uint64_t period_ns;
};

static volatile sig_atomic_t tg_interrupted;

static void tg_interrupt(int signal)
{
	tg_interrupted = 1;
}

static int tg_compare_marks(const void *a, const void *b)
{
	const struct tg_mark *x = a, *y = b;

	return (x->id > y->id) - (x->id < y->id);
}

static int tg_sample_conn(const struct tidegate_conn *conn, void *context)
{
	struct tg_top *top = context;
	const struct tg_mark now = { conn->id, conn->info.bytes };
	const struct tg_mark *then = bsearch(&now,
					     tg_buf_str(&top->marks[0]).data,
					     top->marks[0].len / sizeof(now),
					     sizeof(now), tg_compare_marks);
	const uint64_t sent = now.bytes - (then ? then->bytes : 0);
	const struct tg_row row = {
		*conn,
		(uint64_t)((double)sent * TG_NS_PER_S / (double)top->period_ns),
	};

	tg_buf_add(&top->rows,
		   (struct tg_str){ (const char *)&row, sizeof(row) });
	tg_buf_add(&top->marks[1],
		   (struct tg_str){ (const char *)&now, sizeof(now) });
	return 0;
}

static enum tg_exit tg_sample(struct tg_cli *cli, struct tg_top *top)
{
	const struct tg_buf spare = top->marks[0];
	const uint64_t now_ns = tg_now_ns();
	int err;

	top->marks[0] = top->marks[1];
	top->marks[1] = spare;
	top->marks[1].len = 0;
	top->rows.len = 0;
	top->period_ns = now_ns - top->sampled_ns;
	top->sampled_ns = now_ns;
	err = tidegate_conn_list(top->tg, NULL, tg_sample_conn, top);
	if (top->rows.failed || top->marks[1].failed)
		return tg_fail(&cli->error, TG_EXIT_FAILED, "out of memory");
	return tg_cli_result(cli, err);
}

static uint64_t tg_weight(const struct tg_row *row, enum tg_order order)
{
	if (order == TG_BY_BACKLOG)
		return row->conn.info.backlog;
	return order == TG_BY_STATE ? row->conn.info.state : row->rate;
}

/* The heaviest come first; a tie goes by rate, and then by age. */
static int tg_compare_rows(const void *a, const void *b, void *order)
{
	const struct tg_row *x = a, *y = b;
	const uint64_t left = tg_weight(x, *(enum tg_order *)order);
	const uint64_t right = tg_weight(y, *(enum tg_order *)order);

	if (left != right)
		return left > right ? -1 : 1;
	if (x->rate != y->rate)
		return x->rate > y->rate ? -1 : 1;
	return x->conn.id < y->conn.id ? -1 : 1;
}

/* Three digits and a prefix, such as "12.5KB". */
static struct tg_quantity tg_rounded(uint64_t bytes)
{
	static const char *const units[] = { "B", "KB", "MB", "GB", "TB", "PB" };
	struct tg_quantity result;
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < TG_ARRAY_SIZE(units); unit++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), "%.3g%s", value,
		 units[unit]);
	return result;
}

static void tg_print_totals(const struct tg_top *top, const struct tg_row *rows,
			    size_t count)
{
	size_t states[TIDEGATE_CONN_EXPIRED + 1] = { 0 };
	uint64_t rate = 0, backlog = 0;

	for (size_t i = 0; i < count; i++) {
		states[TG_MIN(rows[i].conn.info.state, TIDEGATE_CONN_EXPIRED)]++;
		rate += rows[i].rate;
		backlog += rows[i].conn.info.backlog;
	}
	printf("%zu connections: %zu active, %zu inactive, %zu expired\n",
	       count, states[TIDEGATE_CONN_ACTIVE],
	       states[TIDEGATE_CONN_INACTIVE], states[TIDEGATE_CONN_EXPIRED]);
	printf("%s/s sent, %s waiting; by %s%s\n\n", tg_rounded(rate).text,
	       tg_rounded(backlog).text, tg_orders[top->order],
	       top->on_screen ? " (r rate, b backlog, s state, q quit)" : "");
}

static void tg_list_row(struct tg_listing *listing, const struct tg_row *row)
{
	const struct tidegate_conn *conn = &row->conn;
	struct tg_table *table = &listing->table;

	if (listing->as_json) {
		tg_json_open_object(&listing->json, NULL);
		tg_json_conn(&listing->json, conn);
		tg_json_uint(&listing->json, "rate", row->rate);
		tg_json_close_object(&listing->json);
		return;
	}
	tg_table_printf(table, "%u", conn->id);
	tg_table_printf(table, "%s/s", tg_rounded(row->rate).text);
	if (conn->info.rate)
		tg_table_printf(table, "%s/s",
				tg_rounded(conn->info.rate).text);
	else
		tg_table_cell(table, TG_STR("off"));
	tg_table_printf(table, "%s", tg_rounded(conn->info.backlog).text);
	tg_table_cell(table, tg_str(tg_conn_state(conn)));
	tg_table_cell(table, tg_str(conn->class_name));
	tg_table_printf(table, "%s", tg_conn_peer(conn).text);
	tg_table_printf(table, "%s", tg_conn_local(conn).text);
	tg_table_end_row(table);
}

static enum tg_exit tg_draw(struct tg_cli *cli, struct tg_top *top)
{
	struct tg_listing listing = tg_listing_start(
		cli, "ID RATE LIMIT BACKLOG STATE CLASS PEER LOCAL");
	struct tg_row *rows = (struct tg_row *)top->rows.data;
	size_t count = top->rows.len / sizeof(*rows);
	struct winsize screen;

	if (count)
		qsort_r(rows, count, sizeof(*rows), tg_compare_rows,
			&top->order);
	if (top->on_screen)
		fputs("\033[H\033[J", stdout);
	if (!listing.as_json)
		tg_print_totals(top, rows, count);
	if (top->on_screen && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) &&
	    screen.ws_row > TG_TOP_HEADING_LINES)
		count = TG_MIN(count,
			       screen.ws_row - TG_TOP_HEADING_LINES - 1U);
	for (size_t i = 0; i < count; i++)
		tg_list_row(&listing, &rows[i]);
	return tg_listing_end(cli, &listing, 0);
}

/* Waits for a period or a key. Returns false if the user has had enough. */
static bool tg_pause(struct tg_top *top)
{
	struct pollfd keys = { STDIN_FILENO, POLLIN, 0 };
	char key;

	fflush(stdout);
	if (poll(&keys, top->on_screen, TG_TOP_PERIOD_MS) <= 0)
		return !tg_interrupted;
	if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')
		return false;
	for (int i = 0; i < TG_ORDERS; i++)
		if (key == *tg_orders[i])
			top->order = i;
	return true;
}

static enum tg_exit tg_run_frames(struct tg_cli *cli, struct tg_top *top)
{
	enum tg_exit status = TG_EXIT_DONE;

	while (status == TG_EXIT_DONE && !tg_interrupted && tg_pause(top)) {
		status = tg_sample(cli, top);
		if (status == TG_EXIT_DONE)
			status = tg_draw(cli, top);
		if (!top->on_screen)
			break;
	}
	return status;
}

/* Takes the terminal's other screen, without line wrap, and gives it back. */
static enum tg_exit tg_run_on_screen(struct tg_cli *cli, struct tg_top *top,
				     const struct termios *saved)
{
	const struct sigaction action = { .sa_handler = tg_interrupt };
	struct termios raw = *saved;
	enum tg_exit status;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	fputs("\033[?1049h\033[?7l", stdout);

	top->on_screen = true;
	status = tg_run_frames(cli, top);

	fputs("\033[?7h\033[?1049l", stdout);
	tcsetattr(STDIN_FILENO, TCSANOW, saved);
	return status;
}

static enum tg_exit tg_top(struct tg_cli *cli)
{
	struct tg_top top = { 0 };
	struct termios terminal;
	enum tg_exit status;

	while (cli->arg_count &&
	       strcmp(cli->args[0], tg_orders[top.order]) != 0)
		if (++top.order == TG_ORDERS)
			return tg_fail(&cli->error, TG_EXIT_USAGE,
				       "cannot sort by '%s'", cli->args[0]);
	status = tg_cli_result(cli, tidegate_open(&top.tg));
	if (status == TG_EXIT_DONE)
		status = tg_sample(cli, &top);
	if (status == TG_EXIT_DONE) {
		if (!cli->options[TG_OPT_JSON] && isatty(STDOUT_FILENO) &&
		    !tcgetattr(STDIN_FILENO, &terminal))
			status = tg_run_on_screen(cli, &top, &terminal);
		else
			status = tg_run_frames(cli, &top);
	}
	tidegate_close(top.tg);
	tg_buf_free(&top.rows);
	tg_buf_free(&top.marks[0]);
	tg_buf_free(&top.marks[1]);
	return status;
}

const struct tg_command tg_top_commands[] = {
	{
		.name = "top",
		.synopsis = "[rate|backlog|state] [--json]",
		.summary = "Show the busiest connections, live",
		.details =
			"Without a terminal, or with --json, it measures for a second, prints every\n"
			"connection and exits.",
		.example = "tidegate top backlog",
		.options = TG_TAKES(JSON),
		.max_args = 1,
		.run = tg_top,
	},
	{ 0 },
};
