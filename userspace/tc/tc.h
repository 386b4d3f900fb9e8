/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The little that the plugin uses of tc. iproute2 installs no headers and
 * promises no ABI, so this keeps to what has not changed since 6.1.
 */
#ifndef TG_TC_H
#define TG_TC_H

#include <linux/rtnetlink.h>
#include <stdint.h>
#include <stdio.h>

struct qdisc_util {
	struct qdisc_util *next;
	const char *id;
	int (*parse_qopt)(struct qdisc_util *util, int argc, char **argv,
			  struct nlmsghdr *request, const char *device);
	int (*print_qopt)(struct qdisc_util *util, FILE *out,
			  struct rtattr *options);
	int (*print_xstats)(struct qdisc_util *util, FILE *out,
			    struct rtattr *xstats);
	void *class_operations[3];
};

/* Each returns 0 if all of text is such a value. */
int get_rate64(__u64 *bytes_per_s, const char *text);
int get_size(unsigned int *bytes, const char *text);
int get_time64(__s64 *ns, const char *text);
int get_u64(__u64 *number, const char *text, int base);

/* They print under key with tc -j, and by format without. */
#define TC_PRINT_TEXT 1
#define TC_PRINT_JSON 2
#define TC_NO_COLOR 6

int print_color_u64(int where, int color, const char *key, const char *format,
		    uint64_t value);

#endif /* TG_TC_H */
