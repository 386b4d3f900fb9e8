// SPDX-License-Identifier: GPL-2.0-only
/* Changes that are committed as a group fare as they would one by one. */
#include <kselftest_harness.h>

#include "daemon/service/call.h"

#define GROUP 12

static const char schema[] =
	"CREATE TABLE a (id INTEGER PRIMARY KEY,"
	" parent REFERENCES a DEFERRABLE INITIALLY DEFERRED, seen)";

/* The last one runs until its deadline interrupts it. */
static const char *const changes[] = {
	"INSERT INTO a VALUES (:x, NULL, last_insert_rowid())",
	"INSERT INTO a VALUES (:x, :y, 0) RETURNING id",
	"INSERT OR ROLLBACK INTO a VALUES (:x, NULL, 0)",
	"INSERT OR FAIL INTO a VALUES (:x, NULL, 0), (:y, NULL, 0)",
	"DELETE FROM a WHERE id = :x",
	"DELETE FROM a WHERE id IN (:x, :y) RETURNING seen",
	"UPDATE a SET parent = nullif(:y, 0) WHERE id = :x",
	("WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t)"
	 " INSERT INTO a SELECT 99, NULL, 0 FROM t WHERE n = 1"),
};

struct side {
	struct tg_database_config config;
	struct tg_database database;
	struct tg_db_session *session;
	struct tg_call calls[GROUP];
	char path[64];
};

/* Returns the reply, or the error. */
static const char *outcome(struct tg_call *call)
{
	if (call->run.status == -ECANCELED)
		return "cancelled";
	return call->run.status ? call->run.error.text :
				  tg_buf_cstr(&call->result.spool.tail);
}

static const char *script(struct side *side, const char *sql)
{
	struct tg_call *call = &side->calls[0];

	call->script = sql;
	call->role = TG_ROLE_WRITER;
	call->run.deadline_ns = TG_NO_DEADLINE;
	call->result.form = TG_RESULT_ARRAYS;
	tg_script_execute(&side->database, call);
	return outcome(call);
}

static int prepare(struct tg_call *call, size_t change, const char *body)
{
	call->package_key = tg_str(changes[change]);
	call->result.form = TG_RESULT_SERVICE;
	call->run.deadline_ns = change == TG_ARRAY_SIZE(changes) - 1 ?
					tg_now_ns() + 5 * TG_NS_PER_MS :
					TG_NO_DEADLINE;
	return tg_json_parse(tg_str(body), &call->body, &call->run.error);
}

static int side_open(struct side *side)
{
	static char engine[] = "sqlite", none[] = "";
	struct tg_error error;

	snprintf(side->path, sizeof(side->path), "/dev/shm/tidegate.XXXXXX");
	close(mkstemp(side->path));
	side->config = (struct tg_database_config){ engine, engine, side->path,
						    none };
	return tg_database_open(&side->database, &side->config, 100, &error) ||
	       strcmp(script(side, schema), "{\"changes\":0}") != 0;
}

static void side_close(struct side *side)
{
	for (int i = 0; i < GROUP; i++)
		tg_call_reset(&side->calls[i], 0);
	tg_db_session_close(side->session);
	tg_database_close(&side->database);
	unlink(side->path);
}

TEST(a_group_equals_its_changes_in_turn)
{
	static struct side sides[2];
	struct side *grouped = &sides[0], *single = &sides[1];
	int succeeded = 0, failed = 0;

	ASSERT_EQ(side_open(grouped) || side_open(single), 0);
	srand48(1);
	for (int round = 0; round < 400; round++) {
		const size_t kinds = TG_ARRAY_SIZE(changes) - (round % 8 != 0);
		struct tg_call *calls[GROUP];
		char bodies[GROUP][32];
		size_t chosen[GROUP];

		for (int i = 0; i < GROUP; i++) {
			struct tg_call *call = &single->calls[i];

			chosen[i] = lrand48() % kinds;
			snprintf(bodies[i], sizeof(bodies[i]),
				 "{\"x\":%ld,\"y\":%ld}", lrand48() % 8,
				 lrand48() % 8);
			ASSERT_EQ(prepare(call, chosen[i], bodies[i]), 0);
			tg_calls_execute(&single->database, TG_ROLE_WRITER,
					 &single->session, &call, 1);
		}
		for (int i = 0; i < GROUP; i++) {
			calls[i] = &grouped->calls[i];
			ASSERT_EQ(prepare(calls[i], chosen[i], bodies[i]), 0);
		}
		tg_calls_execute(&grouped->database, TG_ROLE_WRITER,
				 &grouped->session, calls, GROUP);

		for (int i = 0; i < GROUP; i++) {
			ASSERT_STREQ(outcome(calls[i]),
				     outcome(&single->calls[i]));
			*(calls[i]->run.status ? &failed : &succeeded) += 1;
		}
		ASSERT_STREQ(script(grouped, "SELECT * FROM a"),
			     script(single, "SELECT * FROM a"));
	}
	EXPECT_GT(succeeded, 1000);
	EXPECT_GT(failed, 1000);
	side_close(grouped);
	side_close(single);
}

TEST(a_change_that_is_overdue_does_not_ride_with_its_group)
{
	static struct side side;
	struct tg_call *calls[] = { &side.calls[0], &side.calls[1] };

	ASSERT_EQ(side_open(&side), 0);
	ASSERT_EQ(prepare(calls[0], 0, "{\"x\":1}"), 0);
	ASSERT_EQ(prepare(calls[1], 0, "{\"x\":2}"), 0);
	calls[1]->run.deadline_ns = 1;
	tg_calls_execute(&side.database, TG_ROLE_WRITER, &side.session, calls,
			 2);
	EXPECT_EQ(calls[0]->run.status, 0);
	EXPECT_EQ(calls[1]->run.status, -ECANCELED);
	side_close(&side);
}

TEST_HARNESS_MAIN
