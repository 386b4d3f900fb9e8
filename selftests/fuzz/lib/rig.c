// SPDX-License-Identifier: GPL-2.0-only
#include <unistd.h>

#include "fuzz/lib/rig.h"

static struct rig the_rig;

void __wrap_arc4random_buf(void *bytes, size_t len)
{
	memset(bytes, 'A', len);
}

void __wrap_tg_dial_start(struct tg_dial *dial, const struct tg_endpoint *to)
{
	dial->attempts++;
	dial->began_ms = tg_loop_now_ms(dial->loop);
}

void __wrap_tg_gate_login(struct tg_gate *gate, struct tg_login *login,
			  enum tg_proof_kind kind, struct tg_str proof)
{
	const bool right = kind == TG_PROOF_PASSWORD &&
			   tg_str_equal(proof, TG_STR("app:secret"));

	the_rig.logged_in |= right;
	login->identity = (struct tg_identity){ .name = "app" };
	login->done(login, right ? 0 : -EPERM, &(struct tg_error){ "" });
}

int line_open(struct line *line)
{
	int ends[2];

	require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	line->fd = ends[0];
	return ends[1];
}

/* Returns true if anything came. */
static bool line_listen(struct line *line)
{
	static char bytes[TG_LOOP_READ_SIZE];
	const ssize_t len = recv(line->fd, bytes, sizeof(bytes), 0);

	if (len > 0)
		tg_buf_add(&line->heard, (struct tg_str){ bytes, len });
	return len > 0;
}

static void rig_settle(struct rig *rig)
{
	struct tg_bus *bus = &rig->bus;
	bool busy;

	do {
		uv_run(&bus->loop.uv, UV_RUN_NOWAIT);
		busy = bus->uplink->state == TG_UPLINK_READY ||
		       uv_is_active((uv_handle_t *)&bus->next_turn);
		tg_uplink_tend(bus);
		busy |= line_listen(&rig->tested);
		busy |= line_listen(&rig->witness);
	} while (busy);
}

void rig_send(struct rig *rig, struct line *line, struct tg_str bytes,
	      size_t most)
{
	uint64_t dice = bytes.len;

	while (bytes.len) {
		const struct tg_str piece = fuzz_piece(&bytes, most, &dice);

		if (send(line->fd, piece.data, piece.len, MSG_NOSIGNAL) < 0)
			return;
		rig_settle(rig);
	}
}

static void rig_configure(struct rig *rig, const char *const *options)
{
	static struct tg_datapath_config classes;
	struct tg_error error;

	tg_options_init(tg_bus_options, &rig->config);
	for (; *options; options += 2)
		require(!tg_option_set(tg_option_find(tg_bus_options,
						      options[0], &error),
				       &rig->config, options[1], &error));
	require(!tg_bus_config_complete(&rig->config, &classes, false, &error));
	rig->bus.config = &rig->config;
}

struct rig *rig_open(const char *const *options)
{
	static struct tg_catalog catalog;
	static struct tg_verifier verifier = { .catalog = &catalog };
	static struct tg_datapath datapath;
	struct rig *rig = memset(&the_rig, 0, sizeof(the_rig));
	struct tg_error error;

	rig->tested.fd = -1;
	rig_configure(rig, options);
	require(!tg_listener_bind_path(&rig->bus.listener, "clients", &error));
	require(!tg_listener_bind(&rig->bus.link_listener, 1, &error));
	require(!tg_bus_prepare(&rig->bus, &verifier, &datapath, &error));
	/* No outcome may depend on the time that an input takes. */
	uv_timer_stop(&rig->bus.tick);
	uv_timer_stop(&rig->bus.bulletin);

	tg_peer_accept(&rig->bus, line_open(&rig->witness), true);
	rig_send(
		rig, &rig->witness,
		TG_STR("CONNECT {\"verbose\":false,\"headers\":true,\"echo\":false}\r\n"
		       "SUB > 1\r\nSUB a.* q 2\r\n"),
		0);
	rig->witness.heard.len = 0;
	return rig;
}

void line_close(struct line *line, struct tg_buf *heard)
{
	close(line->fd);
	if (heard)
		tg_buf_add(heard, tg_buf_str(&line->heard));
	tg_buf_free(&line->heard);
}

void rig_close(struct rig *rig, struct tg_buf *tested, struct tg_buf *witness)
{
	struct tg_bus *bus = &rig->bus;

	rig_send(rig, &rig->witness,
		 TG_STR("PUB a.b 2\r\nhi\r\n"
			"HPUB a.b r 12 14\r\nNATS/1.0\r\n\r\nhi\r\n"),
		 0);
	tg_mesh_tick(bus);
	line_close(&rig->tested, tested);
	line_close(&rig->witness, witness);
	tg_bus_stop(bus);
	tg_loop_run(&bus->loop);

	require(tg_list_empty(&bus->peers) && tg_list_empty(&bus->passes));
	require(!bus->stats.subscriptions && !bus->stats.subscription_bytes);
	require(!bus->stats.input_bytes && !bus->store.used && !bus->lagging);
	require(!bus->mesh->reachable && !bus->mesh->claims_by_id.count);
	tg_bus_close(bus);
	tg_options_free(tg_bus_options, &rig->config);
	tg_bus_config_free_roles(&rig->config);
}

/* SUBJECT SID [REPLY], a space apart */
static void require_words(struct tg_str line)
{
	size_t count = 0;

	require(!fuzz_has(line, TG_STR("\t")) && !fuzz_has(line, TG_STR("\r")));
	for (; line.len; count++)
		require(tg_str_cut(&line, ' ').len);
	require(count == 2 || count == 3);
}

static uint64_t take_size(struct tg_str *line)
{
	const char *blank = memrchr(line->data, ' ', line->len);

	require(blank);
	line->len = blank - line->data;
	return strtoull(blank + 1, NULL, 10);
}

void require_readable(struct tg_str heard)
{
	while (heard.len) {
		struct tg_str line = tg_str_cut(&heard, '\n');
		const bool headers = tg_str_skip(&line, TG_STR("HMSG "));
		uint64_t size;

		if (!headers && !tg_str_skip(&line, TG_STR("MSG "))) {
			require(tg_str_skip(&line, TG_STR("INFO {")) ||
				tg_str_skip(&line, TG_STR("-ERR '")) ||
				tg_str_equal(line, TG_STR("+OK\r")) ||
				tg_str_equal(line, TG_STR("PONG\r")));
			continue;
		}
		size = take_size(&line);
		require(!headers || take_size(&line) <= size);
		require_words(line);
		require(size <= heard.len);
		heard = (struct tg_str){ heard.data + size, heard.len - size };
		require(tg_str_skip(&heard, TG_STR("\r\n")));
	}
}
