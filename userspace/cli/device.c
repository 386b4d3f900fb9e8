// SPDX-License-Identifier: MIT
/* tidegate attach, detach and status */
#include "base/json_writer.h"
#include "cli/datapath.h"
#include "libtidegate/counters.h"

struct tg_report {
	struct tg_cli *cli; /* its error has the latest ailment */
	struct tg_buf json;
	bool healthy;
};

static enum tg_exit tg_attach(struct tg_cli *cli)
{
	const int err = tg_cli_call(
		tidegate_attach, cli->args[0],
		cli->options[TG_OPT_REPLACE] ? TIDEGATE_REPLACE : 0);

	return tg_cli_result(cli, err);
}

static enum tg_exit tg_detach(struct tg_cli *cli)
{
	const int err = tg_cli_call(tidegate_detach, cli->args[0]);

	return tg_cli_result(cli, err);
}

static int tg_report_device(const struct tidegate_device *device, void *context)
{
	struct tg_report *report = context;

	tg_json_open_object(&report->json, device->name);
	tg_json_uint(&report->json, "queues", device->queues);
	tg_json_bool(&report->json, "complete", device->complete);
	tg_json_close_object(&report->json);
	if (!device->complete)
		report->healthy = tg_fail(
			&report->cli->error, false,
			"a queue of %s lacks the qdisc or the tagger; tidegate attach %s mends it",
			device->name, device->name);
	return 0;
}

static int tg_report_loaded(struct tg_report *report, struct tidegate *tg)
{
	struct tg_buf *out = &report->json;
	struct tidegate_status status;
	int err = tidegate_status(tg, &status);

	if (err)
		return err;
	tg_json_string(out, "version", status.version);
	tg_json_uint(out, "flows", status.flows);
	tg_json_uint(out, "max_flows", status.max_flows);
	tg_json_uint(out, "flow_size", status.flow_size);
	for (int i = 0; i < __TIDEGATE_COUNT_COUNT; i++)
		tg_json_uint(out, tg_counter_names[i], status.counters[i]);

	tg_json_open_object(out, "devices");
	err = tidegate_device_list(tg, tg_report_device, report);
	tg_json_close_object(out);
	return err;
}

static void tg_report_module(struct tg_report *report)
{
	struct tidegate *tg;
	const bool loaded = tidegate_open(&tg) == 0;

	tg_json_open_object(&report->json, "module");
	tg_json_bool(&report->json, "loaded", loaded);
	if (loaded && tg_cli_result(report->cli, tg_report_loaded(report, tg)))
		report->healthy = false;
	tg_json_close_object(&report->json);
	tidegate_close(tg);
}

static void tg_report_readiness(struct tg_report *report, struct tg_str answer)
{
	struct tg_json object, ready, fault;

	if (tg_json_parse(answer, &object, &report->cli->error)) {
		report->healthy = false;
		return;
	}
	if (tg_json_get(&object, "ready", &ready) && ready.type == TG_JSON_TRUE)
		return;
	if (!tg_json_get(&object, "fault", &fault) ||
	    fault.type != TG_JSON_STRING)
		fault.text = TG_STR("it is stopping");
	report->healthy =
		tg_fail(&report->cli->error, false,
			"the daemon is not ready: %.*s; its log says more",
			TG_STR_ARG(fault.text));
}

static void tg_report_daemon(struct tg_report *report)
{
	struct tg_cli asker = *report->cli;
	struct tg_buf answer = { 0 };
	const int err = tg_cli_daemon_status(&asker, &answer);

	if (err) {
		tg_json_open_object(&report->json, "daemon");
		tg_json_bool(&report->json, "ready", false);
		tg_json_string(&report->json, "reason", asker.error.text);
		tg_json_close_object(&report->json);
	} else {
		tg_json_raw(&report->json, "daemon", tg_buf_str(&answer));
	}
	if (!err)
		tg_report_readiness(report, tg_buf_str(&answer));
	else if (err != -ENOENT)
		report->healthy = tg_fail(&report->cli->error, false, "%s",
					  asker.error.text);
	tg_buf_free(&answer);
}

static enum tg_exit tg_status(struct tg_cli *cli)
{
	struct tg_report report = { .cli = cli, .healthy = true };
	enum tg_exit status;

	tg_json_open_object(&report.json, NULL);
	tg_report_module(&report);
	tg_report_daemon(&report);
	tg_json_close_object(&report.json);
	status = tg_cli_print(cli, &report.json);
	tg_buf_free(&report.json);
	return report.healthy ? status : TG_EXIT_FAILED;
}

const struct tg_command tg_device_commands[] = {
	{
		.name = "attach",
		.synopsis = "DEVICE [--replace]",
		.summary = "Put the data path on a network device",
		.details =
			"Nothing is limited or closed until a class says so. Connections that exist\n"
			"are adopted. --replace takes the place of a qdisc that someone configured.\n"
			"Traffic that stays on this host goes through lo.",
		.example = "tidegate attach eth0",
		.options = TG_TAKES(REPLACE),
		.min_args = 1,
		.max_args = 1,
		.run = tg_attach,
	},
	{
		.name = "detach",
		.synopsis = "DEVICE",
		.summary = "Give a device its default qdisc back",
		.example = "tidegate detach eth0",
		.min_args = 1,
		.max_args = 1,
		.run = tg_detach,
	},
	{
		.name = "status",
		.synopsis = "[--json]",
		.summary = "Show how the module and the daemon are",
		.details =
			"The exit status is 0 if whichever of them is present is healthy.",
		.example = "tidegate status --json",
		.options = TG_TAKES(JSON),
		.run = tg_status,
	},
	{ 0 },
};
