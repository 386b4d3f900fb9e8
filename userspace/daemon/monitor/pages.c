// SPDX-License-Identifier: MIT
#include "base/json_writer.h"
#include "daemon/gateway.h"
#include "daemon/monitor/monitor.h"

extern const char tg_status_html[];

__asm__(".pushsection .rodata\n"
	"tg_status_html:\n"
	".incbin \"userspace/daemon/monitor/status.html\"\n"
	".byte 0\n"
	".popsection");

static void tg_write_metrics(void *gateway, struct tg_buf *out)
{
	struct tg_buf text = { 0 };
	struct tg_error ignored;
	struct tg_json stats;

	tg_gateway_stats(gateway, &text);
	if (tg_json_parse(tg_buf_str(&text), &stats, &ignored))
		out->failed = true;
	else
		tg_metrics_write(&stats, out);
	tg_buf_free(&text);
}

static void tg_write_status_page(void *gateway, struct tg_buf *out)
{
	tg_buf_add(out, tg_str(tg_status_html));
}

static void tg_write_status_data(void *context, struct tg_buf *out)
{
	struct tg_gateway *gateway = context;

	tg_json_open_object(out, NULL);
	tg_json_raw(out, "status", TG_STR(""));
	tg_gateway_status(gateway, out);
	tg_json_raw(out, "stats", TG_STR(""));
	tg_gateway_stats(gateway, out);
	tg_json_open_array(out, "busiest");
	tg_datapath_busiest(&gateway->datapath, out);
	tg_json_close_array(out);
	tg_json_open_array(out, "routes");
	tg_bus_routes(&gateway->bus, out);
	tg_json_close_array(out);
	tg_json_close_object(out);
}

const struct tg_page tg_monitor_pages[] = {
	{ .path = "/metrics",
	  .headers =
		  "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n",
	  .write = tg_write_metrics },
	{ .path = "/status",
	  .headers =
		  "Content-Type: text/html; charset=utf-8\r\n"
		  "Content-Security-Policy: default-src 'none'; connect-src 'self';"
		  " script-src 'unsafe-inline'; style-src 'unsafe-inline';"
		  " img-src data:; frame-ancestors 'none'\r\n",
	  .for_admins = true,
	  .write = tg_write_status_page },
	{ .path = "/status.json",
	  .headers =
		  "Content-Type: application/json\r\nCache-Control: no-store\r\n",
	  .for_admins = true,
	  .write = tg_write_status_data },
	{ 0 },
};
