// SPDX-License-Identifier: MIT
/*
 * The NATS leaf-node protocol, after the login. Both sides send:
 *
 *	LS+ SUBJECT [QUEUE MEMBERS]
 *	LS- SUBJECT [QUEUE]
 *	LMSG SUBJECT [REPLY | + REPLY QUEUE... | '|' QUEUE...] SIZE
 *	HMSG, the same with HEADER_SIZE before SIZE
 *
 * What comes from the hub, interest or message, is never sent to a hub again.
 */
#include <stdlib.h>

#include "base/number.h"
#include "base/subject.h"
#include "daemon/bus/uplink.h"

#define TG_MAX_HUB_LINE ((size_t)1024 * 1024)
/* Hubs find loops by these, and we cannot be part of one. */
#define TG_LOOP_PREFIX "$LDS."

/* How many here want "SUBJECT" or "SUBJECT QUEUE". */
struct tg_tally {
	struct tg_hash_link by_key;
	struct tg_list link;
	uint64_t count;
	size_t len;
	char key[];
};

static bool tg_permits(struct tg_permission *permission, struct tg_str subject)
{
	return (!permission->allow.len ||
		tg_patterns_relate(tg_buf_cstr(&permission->allow), TG_MATCHES,
				   subject)) &&
	       (!permission->deny.len ||
		!tg_patterns_relate(tg_buf_cstr(&permission->deny), TG_MATCHES,
				    subject));
}

static struct tg_tally *tg_tally_get(struct tg_uplink *uplink,
				     struct tg_str key)
{
	const uint64_t hash = tg_hash_str(key);
	struct tg_hash_link *link = NULL;
	struct tg_tally *tally;

	while ((link = tg_hash_find(&uplink->tallies_by_key, hash, link))) {
		tally = tg_container_of(link, struct tg_tally, by_key);
		if (tg_str_equal((struct tg_str){ tally->key, tally->len },
				 key))
			return tally;
	}
	tally = tg_zalloc(sizeof(*tally) + key.len);
	tally->len = key.len;
	memcpy(tally->key, key.data, key.len);
	tg_hash_add(&uplink->tallies_by_key, &tally->by_key, hash);
	tg_list_append(&uplink->tallies, &tally->link);
	return tally;
}

static void tg_tally_change(struct tg_uplink *uplink, struct tg_str key,
			    bool queue, int change)
{
	struct tg_tally *tally = tg_tally_get(uplink, key);
	struct tg_buf line = { 0 };

	tally->count += change;
	if (tally->count && !queue && tally->count != (uint64_t)change)
		return;
	tg_buf_add(&line, tally->count ? TG_STR("LS+ ") : TG_STR("LS- "));
	tg_buf_add(&line, key);
	if (tally->count && queue)
		tg_buf_printf(&line, " %ju", (uintmax_t)tally->count);
	tg_buf_add(&line, TG_STR("\r\n"));
	if (line.failed)
		tg_peer_cut(uplink->peer, TG_PARTING_SERVER_FAULT);
	tg_peer_send(uplink->peer, tg_buf_str(&line));
	tg_buf_free(&line);
	if (tally->count)
		return;
	tg_hash_remove(&uplink->tallies_by_key, &tally->by_key);
	tg_list_remove(&tally->link);
	free(tally);
}

/* The hub would close for a literal subject that we may not have. */
static bool tg_hub_may_hear(struct tg_uplink *uplink, struct tg_str pattern)
{
	return !(tg_pattern_is_literal(pattern) &&
		 !tg_permits(&uplink->import, pattern)) &&
	       !tg_str_skip(&pattern, TG_STR(TG_LOOP_PREFIX));
}

void tg_uplink_count(struct tg_bus *bus, const struct tg_project *project,
		     const struct tg_sub *sub, int change)
{
	struct tg_uplink *uplink = bus->uplink;
	struct tg_buf key = { 0 };

	if (uplink->state != TG_UPLINK_ACTIVE ||
	    project != uplink->peer->project || sub->hub || sub->system)
		return;
	tg_sub_pattern(sub, &key);
	if (tg_hub_may_hear(uplink, tg_buf_str(&key))) {
		if (sub->queue_len)
			tg_buf_add_char(&key, ' ');
		tg_buf_add(&key, tg_sub_queue(sub));
		tg_tally_change(uplink, tg_buf_str(&key), sub->queue_len,
				change);
	}
	if (key.failed)
		tg_peer_cut(uplink->peer, TG_PARTING_SERVER_FAULT);
	tg_buf_free(&key);
}

static void tg_leaf_count_claim(const struct tg_sub *sub, void *bus)
{
	tg_uplink_count(bus, sub->claim->project, sub, 1);
}

void tg_leaf_begin(struct tg_uplink *uplink)
{
	struct tg_bus *bus = uplink->bus;
	const struct tg_list *link;
	const struct tg_peer *peer;

	tg_for_each_peer(peer, bus)
		tg_list_for_each(link, &peer->subs)
			tg_uplink_count(bus, peer->project,
					tg_container_of(link, struct tg_sub,
							in_peer),
					1);
	tg_claims_visit(bus, uplink->project, tg_leaf_count_claim, bus);
}

void tg_leaf_end(struct tg_uplink *uplink)
{
	struct tg_list *link;

	while ((link = tg_list_pop(&uplink->tallies)))
		free(tg_container_of(link, struct tg_tally, link));
	tg_hash_free(&uplink->tallies_by_key);
	uplink->tallies_by_key = (struct tg_hash){ 0 };
}

static void tg_add_word(struct tg_buf *line, struct tg_str word)
{
	tg_buf_add(line, word);
	tg_buf_add_char(line, ' ');
}

static void tg_add_size(struct tg_buf *line, size_t size, struct tg_str after)
{
	char digits[TG_NUMBER_ROOM];

	tg_buf_add(line, (struct tg_str){ digits,
					  tg_put_uint(digits, size) - digits });
	tg_buf_add(line, after);
}

static void tg_leaf_write(struct tg_uplink *uplink, struct tg_message *message)
{
	const bool headers = message->header_size && uplink->headers;
	const size_t skip = headers ? 0 : message->header_size;
	const struct tg_str body = { message->body.data + skip,
				     message->body.len - skip };
	struct tg_peer *peer = uplink->peer;
	struct tg_buf *line = &uplink->line;

	tg_buf_reset(line, TG_MAX_CLAIM);
	tg_add_word(line, headers ? TG_STR("HMSG") : TG_STR("LMSG"));
	tg_add_word(line, message->subject);
	if (uplink->groups.len)
		tg_add_word(line,
			    message->reply.len ? TG_STR("+") : TG_STR("|"));
	if (message->reply.len)
		tg_add_word(line, message->reply);
	tg_buf_add(line, tg_buf_str(&uplink->groups));
	if (headers)
		tg_add_size(line, message->header_size, TG_STR(" "));
	tg_add_size(line, body.len - strlen("\r\n"), TG_STR("\r\n"));
	if (line->failed || uplink->groups.failed)
		tg_peer_cut(peer, TG_PARTING_SERVER_FAULT);
	if (!tg_peer_has_room(peer))
		return;
	tg_peer_append(peer, tg_buf_str(line), NULL);
	tg_peer_append(peer, body, skip ? NULL : &message->shared);
	peer->traffic.out.messages++;
	peer->traffic.out.bytes += body.len - strlen("\r\n");
}

void tg_leaf_send(struct tg_uplink *uplink, struct tg_message *message)
{
	if ((uplink->max_payload &&
	     message->body.len - strlen("\r\n") > uplink->max_payload) ||
	    !tg_permits(&uplink->export, message->subject))
		TG_COUNT(uplink->bus->stats.kept_from_hub, 1);
	else
		tg_leaf_write(uplink, message);
	tg_buf_reset(&uplink->groups, TG_MAX_CLAIM);
}

/* The sid is the subject and the queue, as LS- has them. */
static void tg_leaf_subscribe(struct tg_peer *peer, struct tg_str args,
			      bool add)
{
	struct tg_op op = { .sid = args };
	struct tg_str subject = op.subject = tg_str_cut(&args, ' ');
	struct tg_sub *sub;

	op.queue = tg_str_cut(&args, ' ');
	op.sid.len = op.subject.len + (op.queue.len ? 1 + op.queue.len : 0);
	sub = tg_sub_find(peer, op.sid);
	if (sub && !add)
		tg_sub_end(sub);
	if (!sub && add && tg_sub_is_possible(op.subject, op.queue) &&
	    !tg_is_system_subject(subject) &&
	    !tg_str_skip(&subject, TG_STR(TG_LOOP_PREFIX)))
		tg_sub_begin(peer, &op);
}

/*
 * The hub's users are not our administrators. And it lets them put a CR in a
 * subject, which our clients would take for a blank.
 */
static bool tg_leaf_may_pass(const struct tg_message *message)
{
	const struct tg_str subject = message->subject, reply = message->reply;

	return subject.len && subject.len + reply.len <= TG_MAX_CONTROL_LINE &&
	       tg_is_one_word(subject) && !tg_is_system_subject(subject) &&
	       tg_is_one_word(reply) && !tg_is_system_subject(reply);
}

/* Returns the length of the body; 0 if that is not whole, or the line is wrong. */
static size_t tg_leaf_receive(struct tg_peer *peer, struct tg_str args,
			      bool headers, struct tg_str rest)
{
	struct tg_message message = { .from = peer, .from_hub = true };
	uint64_t size, header_size = 0;

	if (!tg_line_take_size(&args, &size) ||
	    (headers && !tg_line_take_size(&args, &header_size)) ||
	    header_size > size || size > TG_MAX_PAYLOAD) {
		tg_peer_cut(peer, TG_PARTING_PROTOCOL);
		return 0;
	}
	message.body = (struct tg_str){ rest.data, size + strlen("\r\n") };
	if (rest.len < message.body.len)
		return 0;
	if (memcmp(rest.data + size, "\r\n", 2) != 0) {
		tg_peer_cut(peer, TG_PARTING_PROTOCOL);
		return 0;
	}
	message.header_size = header_size;
	message.subject = tg_str_cut(&args, ' ');
	message.reply = tg_str_cut(&args, ' ');
	if (args.len)
		message.reply = tg_token_is(message.reply, '+') ?
					tg_str_cut(&args, ' ') :
					TG_STR("");
	message.groups = &args;

	if (tg_leaf_may_pass(&message))
		tg_route_publish(&message);
	else
		TG_COUNT(peer->bus->stats.denied, 1);
	return message.body.len;
}

static void tg_leaf_command(struct tg_uplink *uplink, struct tg_str line)
{
	struct tg_peer *peer = uplink->peer;
	struct tg_error error;
	struct tg_json info;

	if (tg_is_error_line(line, &error))
		tg_uplink_refused(uplink, error.text);
	else if (tg_str_equal(line, TG_STR("PING")))
		tg_peer_send(peer, TG_STR("PONG\r\n"));
	else if (peer->admitted && tg_str_skip(&line, TG_STR("LS+ ")))
		tg_leaf_subscribe(peer, line, true);
	else if (peer->admitted && tg_str_skip(&line, TG_STR("LS- ")))
		tg_leaf_subscribe(peer, line, false);
	else if (tg_str_skip(&line, TG_STR("INFO ")) &&
		 !tg_json_parse(line, &info, &error) &&
		 info.type == TG_JSON_OBJECT)
		tg_uplink_informed(uplink, &info);
	else if (!tg_str_equal(line, TG_STR("PONG")) &&
		 !tg_str_equal(line, TG_STR("+OK")))
		tg_peer_cut(peer, TG_PARTING_PROTOCOL);
}

size_t tg_leaf_take(struct tg_uplink *uplink, struct tg_str input)
{
	struct tg_peer *peer = uplink->peer;
	struct tg_str line;
	const size_t len = tg_peer_cut_line(peer, input, TG_MAX_HUB_LINE,
					    &line);
	const bool headers = len && input.data[0] == 'H';
	size_t body;

	if (!len)
		return 0;
	if (!peer->admitted ||
	    !tg_str_skip(&line, headers ? TG_STR("HMSG ") : TG_STR("LMSG "))) {
		tg_leaf_command(uplink, line);
		return len;
	}
	body = tg_leaf_receive(peer, line, headers,
			       (struct tg_str){ input.data + len,
						input.len - len });
	return body ? len + body : 0;
}
