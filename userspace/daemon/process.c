// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/capability.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/str.h"
#include "daemon/process.h"

int tg_account_find(const char *name, struct tg_account *account,
		    struct tg_error *error)
{
	const struct passwd *entry;

	*account = (struct tg_account){ NULL, geteuid(), getegid() };
	if (!name[0])
		return 0;
	entry = getpwnam(name);
	if (!entry)
		return tg_fail(
			error, -ENOENT,
			"[daemon] user: there is no user %s; add one with useradd --system",
			name);
	if (entry->pw_uid != account->uid)
		*account = (struct tg_account){ name, entry->pw_uid,
						entry->pw_gid };
	return 0;
}

/* Failures show when the folder itself is made. */
static void tg_make_parents(const char *folder)
{
	char *path = tg_str_dup(tg_str(folder));

	for (char *at = path; (at = strchr(at + 1, '/')) && at[1];) {
		*at = '\0';
		mkdir(path, 0755);
		*at = '/';
	}
	free(path);
}

int tg_enter_state(const char *folder, const struct tg_account *account,
		   struct tg_error *error)
{
	int fd;

	tg_make_parents(folder);
	umask(S_IRWXG | S_IRWXO);
	if (mkdir(folder, S_IRWXU) ? errno != EEXIST :
				     chown(folder, account->uid, account->gid))
		return tg_error_set_errno(
			error,
			"cannot make the state folder %s (--state picks another)",
			folder);

	fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fchdir(fd))
		return tg_error_set_errno(
			error, "cannot enter the state folder %s", folder);
	if (!flock(fd, LOCK_EX | LOCK_NB))
		return 0;
	return errno == EWOULDBLOCK ?
		       tg_fail(error, -EBUSY,
			       "another daemon runs on %s; stop it, or pick another folder with --state",
			       folder) :
		       tg_error_set_errno(error, "cannot lock %s", folder);
}

uint64_t tg_raise_file_limit(uint64_t wanted)
{
	const struct rlimit high = { wanted, wanted };
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max < wanted && !setrlimit(RLIMIT_NOFILE, &high))
		return wanted;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

static bool tg_may_seal(void)
{
	cap_flag_value_t value = CAP_CLEAR;
	cap_t held = cap_get_proc();

	cap_get_flag(held, CAP_SETPCAP, CAP_PERMITTED, &value);
	cap_free(held);
	return value == CAP_SET;
}

int tg_drop_privilege(const struct tg_account *account, struct tg_error *error)
{
	cap_t none;
	int err = 0;

	/* libcap's call keeps the capabilities, which sealing them needs. */
	if (account->name && (initgroups(account->name, account->gid) ||
			      setgid(account->gid) || cap_setuid(account->uid)))
		return tg_error_set_errno(error,
					  "only root can become the user %s",
					  account->name);

	none = cap_init();
	if ((tg_may_seal() && cap_set_mode(CAP_MODE_NOPRIV)) ||
	    cap_set_proc(none) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		err = tg_error_set_errno(error, "cannot drop the capabilities");
	cap_free(none);
	return err;
}

unsigned int tg_count_processors(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ?
		       sysconf(_SC_NPROCESSORS_ONLN) :
		       CPU_COUNT(&allowed);
}
