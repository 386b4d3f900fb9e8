// SPDX-License-Identifier: GPL-2.0-only
/*
 * sch_tidegate: a token bucket for each connection, and idle retention.
 * enqueue.c and dequeue.c are the packet path, idle.c is the worker, and net.h
 * has the locks.
 */
#include <linux/module.h>

#include "compat.h"
#include "end.h"
#include "event.h"
#include "message.h"
#include "qdisc.h"

static int __init tg_module_init(void)
{
	int err;

	err = tg_flow_module_init();
	if (err)
		return err;
	err = tg_lane_module_init();
	if (err)
		goto exit_flow;
	err = tg_end_module_init();
	if (err)
		goto exit_lane;
	err = tg_net_module_init();
	if (err)
		goto exit_end;
	err = tg_event_module_init();
	if (err)
		goto exit_net;
	err = genl_register_family(&tg_family);
	if (err)
		goto exit_event;
	err = register_qdisc(&tg_qdisc_ops);
	if (err)
		goto exit_family;
	return 0;

exit_family:
	genl_unregister_family(&tg_family);
exit_event:
	tg_event_module_exit();
exit_net:
	tg_net_module_exit();
exit_end:
	tg_end_module_exit();
exit_lane:
	tg_lane_module_exit();
exit_flow:
	tg_flow_module_exit();
	return err;
}

static void __exit tg_module_exit(void)
{
	unregister_qdisc(&tg_qdisc_ops);
	genl_unregister_family(&tg_family);
	tg_event_module_exit();
	tg_net_module_exit();
	tg_end_module_exit();
	tg_lane_module_exit();
	tg_flow_module_exit();
}

module_init(tg_module_init);
module_exit(tg_module_exit);

MODULE_DESCRIPTION("A token bucket for each connection, and idle retention");
MODULE_LICENSE("GPL");
MODULE_VERSION(TG_VERSION);
MODULE_ALIAS_NET_SCH("tidegate");
MODULE_ALIAS_GENL_FAMILY(TIDEGATE_GENL_NAME);
