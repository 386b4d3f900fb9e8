// SPDX-License-Identifier: MIT
/*
 * The requests that the server answers itself:
 *
 *	$TG.POLL.TOPIC[.PROJECT]
 *	$TG.ADMIN.SET_OUTBOUND_RATE_PARAMS
 *	$TG.ADMIN.GRP_SET_OUTBOUND_RATE_PARAMS
 */
#include "base/json_writer.h"
#include "base/subject.h"
#include "daemon/bus/mesh.h"
#include "daemon/bus/rate_request.h"

/* A monitor has its project's, a channel its group's; administrators have all. */
bool tg_may_use_system(const struct tg_peer *peer, struct tg_str subject)
{
	if (peer->pass->identity.admin)
		return true;
	if (tg_str_skip(&subject, TG_STR(TG_GATEWAY_RATE_PREFIX)))
		return subject.len &&
		       tg_str_equal(subject, tg_str(peer->pass->role->group));
	if (!peer->pass->role->monitor ||
	    !(tg_str_skip(&subject, TG_STR(TG_SYSTEM_PREFIX "POLL.")) ||
	      tg_str_skip(&subject, TG_STR(TG_SYSTEM_PREFIX "WATCH."))))
		return false;
	tg_str_cut(&subject, '.');
	return tg_str_equal(subject, tg_str(peer->project->name));
}

const struct tg_topic *tg_system_poll(struct tg_bus *bus, struct tg_str subject,
				      struct tg_buf *out,
				      struct tg_error *error)
{
	const struct tg_str name = tg_str_cut(&subject, '.');
	const struct tg_project *only = tg_project_find(bus, subject);
	const struct tg_topic *topic = tg_topics;
	struct tg_list *link;

	while (topic->name && !tg_str_equal(tg_str(topic->name), name))
		topic++;
	if (!topic->name || (topic->whole && subject.len))
		return tg_fail(error, NULL, "there is no topic '%.*s'%s",
			       TG_STR_ARG(name),
			       topic->name ? " of a project" : "");
	if (subject.len && !only)
		return tg_fail(error, NULL, "there is no project '%.*s'",
			       TG_STR_ARG(subject));

	if (topic->whole || only) {
		topic->report(bus, only, out);
		return topic;
	}
	tg_list_for_each(link, &bus->projects)
		topic->report(bus,
			      tg_container_of(link, struct tg_project, link),
			      out);
	return topic;
}

/* Returns -EINPROGRESS if other servers have to answer too. */
static int tg_system_answer_poll(const struct tg_message *request,
				 struct tg_str subject, struct tg_buf *out,
				 struct tg_error *error)
{
	struct tg_bus *bus = request->from->bus;
	struct tg_buf rows = { 0 };
	const struct tg_topic *topic = tg_system_poll(bus, subject, &rows,
						      error);

	if (!topic)
		return -ENOENT;
	if (!topic->own && bus->mesh->reachable) {
		tg_survey_start(request, subject, &rows);
		return -EINPROGRESS;
	}
	tg_json_open_array(out, NULL);
	tg_buf_add(out, tg_buf_str(&rows));
	tg_json_close_array(out);
	out->failed |= rows.failed;
	tg_buf_free(&rows);
	return 0;
}

static int tg_system_answer(const struct tg_message *request,
			    struct tg_buf *out, struct tg_error *error)
{
	const struct tg_str payload = {
		request->body.data + request->header_size,
		request->body.len - request->header_size,
	};
	struct tg_str subject = request->subject;
	struct tg_bus *bus = request->from->bus;

	tg_str_skip(&subject, TG_STR(TG_SYSTEM_PREFIX));
	if (tg_str_skip(&subject, TG_STR("POLL.")))
		return tg_system_answer_poll(request, subject, out, error);
	if (tg_str_equal(subject, TG_STR("ADMIN.SET_OUTBOUND_RATE_PARAMS")))
		return tg_admin_set_rate(bus, payload, out, error);
	if (tg_str_equal(subject, TG_STR("ADMIN.GRP_SET_OUTBOUND_RATE_PARAMS")))
		return tg_admin_set_gateway_rate(bus, payload, out, error);
	return tg_fail(error, -ENOENT, "the server has no subject '%.*s'",
		       TG_STR_ARG(request->subject));
}

/* The reply is for the one who asked, not for others who cover its subject. */
void tg_system_reply(struct tg_peer *peer, struct tg_str subject,
		     struct tg_buf *answer)
{
	struct tg_message reply = { .only = peer, .subject = subject };

	tg_buf_add(answer, TG_STR("\r\n"));
	reply.body = answer->failed ?
			     TG_STR("{\"error\":\"out of memory\"}\r\n") :
			     tg_buf_str(answer);
	tg_route_notice(peer->bus,
			tg_is_system_subject(subject) ? NULL : peer->project,
			&reply);
	tg_buf_free(answer);
}

void tg_system_serve(const struct tg_message *request)
{
	struct tg_buf out = { 0 };
	struct tg_error error;
	const int err = tg_system_answer(request, &out, &error);

	if (err == -EINPROGRESS)
		return;
	if (err) {
		out.len = 0;
		tg_json_open_object(&out, NULL);
		tg_json_string(&out, "error", error.text);
		tg_json_close_object(&out);
	}
	tg_system_reply(request->from, request->reply, &out);
}
