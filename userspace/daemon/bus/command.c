// SPDX-License-Identifier: MIT
/* What a client's commands do. Each fault is answered as nats-server does. */
#include "base/subject.h"
#include "daemon/bus/uplink.h"

/* What one read may fan out to, before the others and the writes get a turn. */
#define TG_MAX_WORK ((uint64_t)8 * 1024 * 1024)
#define TG_DELIVERY_OVERHEAD 32

/* The latest line of some input. Messages in a burst often have the same. */
struct tg_parsed {
	struct tg_str line;
	struct tg_op op;
	bool kept_up; /* so did a recipient of the last message with this line */
};

void tg_peer_acknowledge(struct tg_peer *peer)
{
	if (peer->verbose)
		tg_peer_send(peer, TG_STR("+OK\r\n"));
}

static bool tg_may_publish(const struct tg_peer *peer, struct tg_str subject)
{
	const struct tg_bus_role *role = peer->pass->role;

	if (tg_is_system_subject(subject))
		return tg_may_use_system(peer, subject);
	if (role->publish[0] == '>' && !role->publish[1] &&
	    !role->deny_publish[0])
		return true;
	return tg_patterns_relate(role->publish, TG_MATCHES, subject) &&
	       !tg_patterns_relate(role->deny_publish, TG_MATCHES, subject);
}

static bool tg_peer_vet(struct tg_peer *peer, const struct tg_message *message)
{
	if (!tg_may_publish(peer, message->subject))
		tg_peer_error(peer,
			      "Permissions Violation for Publish to \"%.*s\"",
			      (int)message->subject.len, message->subject.data);
	/* A responder who is an administrator would send it on. */
	else if (tg_is_system_subject(message->reply) &&
		 !tg_is_system_subject(message->subject))
		tg_peer_error(
			peer,
			"Permissions Violation for Publish with Reply of \"%.*s\"",
			(int)message->reply.len, message->reply.data);
	else
		return true;
	TG_COUNT(peer->bus->stats.denied, 1);
	return false;
}

/* Returns the length of the body, or 0 to be offered the message again. */
static size_t tg_peer_publish(struct tg_peer *peer, struct tg_parsed *parsed,
			      struct tg_str input)
{
	const struct tg_op *op = &parsed->op;
	struct tg_message message = {
		.from = peer,
		.subject = { op->subject.data, op->subject.len },
		.reply = { op->reply.data, op->reply.len },
		.body = { input.data, op->size + strlen("\r\n") },
		.header_size = op->header_size,
	};

	if (op->verb == TG_OP_HPUB && !peer->headers)
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL, NULL);
	else if (op->size > peer->bus->config->max_payload)
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL,
				"Maximum Payload Violation");
	else if (input.len < message.body.len)
		return 0;
	else if (memcmp(input.data + op->size, "\r\n", 2) != 0)
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL,
				"Unknown Protocol Operation");
	if (tg_peer_is_leaving(peer) || !tg_peer_vet(peer, &message))
		return message.body.len;

	if (tg_is_system_subject(op->subject)) {
		tg_peer_acknowledge(peer);
		tg_system_serve(&message);
		/* A report can be as much work as a whole turn. */
		if (!peer->conn.paused)
			tg_peer_yield(peer);
		return message.body.len;
	}
	if (!parsed->kept_up && tg_route_must_wait(&message)) {
		TG_COUNT(peer->bus->stats.pauses, 1);
		tg_peer_pause(peer);
		return 0;
	}
	if (peer->pedantic && !(tg_subject_is_valid(op->subject) &&
				tg_pattern_is_literal(op->subject)))
		tg_peer_error(peer, "Invalid Publish Subject");
	tg_peer_acknowledge(peer);
	parsed->kept_up = tg_route_publish(&message);
	return message.body.len;
}

/* For every line that has no body. */
static void tg_peer_command(struct tg_peer *peer, const struct tg_op *op)
{
	switch (op->verb) {
	case TG_OP_CONNECT:
		tg_peer_connect(peer, op->options);
		break;
	case TG_OP_SUB:
		if (tg_peer_subscribe(peer, op))
			tg_peer_acknowledge(peer);
		break;
	case TG_OP_UNSUB:
		tg_peer_unsubscribe(peer, op);
		tg_peer_acknowledge(peer);
		break;
	case TG_OP_PING:
		tg_peer_answer_ping(peer);
		peer->settled = true;
		tg_client_inform(peer);
		break;
	case TG_OP_PONG:
		break;
	case TG_OP_TOO_LONG:
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL,
				"maximum control line exceeded");
		break;
	case TG_OP_UNKNOWN:
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL,
				"Unknown Protocol Operation");
		break;
	default:
		tg_peer_dismiss(peer, TG_PARTING_PROTOCOL, NULL);
	}
}

/* Roughly the bytes that all deliveries so far have put in outboxes. */
static uint64_t tg_bus_work(const struct tg_bus *bus)
{
	const struct tg_volume *out = &bus->stats.traffic.out;

	return out->bytes + out->messages * TG_DELIVERY_OVERHEAD;
}

/* Obeys one command, and returns its length; 0 to be offered it again. */
static inline size_t tg_client_take(struct tg_peer *peer, struct tg_str input,
				    struct tg_parsed *latest)
{
	const struct tg_op *op = &latest->op;
	size_t line = latest->line.len, body;

	if (!line || line > input.len ||
	    !tg_word_equal(latest->line, (struct tg_str){ input.data, line })) {
		line = tg_op_parse(input, &latest->op);
		latest->kept_up = false;
		latest->line = (struct tg_str){ input.data, line };
	}
	if (!line)
		return 0;
	/* The one place that keeps strangers from every command. */
	if (tg_unlikely(!peer->admitted) && op->verb != TG_OP_CONNECT &&
	    op->verb != TG_OP_TOO_LONG && !tg_peer_skip_connect(peer))
		return 0;
	if (op->verb != TG_OP_PUB && op->verb != TG_OP_HPUB) {
		tg_peer_command(peer, op);
		return line;
	}
	body = tg_peer_publish(peer, latest,
			       (struct tg_str){ input.data + line,
						input.len - line });
	return body ? line + body : 0;
}

size_t tg_peer_obey(struct tg_peer *peer, struct tg_str input)
{
	const uint64_t enough = tg_bus_work(peer->bus) + TG_MAX_WORK;
	struct tg_parsed latest = { 0 };
	size_t taken = 0, len = 1;

	while (len && taken < input.len && !peer->conn.paused &&
	       !tg_peer_is_leaving(peer)) {
		const struct tg_str rest = { input.data + taken,
					     input.len - taken };

		if (peer->kind == TG_PEER_CLIENT)
			len = tg_client_take(peer, rest, &latest);
		else if (peer->kind == TG_PEER_LINK)
			len = tg_link_take(tg_link_of(peer), rest);
		else
			len = tg_leaf_take(peer->bus->uplink, rest);
		taken += len;
		if (tg_unlikely(tg_bus_work(peer->bus) > enough) &&
		    !peer->conn.paused)
			tg_peer_yield(peer);
	}
	return taken;
}
