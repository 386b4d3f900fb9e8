// SPDX-License-Identifier: GPL-2.0-only
/* The flow table of a namespace, and the life of a flow in it. */
#include "flow.h"

#include <linux/module.h>
#include <linux/user_namespace.h>

#include "idle.h"
#include "sock.h"

/* Any user can make such a namespace, and softirq memory is not accounted. */
#define TG_UNPRIVILEGED_SHARE 16

static unsigned int tg_max_flows __read_mostly = 1 << 19;
module_param_named(max_flows, tg_max_flows, uint, 0644);
MODULE_PARM_DESC(max_flows, "The most connections tracked in one namespace");

static struct kmem_cache *tg_flow_cache __read_mostly;

u32 tg_flow_capacity(const struct tg_net *tn)
{
	u32 capacity = min_t(u32, READ_ONCE(tg_max_flows), INT_MAX / 2);

	if (tn->net->user_ns != &init_user_ns)
		capacity /= TG_UNPRIVILEGED_SHARE;
	return capacity;
}

/* Each rank leaves an eighth of the table to those above it. */
bool tg_flow_has_room(const struct tg_net *tn, enum tg_flow_rank rank)
{
	u32 capacity = tg_flow_capacity(tn);

	return atomic_read(&tn->flow_count) <
	       capacity - capacity / 8 * (TG_RANK_SOCKET - rank);
}

static struct tg_flow *tg_flow_alloc(u8 class_id, u16 flags, gfp_t gfp)
{
	struct tg_flow *flow = kmem_cache_zalloc(tg_flow_cache, gfp);

	if (!flow)
		return NULL;
	spin_lock_init(&flow->lock);
	flow->class_id = class_id;
	flow->flags = flags;
	flow->last_sent = jiffies;
	return flow;
}

struct tg_flow *tg_flow_alloc_commons(u8 class_id)
{
	return tg_flow_alloc(class_id, TG_FLOW_COMMONS, GFP_KERNEL_ACCOUNT);
}

void tg_flow_free(struct tg_flow *flow)
{
	kfree(flow->override);
	kmem_cache_free(tg_flow_cache, flow);
}

struct tg_flow *tg_flow_create(struct tg_net *tn, const struct tg_key *key,
			       u64 cookie, int ifindex, enum tg_flow_rank rank)
{
	struct tg_flow *flow, *rival;

	if (!tg_flow_has_room(tn, rank))
		return ERR_PTR(-ENOSPC);
	flow = tg_flow_alloc(TIDEGATE_CLASS_DEFAULT, TG_FLOW_POKED,
			     GFP_ATOMIC | __GFP_NOWARN);
	if (!flow)
		return ERR_PTR(-ENOMEM);
	flow->key = *key;
	flow->cookie = cookie;
	flow->ifindex = ifindex;
	flow->generation = READ_ONCE(tn->generation) - 1;

	rival = rhashtable_lookup_get_insert_fast(&tn->table, &flow->hash,
						  tg_flow_params);
	if (rival) {
		tg_flow_free(flow);
		return IS_ERR(rival) ? ERR_PTR(-ENOMEM) : rival;
	}
	atomic_inc(&tn->flow_count);
	tg_idle_post(tn, flow);
	return flow;
}

struct tg_flow *tg_flow_of_sock(struct tg_net *tn, struct sock *sk, int ifindex)
{
	u64 cookie = tg_sock_cookie(sk), known;
	struct tg_flow *flow;
	struct tg_key key;

	tg_key_of_sock(&key, sk);
	flow = tg_flow_find(tn, &key);
	if (flow) {
		spin_lock_bh(&flow->lock);
		known = flow->cookie ?: cookie;
		WRITE_ONCE(flow->cookie, known);
		spin_unlock_bh(&flow->lock);
		if (known == cookie)
			return flow;
		tg_flow_retire(tn, flow);
	}
	if (!ifindex)
		return ERR_PTR(-ENODEV);
	return tg_flow_create(tn, &key, cookie, ifindex, TG_RANK_SOCKET);
}

void tg_flow_mark(struct tg_flow *flow, enum tg_flow_flag flag, bool on)
{
	spin_lock_bh(&flow->lock);
	flow->flags = on ? flow->flags | flag : flow->flags & ~flag;
	spin_unlock_bh(&flow->lock);
}

void tg_flow_poke(struct tg_net *tn, struct tg_flow *flow)
{
	lockdep_assert_held(&flow->lock);
	flow->flags &= ~TG_FLOW_WATCHED;
	if (flow->flags & (TG_FLOW_POKED | TG_FLOW_RETIRED))
		return;
	flow->flags |= TG_FLOW_POKED;
	tg_idle_post(tn, flow);
}

/* Under the lock, so that whoever sees the flag no longer finds the flow. */
static void tg_flow_unhash(struct tg_net *tn, struct tg_flow *flow)
{
	if (flow->flags & TG_FLOW_RETIRED)
		return;
	flow->flags |= TG_FLOW_RETIRED;
	rhashtable_remove_fast(&tn->table, &flow->hash, tg_flow_params);
}

void tg_flow_retire(struct tg_net *tn, struct tg_flow *flow)
{
	spin_lock_bh(&flow->lock);
	tg_flow_poke(tn, flow);
	tg_flow_unhash(tn, flow);
	spin_unlock_bh(&flow->lock);
}

static void tg_flow_free_rcu(struct rcu_head *rcu)
{
	tg_flow_free(container_of(rcu, struct tg_flow, rcu));
}

bool tg_flow_reap(struct tg_net *tn, struct tg_flow *flow)
{
	bool unused;

	spin_lock_bh(&flow->lock);
	tg_flow_unhash(tn, flow);
	unused = !flow->lanes && !(flow->flags & TG_FLOW_POKED);
	spin_unlock_bh(&flow->lock);
	if (!unused)
		return false;

	if (flow->id)
		xa_erase(&tn->flows, flow->id);
	atomic_dec(&tn->flow_count);
	call_rcu(&flow->rcu, tg_flow_free_rcu);
	return true;
}

void tg_flow_settings(const struct tg_net *tn, const struct tg_flow *flow,
		      const struct tg_settings *local,
		      struct tg_settings *settings)
{
	const struct tg_class *class = tg_class_of(tn, flow->class_id);

	*settings = class->settings;
	if (class->id == TIDEGATE_CLASS_DEFAULT)
		tg_settings_merge(settings, local);
	tg_settings_merge(settings, flow->override);
}

void tg_flow_limit(const struct tg_net *tn, const struct tg_flow *flow,
		   const struct tg_settings *local, struct tg_limit *limit)
{
	struct tg_settings settings;

	tg_flow_settings(tn, flow, local, &settings);
	tg_settings_limit(&settings, limit);
}

int tg_flow_table_init(struct tg_net *tn)
{
	xa_init_flags(&tn->flows, XA_FLAGS_ALLOC1);
	return rhashtable_init(&tn->table, &tg_flow_params);
}

void tg_flow_table_exit(struct tg_net *tn)
{
	WARN_ON_ONCE(atomic_read(&tn->flow_count));
	rhashtable_destroy(&tn->table);
	xa_destroy(&tn->flows);
}

int __init tg_flow_module_init(void)
{
	/* Lock debugging makes a spinlock many times its size. */
	BUILD_BUG_ON(sizeof(spinlock_t) <= 4 && sizeof(struct tg_flow) > 192);

	tg_flow_cache = KMEM_CACHE(tg_flow, SLAB_HWCACHE_ALIGN);
	return tg_flow_cache ? 0 : -ENOMEM;
}

void tg_flow_module_exit(void)
{
	rcu_barrier();
	kmem_cache_destroy(tg_flow_cache);
}
