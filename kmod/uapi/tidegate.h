/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The interface of sch_tidegate: a generic netlink family, the options of the
 * qdisc, and the contract with the program that tags connections.
 *
 * Everything belongs to the network namespace of the netlink socket. A command
 * marked "admin" needs CAP_NET_ADMIN there. One marked "owner" is also open to
 * the user who owns the class concerned, if the request is sent to an explicit
 * address, as sendto() does. A refusal has its reason in the extended ACK.
 *
 * TIDEGATE_CMD_STATUS
 *	Replies with VERSION, FLOWS, MAX_FLOWS, FLOW_SIZE, RULE_GENERATION and
 *	COUNTERS.
 *
 * TIDEGATE_CMD_QUEUE_GET (dump)
 *	A message for each instance of the qdisc: IFINDEX and HANDLE.
 *
 * TIDEGATE_CMD_CLASS_GET (dump)
 *	A message for each class: CLASS, CLASS_ID, SETTINGS, BUCKET, and PID if
 *	a process has claimed it.
 *
 * TIDEGATE_CMD_CLASS_SET (owner)
 *	Changes the SETTINGS given of CLASS, all or none. With DEFAULTS, the
 *	others return to their defaults, except the owner. Only an admin can
 *	create a class or change its owner.
 *
 * TIDEGATE_CMD_CLASS_DEL (admin)
 *	Deletes CLASS, unless it is built in or a rule names it.
 *
 * TIDEGATE_CMD_RULE_GET (dump)
 *	A message for each rule, in order: ID, CLASS, CLASS_ID, MATCH and
 *	perhaps PATH.
 *
 * TIDEGATE_CMD_RULE_ADD (admin)
 *	Appends the rule MATCH -> CLASS and replies with its ID. If a rule has
 *	that MATCH already, it stays in its place; pointing it at another class
 *	takes REPLACE. The module only keeps the list, so that programs agree
 *	on it. The caller builds a tagger from it and sends RETAG.
 *
 * TIDEGATE_CMD_RULE_DEL (admin)
 *	Deletes the rule ID.
 *
 * TIDEGATE_CMD_RETAG (admin)
 *	Adopts the TCP connections that are routed through an attached device,
 *	and has every connection classified again.
 *
 * TIDEGATE_CMD_CONN_GET (dump; owner)
 *	A message for each connection that the caller may see, in order of ID:
 *	ID, CLASS, CONN and SETTINGS, which holds its override. CLASS selects
 *	one class, and PENDING the connections that are expired or overflowing.
 *
 * TIDEGATE_CMD_CONN_SET (owner)
 *	Changes the connection ID (admin), or that of the caller's TCP socket
 *	FD. CLASS enrols it in that class, whatever the rules say. SETTINGS
 *	override those of its class; DEFAULTS first drops the earlier ones.
 *
 * TIDEGATE_CMD_CONN_CLOSE (admin)
 *	Ends the connection ID: with a FIN if the peer has acknowledged all its
 *	data, and otherwise with a reset.
 *
 * TIDEGATE_CMD_SUBSCRIBE (owner)
 *	Has the events of CLASS, or of every class (admin), sent to this socket
 *	until it closes. With PID, the socket also claims the class, which one
 *	socket at a time can do; the value is only shown to others.
 *
 * TIDEGATE_CMD_EVENT (from the kernel)
 *	EVENT and CLASS, and for a connection what CONN_GET gives. Events are
 *	hints: after ENOBUFS or TIDEGATE_EVENT_LOST, read the socket dry and
 *	dump with PENDING. Every subscriber gets DETACHED, with IFINDEX and
 *	IFNAME, and UNLOADED; STATUS shows whether one of those was lost.
 */
#ifndef _UAPI_TIDEGATE_H
#define _UAPI_TIDEGATE_H

#include <linux/types.h>

#define TIDEGATE_GENL_NAME "tidegate"
#define TIDEGATE_GENL_VERSION 1

#define TIDEGATE_NAME_SIZE 32  /* of a class, with the NUL */
#define TIDEGATE_PATH_SIZE 256 /* of a cgroup, with the NUL */
#define TIDEGATE_MAX_CLASSES 255
#define TIDEGATE_MAX_RULES 256

/* Class ids run from 1 to TIDEGATE_MAX_CLASSES. */
#define TIDEGATE_CLASS_DEFAULT 1

enum tidegate_cmd {
	TIDEGATE_CMD_UNSPEC,
	TIDEGATE_CMD_STATUS,
	TIDEGATE_CMD_QUEUE_GET,
	TIDEGATE_CMD_CLASS_GET,
	TIDEGATE_CMD_CLASS_SET,
	TIDEGATE_CMD_CLASS_DEL,
	TIDEGATE_CMD_RULE_GET,
	TIDEGATE_CMD_RULE_ADD,
	TIDEGATE_CMD_RULE_DEL,
	TIDEGATE_CMD_RETAG,
	TIDEGATE_CMD_CONN_GET,
	TIDEGATE_CMD_CONN_SET,
	TIDEGATE_CMD_CONN_CLOSE,
	TIDEGATE_CMD_SUBSCRIBE,
	TIDEGATE_CMD_EVENT,
	__TIDEGATE_CMD_COUNT
};

enum tidegate_attr {
	TIDEGATE_A_UNSPEC,
	TIDEGATE_A_PAD,
	TIDEGATE_A_VERSION,	    /* string */
	TIDEGATE_A_FLOWS,	    /* u32 */
	TIDEGATE_A_MAX_FLOWS,	    /* u32 */
	TIDEGATE_A_FLOW_SIZE,	    /* u32, bytes */
	TIDEGATE_A_RULE_GENERATION, /* u32; changes with the list of rules */
	TIDEGATE_A_COUNTERS,	    /* u64[], by enum tidegate_counter */
	TIDEGATE_A_IFINDEX,	    /* u32 */
	TIDEGATE_A_HANDLE,	    /* u32 */
	TIDEGATE_A_CLASS,	    /* string: letters, digits and "._-" */
	TIDEGATE_A_CLASS_ID,	    /* u32 */
	TIDEGATE_A_SETTINGS,	    /* nest of enum tidegate_setting */
	TIDEGATE_A_BUCKET,	    /* u64: the max-tokens in force */
	TIDEGATE_A_DEFAULTS,	    /* flag */
	TIDEGATE_A_PID,		    /* u32 */
	TIDEGATE_A_ID,		    /* u32 */
	TIDEGATE_A_MATCH,	    /* struct tidegate_match */
	TIDEGATE_A_PATH,	    /* string: the cgroup, for people */
	TIDEGATE_A_REPLACE,	    /* flag */
	TIDEGATE_A_CONN,	    /* struct tidegate_conn_info */
	TIDEGATE_A_PENDING,	    /* flag */
	TIDEGATE_A_FD,		    /* u32 */
	TIDEGATE_A_EVENT,	    /* u32: enum tidegate_event_type */
	TIDEGATE_A_IFNAME,	    /* string */
	__TIDEGATE_A_COUNT
};

/* Each is a u64. The default is 0, but for the owner and rest's retention. */
enum tidegate_setting {
	TIDEGATE_SET_UNSPEC,
	TIDEGATE_SET_RATE,	     /* payload bytes a second; 0: no limit */
	TIDEGATE_SET_MAX_TOKENS,     /* bytes; 0: derived from the rate */
	TIDEGATE_SET_BURST_INTERVAL, /* ns */
	TIDEGATE_SET_MAX_BUFFER,     /* bytes; 0: off */
	TIDEGATE_SET_ON_OVERFLOW,    /* 0: notify, 1: reset */
	TIDEGATE_SET_RETENTION,	     /* ns; 0: off */
	TIDEGATE_SET_ON_EXPIRY,	     /* 0: notify, 1: close */
	TIDEGATE_SET_OWNER,	     /* uid; only of a class */
	TIDEGATE_SET_PAD,
	__TIDEGATE_SET_COUNT
};

#define TIDEGATE_NO_OWNER (~0ULL)
/* As max-tokens: start with the derived amount and save up to the most. */
#define TIDEGATE_UNLIMITED (~0ULL)

#define TIDEGATE_MAX_RATE 1000000000000ULL
#define TIDEGATE_MAX_TOKENS 8000000000ULL
#define TIDEGATE_MAX_BURST_INTERVAL (60 * 1000000000ULL)
#define TIDEGATE_MAX_BUFFER 0x7fffffffULL
#define TIDEGATE_MIN_RETENTION (100 * 1000000ULL)
#define TIDEGATE_MAX_RETENTION (7 * 86400 * 1000000000ULL)

enum tidegate_counter {
	TIDEGATE_COUNT_CREATED,	     /* flows made */
	TIDEGATE_COUNT_EXPIRED,	     /* expired events */
	TIDEGATE_COUNT_OVERFLOWED,   /* overflow events */
	TIDEGATE_COUNT_CLOSED,	     /* sockets ended with a FIN */
	TIDEGATE_COUNT_RESET,	     /* sockets ended with a reset */
	TIDEGATE_COUNT_CLOSE_FAILED, /* sockets that could not be ended */
	TIDEGATE_COUNT_EVICTED,	     /* half-open flows that made room */
	TIDEGATE_COUNT_EVENTS_LOST,  /* batches that missed a listener */
	TIDEGATE_COUNT_DETACHED,     /* detached events */
	__TIDEGATE_COUNT_COUNT
};

enum tidegate_event_type {
	TIDEGATE_EVENT_LOST,	 /* others could not be sent */
	TIDEGATE_EVENT_EXPIRED,	 /* repeats each retention period */
	TIDEGATE_EVENT_OVERFLOW, /* each time it passes max-buffer */
	TIDEGATE_EVENT_CLASS_CHANGED,
	TIDEGATE_EVENT_CLASS_DELETED,
	TIDEGATE_EVENT_DETACHED, /* a device lost the qdisc on some queue */
	TIDEGATE_EVENT_UNLOADED, /* the module has gone; the last event */
};

enum tidegate_conn_state {
	TIDEGATE_CONN_ACTIVE,	/* payload is waiting, or has just moved */
	TIDEGATE_CONN_INACTIVE, /* idle */
	TIDEGATE_CONN_EXPIRED,	/* idle for its retention or longer */
};

#define TIDEGATE_CONN_F_ANSWERED 0x1 /* the last payload was outbound */
#define TIDEGATE_CONN_F_OVERFLOW 0x2 /* buffered is past max-buffer */
#define TIDEGATE_CONN_F_ENROLLED 0x4 /* its class is not from a rule */

/*
 * Addresses are in network byte order, with IPv4 mapped into IPv6, and ports in
 * the host's. This may grow at the end.
 */
struct tidegate_conn_info {
	__u32 local[4];
	__u32 peer[4];
	__u16 local_port;
	__u16 peer_port;
	__u8 protocol; /* IPPROTO_TCP or IPPROTO_UDP */
	__u8 state;    /* enum tidegate_conn_state */
	__u16 flags;
	__u64 cookie;	  /* SO_COOKIE; 0 without a local TCP socket */
	__u64 rate;	  /* in force; 0: no limit */
	__u64 max_tokens; /* in force */
	__u64 bytes;	  /* payload sent */
	__u32 backlog;	  /* payload bytes in the qdisc */
	__u32 buffered;	  /* bytes in the socket that are not acknowledged */
	__u32 idle_ms;	  /* since payload moved in either direction */
	__u32 waits;	  /* times that it ran out of tokens */
	__u32 drops;	  /* packets */
	__u32 ifindex;	  /* the device that it last used */
};

enum tidegate_payload {
	TIDEGATE_PAYLOAD_ANY,
	TIDEGATE_PAYLOAD_HTTP,
	TIDEGATE_PAYLOAD_NATS,
};

/* All of it must hold. A member that is 0 matches anything. */
struct tidegate_match {
	__u64 cgroup;	/* id of the socket's cgroup or of an ancestor */
	__u32 peer[4];	/* as in struct tidegate_conn_info */
	__u16 port_min; /* local */
	__u16 port_max;
	__u16 peer_port;
	__u8 peer_bits; /* of the 128 */
	__u8 payload;	/* enum tidegate_payload */
};

/*
 * The qdisc asks its filters for the class of a connection at its first
 * packet, at its first payload, and after RETAG; the minor number of the
 * classid is the class's id. It gives them the first TIDEGATE_GREETING_SIZE
 * payload bytes of the connection in skb->cb, or zeroes. For an idle TCP
 * connection, the BPF filter of priority TIDEGATE_FILTER_PRIO alone is asked,
 * with bare headers that the qdisc does not send.
 */
#define TIDEGATE_GREETING_SIZE 12
#define TIDEGATE_FILTER_PRIO 0x7467

/* TCA_OPTIONS. A change keeps what it does not name. */
enum {
	TCA_TIDEGATE_UNSPEC,
	TCA_TIDEGATE_PAD,
	TCA_TIDEGATE_SETTINGS,	   /* nest: the bucket of class default here */
	TCA_TIDEGATE_LIMIT,	   /* u32: packets */
	TCA_TIDEGATE_FLOW_LIMIT,   /* u32: packets of one flow */
	TCA_TIDEGATE_MEMORY_LIMIT, /* u32: bytes of all but local TCP */
	__TCA_TIDEGATE_COUNT
};

/* The xstats of the qdisc are a u64 for each of these. */
enum tidegate_xstat {
	TIDEGATE_XSTAT_WAITING,	     /* flows that wait now */
	TIDEGATE_XSTAT_MEMORY,	     /* in use, of memory_limit */
	TIDEGATE_XSTAT_PIECES,	     /* cut from packets */
	TIDEGATE_XSTAT_DEBTS,	     /* packets larger than their bucket */
	TIDEGATE_XSTAT_ACKS_AHEAD,   /* sent past held data */
	TIDEGATE_XSTAT_TABLE_FULL,   /* packets that could not have a flow */
	TIDEGATE_XSTAT_STRAYS,	     /* fragments that came without a first */
	TIDEGATE_XSTAT_NO_MEMORY,    /* allocations that failed */
	TIDEGATE_XSTAT_DROP_LIMIT,   /* packets dropped at limit */
	TIDEGATE_XSTAT_DROP_FLOW,    /* at their flow's limit */
	TIDEGATE_XSTAT_DROP_MEMORY,  /* at memory_limit */
	TIDEGATE_XSTAT_DROP_FILTER,  /* by a filter's verdict */
	TIDEGATE_XSTAT_DROP_ABORTED, /* with a connection that was reset */
	TIDEGATE_XSTAT_PREFETCHED,   /* packets delayed to fetch their flow */
	__TIDEGATE_XSTAT_COUNT
};

#endif /* _UAPI_TIDEGATE_H */
