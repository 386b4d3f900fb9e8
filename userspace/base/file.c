// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static bool tg_file_fill(int fd, struct tg_str contents)
{
	while (contents.len) {
		const ssize_t len = write(fd, contents.data, contents.len);

		if (len < 0)
			return false;
		contents.data += len;
		contents.len -= len;
	}
	return !fsync(fd);
}

/* The new name is durable only once its folder is. */
static void tg_file_sync_folder(char *path)
{
	const int fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return;
	fsync(fd);
	close(fd);
}

int tg_file_replace(const char *path, struct tg_str contents,
		    struct tg_error *error)
{
	struct stat old;
	char *draft;
	int fd, err = 0;

	/* A rename would put a file in the place of a device or a link. */
	if (!lstat(path, &old) && !S_ISREG(old.st_mode))
		return tg_fail(error, -EINVAL, "%s is not a regular file",
			       path);

	draft = tg_zalloc(strlen(path) + sizeof(".XXXXXX"));
	stpcpy(stpcpy(draft, path), ".XXXXXX");
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0 || !tg_file_fill(fd, contents) || rename(draft, path))
		err = tg_error_set_errno(error, "cannot write %s", path);
	if (fd >= 0) {
		close(fd);
		if (err)
			unlink(draft);
		else
			tg_file_sync_folder(draft);
	}
	free(draft);
	return err;
}
