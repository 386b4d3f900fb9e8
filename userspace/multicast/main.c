// SPDX-License-Identifier: MIT
/* tidegate-gms: its command line, its signals, and the order of its start. */
#include <getopt.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/units.h"
#include "daemon/process.h"
#include "multicast/gms.h"

#define TG_EXIT_USAGE 2

static const char tg_usage[] =
	"usage: tidegate-gms [--command FILE.cm] [--check]\n"
	"\n"
	"Carries one group's messages between a bus and reliable multicast, in the\n"
	"foreground.\n"
	"\n"
	"  --command FILE.cm  the options; by default, rtgms.cm\n"
	"  --check            only check them, and show the outcome\n"
	"  --version          only print the version\n"
	"\n"
	"Example:\n"
	"  tidegate-gms --command /etc/tidegate/rtgms.cm\n";

static const int tg_signals[] = { SIGHUP, SIGINT, SIGTERM };

struct tg_program {
	const char *path;
	bool check;
	uv_signal_t signals[TG_ARRAY_SIZE(tg_signals)];
	struct tg_gms gms;
};

static void tg_program_read_options(struct tg_program *program, int argc,
				    char **argv)
{
	static const struct option options[] = {
		{ "command", required_argument, NULL, 'm' },
		{ "check", no_argument, NULL, 'k' },
		{ "version", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int found;

	/* SmartSockets writes -command. */
	while ((found = getopt_long_only(argc, argv, "h", options, NULL)) ==
		       'm' ||
	       found == 'k') {
		if (found == 'm')
			program->path = optarg;
		else
			program->check = true;
	}
	if (found == 'h' || found == 'v') {
		fputs(found == 'h' ? tg_usage : "tidegate-gms " TG_VERSION "\n",
		      stdout);
		exit(EXIT_SUCCESS);
	}
	if (found == '?' || optind < argc) {
		fputs(tg_usage, stderr);
		exit(TG_EXIT_USAGE);
	}
}

static void tg_program_reload(struct tg_program *program)
{
	struct tg_gms *gms = &program->gms;
	struct tg_gms_config wanted = { 0 };
	struct tg_error error;
	int err = tg_gms_config_read(&wanted, program->path, &error);

	for (const struct tg_option *option = tg_gms_options;
	     !err && option->name; option++)
		if (option->offset - offsetof(struct tg_gms_config,
					      bucket_text) >=
			    sizeof(wanted.bucket_text) &&
		    !tg_option_equal(option, &gms->config, &wanted))
			err = tg_fail(&error, -EBUSY,
				      "a new %s needs a restart", option->name);
	if (err || tg_limit_set(&gms->limit, &wanted.bucket, &error))
		tg_log("cannot reload, so nothing changes: %s", error.text);
	else
		tg_log("reloaded");
	tg_options_free(tg_gms_options, &wanted);
}

static void tg_program_signalled(uv_signal_t *handle, int number)
{
	struct tg_program *program = handle->data;

	if (number == SIGHUP)
		tg_program_reload(program);
	else
		tg_gms_stop(&program->gms);
}

static int tg_program_run(struct tg_program *program,
			  const struct tg_account *account,
			  struct tg_error *error)
{
	struct tg_gms *gms = &program->gms;
	int err = tg_gms_open(gms, account->uid, error);

	if (!err)
		err = tg_drop_privilege(account, error);
	if (err)
		return err;

	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_signals); i++) {
		uv_signal_init(&gms->loop.uv, &program->signals[i]);
		program->signals[i].data = program;
		uv_signal_start(&program->signals[i], tg_program_signalled,
				tg_signals[i]);
	}
	tg_loop_run(&gms->loop);
	tg_gms_close(gms);
	return 0;
}

static void tg_show_subjects(const char *verb, const char *subjects)
{
	struct tg_str rest = tg_str(subjects), word;

	while ((word = tg_str_word(&rest)).len)
		printf("%s %.*s\n", verb, (int)word.len, word.data);
}

static int tg_program_check(const struct tg_gms_config *config,
			    struct tg_error *error)
{
	SSL_CTX *keys = tg_login_keys(config, error);

	if (!keys)
		return -EINVAL;
	SSL_CTX_free(keys);
	printf("group %s\n", config->group);
	printf("channel to %s, limit %s\n", config->server_names,
	       tg_format_rate(config->bucket.value[TIDEGATE_SET_RATE]).text);
	printf("multicast to %s on %s, limit %s\n",
	       tg_address_format(&config->address).text, config->interface,
	       tg_format_rate(config->rate).text);
	tg_show_subjects("send", config->send_subjects);
	tg_show_subjects("receive", config->receive_subjects);
	return 0;
}

int main(int argc, char **argv)
{
	static struct tg_program program = { .path = "rtgms.cm" };
	struct tg_gms_config *config = &program.gms.config;
	struct tg_account account;
	struct tg_error error;
	int err;

	tg_program_read_options(&program, argc, argv);
	err = tg_gms_config_read(config, program.path, &error);
	if (!err && tg_account_find(config->run_as, &account, &error))
		err = tg_fail(
			&error, -ENOENT,
			"Run_As: there is no user %s; add one with useradd --system",
			config->run_as);
	if (!err)
		err = program.check ?
			      tg_program_check(config, &error) :
			      tg_program_run(&program, &account, &error);
	if (err)
		tg_log("%s", error.text);
	tg_options_free(tg_gms_options, config);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
