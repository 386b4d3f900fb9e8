// SPDX-License-Identifier: MIT
/* Names stay as JSON wrote them, which is also how dot quotes a string. */
#include <stdio.h>

#include "cli/bus_routes.h"
#include "cli/print.h"

#define TG_NAME_ARG(value) TG_STR_ARG((value).text)

struct tg_route {
	struct tg_json server;
	struct tg_json hops;
	struct tg_json path;
	struct tg_json links;
	struct tg_json uplink;
};

static bool tg_next_route(struct tg_json_iter *rows, struct tg_route *route)
{
	struct tg_json row;

	return tg_json_next(rows, NULL, &row) &&
	       tg_json_get(&row, "server", &route->server) &&
	       tg_json_get(&row, "hops", &route->hops) &&
	       tg_json_get(&row, "path", &route->path) &&
	       tg_json_get(&row, "links", &route->links) &&
	       tg_json_get(&row, "uplink", &route->uplink);
}

static void tg_table_names(struct tg_table *table, const struct tg_json *names,
			   const char *between)
{
	struct tg_json_iter iter = tg_json_members(names);
	struct tg_buf text = { 0 };
	struct tg_json name;

	while (tg_json_next(&iter, NULL, &name))
		tg_buf_printf(&text, "%s%.*s", text.len ? between : "",
			      TG_NAME_ARG(name));
	tg_table_cell(table, text.len ? tg_buf_str(&text) : TG_STR("-"));
	tg_buf_free(&text);
}

static enum tg_exit tg_print_route_table(struct tg_cli *cli,
					 const struct tg_json *rows)
{
	static const char *const titles[] = { "SERVER", "HOPS", "PATH", "LINKS",
					      "UPLINK" };
	struct tg_json_iter iter = tg_json_members(rows);
	struct tg_table table = { 0 };
	struct tg_route route;

	for (size_t i = 0; i < TG_ARRAY_SIZE(titles); i++)
		tg_table_cell(&table, tg_str(titles[i]));
	tg_table_end_row(&table);
	while (tg_next_route(&iter, &route)) {
		tg_table_json_cell(&table, &route.server);
		tg_table_json_cell(&table, &route.hops);
		tg_table_names(&table, &route.path, " > ");
		tg_table_names(&table, &route.links, ",");
		tg_table_json_cell(&table, &route.uplink);
		tg_table_end_row(&table);
	}
	return tg_table_print(cli, &table);
}

/* The server before the last of a path; false if that is this one. */
static bool tg_route_parent(const struct tg_route *route,
			    struct tg_json *parent)
{
	struct tg_json_iter iter = tg_json_members(&route->path);
	struct tg_json name, last = { 0 };

	*parent = last;
	for (; tg_json_next(&iter, NULL, &name); last = name)
		*parent = last;
	return parent->text.len;
}

static bool tg_route_is_own(const struct tg_route *route)
{
	return tg_str_equal(route->hops.text, TG_STR("0"));
}

static void tg_print_node(const struct tg_route *route,
			  const struct tg_json *own)
{
	struct tg_json_iter links = tg_json_members(&route->links);
	struct tg_json parent, name;

	printf("\t\"%.*s\"%s;\n", TG_NAME_ARG(route->server),
	       tg_route_is_own(route) ? " [style=bold]" : "");
	if (!tg_route_parent(route, &parent))
		parent = *own;
	while (tg_json_next(&links, NULL, &name))
		printf("\t\"%.*s\" -- \"%.*s\"%s;\n",
		       TG_NAME_ARG(route->server), TG_NAME_ARG(name),
		       tg_str_equal(name.text, parent.text) ? " [style=bold]" :
							      "");
	if (route->uplink.type != TG_JSON_STRING)
		return;
	printf("\t\"NATS: %.*s\" [shape=box];\n", TG_NAME_ARG(route->uplink));
	printf("\t\"%.*s\" -- \"NATS: %.*s\" [style=dashed];\n",
	       TG_NAME_ARG(route->server), TG_NAME_ARG(route->uplink));
}

/* Both ends list a link, and a strict graph merges the two. */
static enum tg_exit tg_print_graph(struct tg_cli *cli,
				   const struct tg_json *rows)
{
	struct tg_json_iter iter = tg_json_members(rows);
	struct tg_json own = { 0 };
	struct tg_route route;

	while (tg_next_route(&iter, &route))
		if (tg_route_is_own(&route))
			own = route.server;
	puts("strict graph bus {");
	for (iter = tg_json_members(rows); tg_next_route(&iter, &route);)
		tg_print_node(&route, &own);
	if (puts("}") < 0 || fflush(stdout)) {
		tg_error_set_errno(&cli->error, "cannot write the output");
		return TG_EXIT_FAILED;
	}
	return TG_EXIT_DONE;
}

enum tg_exit tg_print_routes(struct tg_cli *cli, const struct tg_json *rows)
{
	return cli->options[TG_OPT_DOT] ? tg_print_graph(cli, rows) :
					  tg_print_route_table(cli, rows);
}
