// SPDX-License-Identifier: MIT
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/str.h"
#include "daemon/memory.h"

#define TG_CGROUP_ROOT "/sys/fs/cgroup"

/* Applies the file of a group and of each one above it. */
static void tg_cgroup_apply(struct tg_memory_limit *limit, const char *root,
			    struct tg_str group, const char *name)
{
	for (;;) {
		char path[PATH_MAX], text[32];
		const char *slash;
		uint64_t bytes = 0;
		FILE *file;

		snprintf(path, sizeof(path), "%s%.*s/%s", root, (int)group.len,
			 group.data, name);
		file = fopen(path, "re");
		/* No limit is written as "max". */
		if (file && fgets(text, sizeof(text), file))
			bytes = strtoull(text, NULL, 10);
		if (file)
			fclose(file);
		if (bytes && bytes < limit->bytes)
			*limit = (struct tg_memory_limit){ bytes,
							   "the cgroup" };
		slash = memrchr(group.data, '/', group.len);
		if (!slash)
			return;
		group.len = slash - group.data;
	}
}

struct tg_memory_limit tg_memory_limit(void)
{
	struct tg_memory_limit limit = {
		(uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
		"the machine",
	};
	FILE *file = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX];

	if (!file)
		return limit;
	/* Each line is NUMBER:CONTROLLERS:GROUP, and version 2 names none. */
	while (fgets(line, sizeof(line), file)) {
		struct tg_str group = tg_str_trim(tg_str(line)), controllers;

		tg_str_cut(&group, ':');
		controllers = tg_str_cut(&group, ':');
		if (!controllers.len) {
			tg_cgroup_apply(&limit, TG_CGROUP_ROOT, group,
					"memory.max");
			tg_cgroup_apply(&limit, TG_CGROUP_ROOT, group,
					"memory.high");
		} else if (tg_str_equal(controllers, TG_STR("memory"))) {
			tg_cgroup_apply(&limit, TG_CGROUP_ROOT "/memory", group,
					"memory.limit_in_bytes");
		}
	}
	fclose(file);
	return limit;
}
