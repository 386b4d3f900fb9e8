// SPDX-License-Identifier: GPL-2.0-only
/*
 * A connection as users and the worker see it. Its state is worked out from the
 * socket each time and never stored, so it cannot be stale.
 */
#include "conn.h"

#include "idle.h"
#include "qdisc.h"

/* A connection counts as active for this long after its last payload. */
#define TG_ACTIVE_MS 1000U

static u32 tg_to_ms(u32 ticks)
{
	return min_t(u64, jiffies64_to_msecs(ticks), U32_MAX);
}

static const struct tg_settings *
tg_local_settings(const struct tg_device *device)
{
	if (!device)
		return NULL;
	return &list_first_entry(&device->queues, struct tg_queue, link)
			->settings;
}

static void tg_conn_read_key(const struct tg_key *key,
			     struct tidegate_conn_info *info)
{
	memcpy(info->local, &key->local, sizeof(info->local));
	memcpy(info->peer, &key->peer, sizeof(info->peer));
	info->local_port = ntohs(key->local_port);
	info->peer_port = ntohs(key->peer_port);
	info->protocol = key->scope & TG_SCOPE_UDP ? IPPROTO_UDP : IPPROTO_TCP;
}

/* Needs flow->lock. */
static void tg_conn_read_flow(struct tg_net *tn, struct tg_conn *conn)
{
	struct tidegate_conn_info *info = &conn->info;
	struct tg_flow *flow = conn->flow;
	const struct tg_device *device = tg_net_device(tn, flow->ifindex);
	struct tg_bucket bucket = flow->bucket;
	struct tg_limit limit;

	conn->class = tg_class_of(tn, flow->class_id);
	conn->flags = flow->flags;
	tg_flow_settings(tn, flow, tg_local_settings(device), &conn->settings);
	tg_settings_limit(&conn->settings, &limit);
	if (limit.rate && bucket.stamp_ns) {
		tg_bucket_refill(&bucket, &limit, ktime_get_ns());
		conn->indebted = bucket.credit < 0;
		conn->refilling = tg_bucket_tokens(&bucket) < limit.start;
	}

	info->cookie = flow->cookie;
	info->rate = limit.rate;
	info->max_tokens = limit.rate ? limit.depth : 0;
	info->bytes = flow->bytes;
	info->backlog = flow->backlog;
	info->idle_ms = tg_to_ms((u32)jiffies - flow->last_sent);
	info->waits = flow->waits;
	info->drops = flow->drops;
	info->ifindex = flow->ifindex;
	if (flow->flags & TG_FLOW_ENROLLED)
		info->flags |= TIDEGATE_CONN_F_ENROLLED;

	conn->gone = flow->flags & TG_FLOW_RETIRED || !device ||
		     (flow->cookie && !conn->sk);
}

/* Needs flow->lock. */
static void tg_conn_read_socket(struct tg_conn *conn)
{
	u64 max_buffer = conn->settings.value[TIDEGATE_SET_MAX_BUFFER];
	struct tg_sock_state *socket = &conn->socket;
	struct tidegate_conn_info *info = &conn->info;
	const struct tg_flow *flow = conn->flow;
	u32 idle_ms;

	tg_sock_read(conn->sk, socket);
	socket->accepted |= !!(flow->flags & TG_FLOW_ACCEPTED);
	idle_ms = tg_to_ms(socket->idle);
	if (flow->bytes) {
		/* TCP's own stamp is from before the wait for tokens. */
		idle_ms = min(idle_ms, info->idle_ms);
		socket->answered = flow->answered == socket->rcv_nxt;
	}

	info->idle_ms = idle_ms;
	info->buffered = socket->buffered;
	if (socket->answered)
		info->flags |= TIDEGATE_CONN_F_ANSWERED;
	if (max_buffer && socket->buffered > max_buffer)
		info->flags |= TIDEGATE_CONN_F_OVERFLOW;
}

static enum tidegate_conn_state tg_conn_state(const struct tg_conn *conn)
{
	u32 retention_ms = tg_conn_retention_ms(conn);
	bool can_expire;

	if (conn->info.backlog || conn->socket.busy)
		return TIDEGATE_CONN_ACTIVE;
	if (conn->sk)
		can_expire = conn->socket.open;
	else
		can_expire = conn->info.bytes &&
			     !(conn->flags & TG_FLOW_FINISHED);
	if (can_expire && retention_ms && conn->info.idle_ms >= retention_ms)
		return TIDEGATE_CONN_EXPIRED;
	return conn->info.idle_ms < TG_ACTIVE_MS ? TIDEGATE_CONN_ACTIVE :
						   TIDEGATE_CONN_INACTIVE;
}

void tg_conn_get(struct tg_net *tn, struct tg_flow *flow, struct tg_conn *conn)
{
	struct sock *sk = tg_sock_find(tn->net, flow);

	lockdep_assert_held(&tn->mutex);
	memset(conn, 0, sizeof(*conn));
	conn->flow = flow;
	conn->requested = sk && !sk_fullsock(sk);
	if (conn->requested)
		sock_gen_put(sk);
	else
		conn->sk = sk;
	tg_conn_read_key(&flow->key, &conn->info);

	spin_lock_bh(&flow->lock);
	/* A silent connection has sent only its SYN-ACK, which has no socket. */
	if (conn->sk && !flow->cookie)
		WRITE_ONCE(flow->cookie, tg_sock_cookie(conn->sk));
	tg_conn_read_flow(tn, conn);
	if (conn->sk)
		tg_conn_read_socket(conn);
	spin_unlock_bh(&flow->lock);
	conn->info.state = tg_conn_state(conn);
}

void tg_conn_put(struct tg_conn *conn)
{
	if (conn->sk)
		sock_gen_put(conn->sk);
}

int tg_conn_set(struct tg_net *tn, struct tg_flow *flow,
		const struct tg_class *class,
		const struct tg_settings *settings, bool defaults)
{
	struct tg_settings *override = NULL, merged = {};

	lockdep_assert_held(&tn->mutex);
	if (!defaults)
		tg_settings_merge(&merged, flow->override);
	tg_settings_merge(&merged, settings);
	if (merged.given) {
		override = kmemdup(&merged, sizeof(merged), GFP_KERNEL_ACCOUNT);
		if (!override)
			return -ENOMEM;
	}

	spin_lock_bh(&flow->lock);
	swap(flow->override, override);
	if (class) {
		flow->class_id = class->id;
		flow->flags |= TG_FLOW_ENROLLED;
	}
	spin_unlock_bh(&flow->lock);
	kfree(override);

	tg_lane_wake_flow(tn, flow);
	tg_idle_review(tn, flow);
	return 0;
}
