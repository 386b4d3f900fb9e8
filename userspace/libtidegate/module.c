// SPDX-License-Identifier: MIT
/* The kernel loads the module on demand, and never says why it could not. */
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "libtidegate/netlink.h"

#define TG_NOT_LOADED "the module sch_tidegate is not loaded"

static bool tg_kernel_has(const char *release, const char *pattern)
{
	char path[256];
	glob_t found;
	bool has;

	snprintf(path, sizeof(path), "/lib/modules/%s/%s", release, pattern);
	has = !glob(path, 0, NULL, &found);
	globfree(&found);
	return has;
}

static bool tg_file_says(const char *path, const char *word)
{
	FILE *file = fopen(path, "re");
	char line[128];
	bool says;

	if (!file)
		return false;
	says = fgets(line, sizeof(line), file) && strstr(line, word);
	fclose(file);
	return says;
}

static bool tg_kernel_wants_signatures(void)
{
	static const char lockdown[] = "/sys/kernel/security/lockdown";

	return tg_file_says("/sys/module/module/parameters/sig_enforce", "Y") ||
	       tg_file_says(lockdown, "[integrity]") ||
	       tg_file_says(lockdown, "[confidentiality]");
}

int tg_module_missing(void)
{
	struct utsname kernel;
	bool by_dkms, installed;

	uname(&kernel);
	by_dkms = tg_kernel_has(kernel.release,
				"updates/dkms/sch_tidegate.ko*");
	installed = by_dkms ||
		    tg_kernel_has(kernel.release, "extra/sch_tidegate.ko*");
	if (installed && tg_kernel_wants_signatures())
		return tg_refuse(
			-ENOENT,
			TG_NOT_LOADED
			", and the kernel takes only signed ones, as under Secure Boot; %senrol DKMS's key with mokutil --import /var/lib/dkms/mok.pub, and reboot",
			by_dkms ? "" :
				  "install tidegate-dkms, which signs it, ");
	if (installed)
		return tg_refuse(-ENOENT, TG_NOT_LOADED
				 "; modprobe sch_tidegate will say why");
	if (!tg_kernel_has(kernel.release, "build/Makefile"))
		return tg_refuse(
			-ENOENT,
			TG_NOT_LOADED
			", and cannot be built without the kernel's headers; install linux-headers-%s and tidegate-dkms",
			kernel.release);
	return tg_refuse(
		-ENOENT, TG_NOT_LOADED
		", nor installed for this kernel; install tidegate-dkms, or if it is there, run dkms autoinstall");
}
