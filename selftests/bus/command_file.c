// SPDX-License-Identifier: GPL-2.0-only
#include <kselftest_harness.h>
#include <sys/mman.h>

#include "base/command_file.h"

struct settings {
	uint64_t count, size, time;
	bool flag;
	char *names;
};

static const struct tg_option options[] = {
	{ "max_client_conns", TG_OPTION_COUNT, offsetof(struct settings, count),
	  "7" },
	{ "client_max_buffer", TG_OPTION_SIZE, offsetof(struct settings, size),
	  "0" },
	{ "read_timeout", TG_OPTION_TIME, offsetof(struct settings, time),
	  "0" },
	{ "msg_send", TG_OPTION_FLAG, offsetof(struct settings, flag), "yes" },
	{ "names", TG_OPTION_TEXT, offsetof(struct settings, names), "" },
	{ 0 },
};

/* The settings and the notes, or the error. */
static const char *outcome(struct tg_str text)
{
	const int fd = memfd_create("cm", 0);
	struct settings settings = { 0 };
	struct tg_buf notes = { 0 };
	static struct tg_error error;

	dup2(fd, 99);
	close(fd);
	if (write(99, text.data, text.len) < 0)
		return "cannot write";
	tg_options_init(options, &settings);
	if (!tg_command_file_read("/dev/fd/99", options, &settings, &notes,
				  &error))
		tg_error_set(&error, "%ju %ju %ju %d [%s]%s",
			     (uintmax_t)settings.count,
			     (uintmax_t)settings.size,
			     (uintmax_t)(settings.time / TG_NS_PER_MS),
			     settings.flag, settings.names,
			     tg_buf_cstr(&notes));
	tg_options_free(options, &settings);
	tg_buf_free(&notes);
	return error.text;
}

TEST(files_as_people_type_them)
{
	static const char *const files[] = {
		"setopt max_client_conns 200\nsetopt client_max_buffer 1000\n"
		"setopt read_timeout 0.5\nsetopt msg_send false\n",
		"\xef\xbb\xbfSETOPT Max_Client_Conns\t200.0  \r\n\r\n"
		"\tSetOpt Client_Max_Buffer 1000.00\r\n"
		"setopt READ_TIMEOUT .5\r\nsetopt msg_send FALSE",
		"/* one\n * setopt names no\n */ setopt max_client_conns 200/* x */\n"
		"// setopt names no\n# setopt names no\n(* setopt names no *)\n"
		"setopt client_max_buffer /* bytes */ 1000 // more\n"
		"setopt read_timeout \\\r\n \"0.5\" /* it's\n long */\n"
		"setopt msg_send 0\n",
		"setopt names x\nunsetopt names\nsetopt max_client_conns 1\n"
		"setopt max_client_conns 200\nsetopt client_max_buffer 1KB\n"
		"setopt read_timeout 500 ms\nsetopt msg_send no\n"
		"setopt names UNKNOWN\n",
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(files); i++)
		EXPECT_STREQ("200 1000 500 0 []", outcome(tg_str(files[i])));
}

TEST(values_that_look_like_comments)
{
	EXPECT_STREQ("7 0 0 1 [/*]", outcome(TG_STR("setopt names /*\n")));
	EXPECT_STREQ("7 0 0 1 [/a/*, /*/b/*/c]",
		     outcome(TG_STR("setopt names /a/*, /*/b/*/c /* x */\n")));
	EXPECT_STREQ("7 0 0 1 [nats://a /* b */]",
		     outcome(TG_STR("setopt names nats://a \"/* b */\"")));
}

TEST(what_does_not_apply_is_listed)
{
	EXPECT_STREQ(
		"7 0 0 1 []"
		"/dev/fd/99:1: Udp_Broadcast_Timeout does not apply here\n"
		"/dev/fd/99:3: the command setnopt does not apply here\n"
		"/dev/fd/99:4: read_timout does not apply here; did you mean read_timeout?\n",
		outcome(TG_STR("setopt Udp_Broadcast_Timeout 5\n\n"
			       "setnopt x names y\nsetopt read_timout 1\n")));
}

TEST(errors_name_the_line_and_the_cause)
{
	const struct {
		struct tg_str text;
		const char *cause;
	} cases[] = {
		{ TG_STR("\nsetopt read_timeout soon"),
		  ":2: read_timeout: 'soon'" },
		{ TG_STR("setopt client_max_buffer 10,000"), "'10,000'" },
		{ TG_STR("setopt max_client_conns 1.5"), "'1.5'" },
		{ TG_STR("setopt max_client_conns -1"), "'-1'" },
		{ TG_STR("setopt read_timeout"), "takes a name and a value" },
		{ TG_STR("read_timeout 5"), "write setopt read_timeout VALUE" },
		{ TG_STR("\n\n/* open\n"), ":3: the comment has no */" },
		{ TG_STR("setopt names \"a\nb\""), "closing quote" },
		{ TG_STR("source 99"), "in a circle" },
		{ TG_STR("source none.cm"), ":1: cannot open /dev/fd/none.cm" },
		{ TG_STR("\xff\xfe#\0 \0"), "UTF-16" },
		{ TG_STR("setopt names a\rsetopt names b\r"), "CR alone" },
	};

	for (size_t i = 0; i < TG_ARRAY_SIZE(cases); i++) {
		const char *text = outcome(cases[i].text);

		EXPECT_NE(NULL, strstr(text, cases[i].cause))
		TH_LOG("case %zu: %s", i, text);
	}
}

TEST_HARNESS_MAIN
