// SPDX-License-Identifier: MIT
/*
 * The kernel and the daemon give the cause of a failure in words that suit REST
 * clients and the libraries too. This adds the next step for a user of the CLI.
 */
#include <fnmatch.h>

#include "cli/cli.h"

static const struct tg_advice {
	const char *cause; /* a shell pattern; the first that matches wins */
	const char *step;
} tg_advice[] = {
	/* clang-format off */
	{ "*no such class", "tidegate class list shows them, and class set makes one" },
	{ "*no such connection", "tidegate conn list shows them" },
	{ "*no such rule", "tidegate tag list shows them" },
	{ "*no such device", "ip link shows them" },
	{ "*it is not attached", "tidegate status shows those that are" },
	{ "*charged twice", "detach that one first" },
	{ "*still names the class", "find it with tidegate tag list, and delete it" },
	{ "*another process has the class", "tidegate class list shows which" },
	{ "*too many classes", "delete one first" },
	{ "*too many rules", "delete one, or join ports in a range" },
	{ "*the class is built in", "tidegate class set can still change it" },
	{ "cgroup: *: No such file or directory", "start its service first; systemd-cgls shows the names" },
	{ "the module has been unloaded", "modprobe sch_tidegate, and attach again" },
	{ "*cannot reach the * Permission denied", "run it as root, or as the daemon's user" },
	{ "*lost the daemon before *", "see its log, and check whether the change was made" },
	{ "the daemon does not answer: *", "see its log" },
	{ "*the user * does not exist", "tidegate user list shows them, and user add makes one" },
	{ "the user * already exists", "tidegate user passwd changes the password" },
	{ "the service * does not exist*", "tidegate service list shows them" },
	{ "the service * already exists *", "give another --version, or update it with service apply" },
	{ "the service * is stopped", "tidegate service start serves it again" },
	{ "name the version", "give --version" },
	{ "the parameter * is missing", "give a JSON object that has it, after the service's name" },
	{ "*: sqlStmt is missing", "put a statement in the file" },
	{ "sqlStmt is missing", "give --sql a statement" },
	{ "*the configuration has no \\[database *]", "check the name, or add that section and restart the daemon" },
	{ "*needs a columnar one", "name one with --database" },
	{ "*there is no table *", "tidegate table list shows them" },
	{ "no request * is running", "tidegate request list shows those that are" },
	{ "* is not a regular file", "name one, or give - for standard output" },
	{ "*Invalid Publish Subject*", "write one such as prices.eur, without * or >" },
	{ "*Invalid Subject*", "write one such as prices.eur, prices.* or 'prices.>'" },
	{ "*there is no*project*", "tidegate bus projects shows them" },
	{ "no one is subscribed to *", "tidegate bus subjects shows what is wanted" },
	{ "no client '*' is connected", "tidegate bus clients shows those that are" },
	{ "no server '*' is connected", "tidegate bus links shows those that are" },
	/* clang-format on */
};

const char *tg_advice_for(const char *cause)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_advice); i++)
		if (!fnmatch(tg_advice[i].cause, cause, 0))
			return tg_advice[i].step;
	return NULL;
}
