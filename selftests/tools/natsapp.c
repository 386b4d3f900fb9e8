// SPDX-License-Identifier: GPL-2.0-only
/* Scenarios for a plain libnats client. It exits with 0 if all was as it should be. */
#include <err.h>
#include <nats/nats.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/str.h"

#define PATIENCE_MS 60000
#define FLAT_OUT_MESSAGES 1000000
#define BACKLOG_MESSAGES 2400

#define expect(status, call) check(status, call, __LINE__)
#define must(call) expect(NATS_OK, call)

static const char usage[] =
	"usage: natsapp features|flat-out|backlog|fail-over URL, with $CA and $CERTIFICATE for TLS,\n"
	"and $PUBLISH_TO for a publisher on a linked server";

static void check(long expected, long got, int line)
{
	if (got != expected)
		errx(1, "line %d: got %ld, expected %ld: %s", line, got,
		     expected, nats_GetLastError(NULL));
}

static void ignore_error(natsConnection *nats, natsSubscription *sub,
			 natsStatus status, void *context)
{
}

/* It never reconnects, so that a drop cannot go unnoticed. */
static natsConnection *join(const char *url, int ping_ms)
{
	const char *ca = getenv("CA"), *certificate = getenv("CERTIFICATE");
	natsConnection *nats;
	natsOptions *options;

	must(natsOptions_Create(&options));
	must(natsOptions_SetURL(options, url));
	must(natsOptions_SetTimeout(options, PATIENCE_MS));
	must(natsOptions_SetAllowReconnect(options, false));
	must(natsOptions_SetPingInterval(options, ping_ms));
	must(natsOptions_SetErrorHandler(options, ignore_error, NULL));
	if (ca) {
		must(natsOptions_SetSecure(options, true));
		must(natsOptions_LoadCATrustedCertificates(options, ca));
		must(natsOptions_SetExpectedHostname(options, "localhost"));
	}
	if (certificate)
		must(natsOptions_LoadCertificatesChain(options, certificate,
						       certificate));
	must(natsConnection_Connect(&nats, options));
	natsOptions_Destroy(options);
	return nats;
}

static long queued(natsSubscription *sub)
{
	uint64_t count;

	must(natsSubscription_QueuedMsgs(sub, &count));
	natsSubscription_Destroy(sub);
	return (long)count;
}

static void echo(natsConnection *nats, natsSubscription *sub, natsMsg *message,
		 void *context)
{
	must(natsConnection_Publish(nats, natsMsg_GetReply(message),
				    natsMsg_GetData(message),
				    natsMsg_GetDataLength(message)));
	natsMsg_Destroy(message);
}

static void try_subscriptions(natsConnection *nats)
{
	natsSubscription *all, *two, *left, *right;
	const char *value;
	natsMsg *message;

	must(natsConnection_SubscribeSync(&all, nats, "a.>"));
	must(natsConnection_SubscribeSync(&two, nats, "a.*"));
	must(natsSubscription_AutoUnsubscribe(two, 2));
	must(natsConnection_QueueSubscribeSync(&left, nats, "a.b", "q"));
	must(natsConnection_QueueSubscribeSync(&right, nats, "a.b", "q"));
	must(natsMsg_Create(&message, "a.b", NULL, "x", 1));
	must(natsMsgHeader_Set(message, "Key", "value"));
	for (int i = 0; i < 6; i++)
		must(natsConnection_PublishMsg(nats, message));
	natsMsg_Destroy(message);
	must(natsConnection_PublishString(nats, "forbidden", "x"));
	must(natsConnection_FlushTimeout(nats, PATIENCE_MS));
	expect(NATS_NOT_PERMITTED, natsConnection_GetLastError(nats, &value));

	must(natsSubscription_NextMsg(&message, all, PATIENCE_MS));
	must(natsMsgHeader_Get(message, "Key", &value));
	expect(0, strcmp(value, "value"));
	natsMsg_Destroy(message);
	expect(5, queued(all));
	expect(2, queued(two));
	expect(3, queued(left));
	expect(3, queued(right));
}

static void try_requests(natsConnection *nats)
{
	static char large[1 << 20] = "start";
	jsAccountInfo *account;
	natsSubscription *sub;
	jsErrCode code = 0;
	natsMsg *reply;
	jsCtx *stream;

	must(natsConnection_Subscribe(&sub, nats, "echo", echo, NULL));
	must(natsConnection_Request(&reply, nats, "echo", large, sizeof(large),
				    PATIENCE_MS));
	expect(sizeof(large), natsMsg_GetDataLength(reply));
	expect(0, memcmp(natsMsg_GetData(reply), large, sizeof(large)));
	natsMsg_Destroy(reply);
	natsSubscription_Destroy(sub);
	expect(NATS_NO_RESPONDERS,
	       natsConnection_RequestString(&reply, nats, "nobody", "",
					    PATIENCE_MS));

	must(natsConnection_JetStream(&stream, nats, NULL));
	expect(NATS_NO_RESPONDERS,
	       js_GetAccountInfo(&account, stream, NULL, &code));
	expect(JSNotEnabledErr, code);
	jsCtx_Destroy(stream);
}

static void count(natsConnection *nats, natsSubscription *sub, natsMsg *message,
		  void *context)
{
	long *next = context, number;

	memcpy(&number, natsMsg_GetData(message), sizeof(number));
	expect(*next, number);
	TG_WRITE_ONCE(*next, number + 1);
	natsMsg_Destroy(message);
}

static void await_word(natsConnection *listener, natsConnection *speaker)
{
	natsSubscription *sub;
	natsMsg *message;

	must(natsConnection_SubscribeSync(&sub, listener, "word"));
	do
		must(natsConnection_PublishString(speaker, "word", ""));
	while (natsSubscription_NextMsg(&message, sub, 50) == NATS_TIMEOUT);
	natsMsg_Destroy(message);
	natsSubscription_Destroy(sub);
}

/* Publishes without a pause, and waits until the subscriber has it all. */
static void transfer(const char *url, natsConnection *nats, long messages,
		     int size)
{
	const char *elsewhere = getenv("PUBLISH_TO");
	natsConnection *publisher = join(elsewhere ? elsewhere : url, 0);
	static long payload[128], next;
	natsSubscription *sub;

	must(natsConnection_Subscribe(&sub, nats, "flow", count, &next));
	must(natsSubscription_SetPendingLimits(sub, -1, -1));
	must(natsConnection_FlushTimeout(nats, PATIENCE_MS));
	/* A message from the subscriber's server follows its subscription. */
	if (elsewhere)
		await_word(publisher, nats);
	for (payload[0] = 0; payload[0] < messages; payload[0]++)
		must(natsConnection_Publish(publisher, "flow", payload, size));
	must(natsConnection_FlushTimeout(publisher, PATIENCE_MS));
	for (int ms = 0; ms < PATIENCE_MS && TG_READ_ONCE(next) < messages &&
			 !natsConnection_IsClosed(nats);
	     ms += 10)
		nats_Sleep(10);
	expect(messages, TG_READ_ONCE(next));
	natsSubscription_Destroy(sub);
	natsConnection_Destroy(publisher);
}

static void tell_discovery(natsConnection *nats, void *context)
{
	dprintf(STDOUT_FILENO, "discovered\n");
}

/* Waits for one message on x, from whichever server it ends up at. */
static void fail_over(const char *url)
{
	natsSubscription *sub;
	natsConnection *nats;
	natsOptions *options;
	natsMsg *message;

	must(natsOptions_Create(&options));
	must(natsOptions_SetURL(options, url));
	must(natsOptions_SetTimeout(options, PATIENCE_MS));
	must(natsOptions_SetDiscoveredServersCB(options, tell_discovery, NULL));
	must(natsConnection_Connect(&nats, options));
	must(natsConnection_SubscribeSync(&sub, nats, "x"));
	must(natsSubscription_NextMsg(&message, sub, PATIENCE_MS));
	natsMsg_Destroy(message);
	natsSubscription_Destroy(sub);
	natsConnection_Destroy(nats);
	natsOptions_Destroy(options);
}

int main(int argc, char **argv)
{
	natsConnection *nats;

	if (argc != 3)
		errx(2, "%s", usage);
	if (strcmp(argv[1], "fail-over") == 0) {
		fail_over(argv[2]);
		return nats_CloseAndWait(0);
	}
	/* With a backlog, libnats gives up at its third PING without a PONG. */
	nats = join(argv[2], strcmp(argv[1], "backlog") == 0 ? 4000 : 0);
	if (strcmp(argv[1], "features") == 0) {
		try_subscriptions(nats);
		try_requests(nats);
	} else if (strcmp(argv[1], "flat-out") == 0) {
		transfer(argv[2], nats, FLAT_OUT_MESSAGES, 128);
	} else if (strcmp(argv[1], "backlog") == 0) {
		transfer(argv[2], nats, BACKLOG_MESSAGES, 1000);
	} else {
		errx(2, "%s", usage);
	}
	natsConnection_Destroy(nats);
	nats_CloseAndWait(0);
	return 0;
}
