/* SPDX-License-Identifier: MIT */
/*
 * What the daemon asks of an SQL engine. Every operation may block. A session
 * is used by one thread at a time, though not always by the same one.
 *
 * Failures are negative errnos, and these have a meaning:
 *
 * -EIO		the SQL failed, or its outcome is unknown; see tg_sql_fail()
 * -EINVAL	a parameter cannot be used, and nothing ran
 * -ECANCELED	the deadline passed, and nothing was committed
 * -EXDEV	nothing was committed, and this needs a session in another role
 * -ESTALE	nothing was committed; prepare the statement again and retry
 * -ECONNRESET	nothing was committed; retry on a new session
 * -EAGAIN	nothing was committed; the database cannot be reached
 */
#ifndef TG_ENGINE_H
#define TG_ENGINE_H

#include "base/error.h"
#include "base/str.h"

enum tg_value_type {
	TG_VALUE_NULL,
	TG_VALUE_BOOL,	 /* integer, 0 or 1 */
	TG_VALUE_INT,	 /* integer */
	TG_VALUE_REAL,	 /* real */
	TG_VALUE_NUMBER, /* bytes, spelled as a JSON number */
	TG_VALUE_TEXT,	 /* bytes, in UTF-8 */
	TG_VALUE_BYTES,	 /* bytes */
	TG_VALUE_JSON,	 /* bytes, which hold one valid value */
};

/* A parameter is never INT or REAL, so that no digit is lost on its way. */
struct tg_value {
	enum tg_value_type type;
	union {
		int64_t integer;
		double real;
		struct tg_str bytes;
	};
};

enum tg_sql_type {
	TG_SQL_ANY,
	TG_SQL_BOOLEAN,
	TG_SQL_SMALLINT,
	TG_SQL_INTEGER,
	TG_SQL_BIGINT,
	TG_SQL_DECIMAL,
	TG_SQL_DOUBLE,
	TG_SQL_CHAR,
	TG_SQL_VARCHAR, /* also any type that travels as its text */
	TG_SQL_DATE,
	TG_SQL_TIME,
	TG_SQL_TIMESTAMP,
	TG_SQL_BLOB,
	TG_SQL_JSON,
};

enum tg_direction {
	TG_PARAM_IN,
	TG_PARAM_INOUT,
	TG_PARAM_OUT,
};

/* A column or a parameter. All zeroes says that nothing is known of it. */
struct tg_field {
	char *name; /* a column's */
	enum tg_sql_type type;
	enum tg_direction direction;
	uint32_t length; /* characters, or a decimal's digits; 0: unknown */
	uint16_t scale;
	bool not_null;
	bool plain_integer; /* it is known to compare as a number, unlike a YEAR */
};

/* What a session is for. */
enum tg_role {
	/* One run of a service at a time. */
	TG_ROLE_WORKER,
	/*
	 * Batches of reads that have proved short. A change, or a read that
	 * would hold up the others, ends with -EXDEV.
	 */
	TG_ROLE_QUICK,
	/*
	 * Batches of changes, if the engine has one_writer. One that would hold
	 * up the others ends with -EXDEV, and comes again in a batch of its own.
	 */
	TG_ROLE_WRITER,
	/* The catalog's own statements, BEGIN and COMMIT included, as given. */
	TG_ROLE_PLAIN,
};

/* The next two are embedded in the engine's own. */
struct tg_session {
	enum tg_role role;
	bool broken;	     /* of no more use; set by the engine */
	bool backtick_names; /* the server wants `name`, and knows LIMIT */
};

struct tg_statement {
	struct tg_field *params; /* one for each marker */
	struct tg_field *columns;
	unsigned int param_count;
	unsigned int column_count;
	bool read_only; /* as far as the engine can tell */
};

/* Takes a run's results. A failure ends the run and becomes its status. */
struct tg_sink {
	/* Starts a result set; columns stay valid until it ends. */
	int (*begin)(struct tg_sink *sink, const struct tg_field *columns,
		     unsigned int count, struct tg_error *error);
	int (*row)(struct tg_sink *sink, const struct tg_value *values,
		   struct tg_error *error);
	/* What a CALL gave back: a value for each marker, inputs ignored. */
	int (*outputs)(struct tg_sink *sink, const struct tg_value *values,
		       struct tg_error *error);
	/* Forgets everything, because the run starts again. */
	void (*rewind)(struct tg_sink *sink);
};

/* Takes the messages of PostgreSQL's COPY TO, a row to each. */
struct tg_copy_sink {
	int (*take)(struct tg_copy_sink *sink, struct tg_str message,
		    struct tg_error *error);
};

#define TG_NO_DEADLINE UINT64_MAX

/*
 * One transaction. Nothing that it does to its session reaches the next, and
 * its failure touches no other run of the batch.
 */
struct tg_run {
	struct tg_statement *statement;
	const struct tg_value *params;
	const char *user; /* to publish in the transaction's settings, or NULL */
	const char *schema; /* of unqualified names, also in prepare(); or NULL */
	struct tg_sink *sink;
	uint64_t deadline_ns; /* another thread lowers it to cancel */

	int status;
	int64_t changes; /* rows changed; -1 if it is not that kind of SQL */
	struct tg_error error;
};

/* The keys of a [database] section that are the columnar engine's. */
struct tg_columnar_config {
	char *partitions;
	char *sources;	    /* the databases that it may read as a partition */
	uint64_t link_rate; /* bytes a second; 0: not set */
	uint64_t memory_limit; /* bytes; 0: DuckDB's default */
};

/* A [database] section. */
struct tg_source {
	const char *name;
	const char *path;
	const char *url;
	const char *ca_file;
	struct tg_columnar_config columnar;
	void *state;	      /* the engine's, from open() to close() */
	struct tg_host *host; /* there before the first session; see host.h */
};

enum tg_marker_style {
	TG_MARKER_PLAIN,    /* ?, once for each use */
	TG_MARKER_QUESTION, /* ?1 */
	TG_MARKER_DOLLAR,   /* $1 */
};

/* What the daemon must know to find parameters in the engine's SQL. */
struct tg_dialect {
	enum tg_marker_style markers;
	bool bracket_quotes;  /* [name] */
	bool backtick_quotes; /* `name` */
	bool dollar_quotes;   /* $tag$text$tag$, E'\'' and nested comments */
	bool hash_comments; /* # too, but not --1 or one that runs, and '\'' */
};

struct tg_engine {
	const char *name;
	struct tg_dialect dialect;
	bool has_settings; /* it honours a run's user and schema */
	bool one_writer;   /* changes go to one TG_ROLE_WRITER session */
	bool in_process; /* each event loop has its own TG_ROLE_QUICK session */
	unsigned int quick_sessions; /* else this many threads share that work */
	uint64_t quick_ns; /* a read is short below this; 0: none ever is */
	unsigned int max_sessions; /* workers for one database, by default */

	/* Checks the section at start. It must not wait for a server. */
	int (*open)(struct tg_source *source, struct tg_error *error);
	void (*close)(struct tg_source *source);

	/* These two take run for its schema, deadline and error alone. */
	int (*connect)(struct tg_source *source, enum tg_role role,
		       struct tg_run *run, struct tg_session **session);
	int (*prepare)(struct tg_session *session, const char *sql,
		       struct tg_run *run, struct tg_statement **statement);
	void (*release)(struct tg_session *session,
			struct tg_statement *statement);
	void (*disconnect)(struct tg_session *session);

	/* Sets each run's status, and returns once the good ones are durable. */
	void (*run)(struct tg_session *session, struct tg_run *const *runs,
		    unsigned int count);

	/*
	 * Runs an administrator's statements as one transaction, on a session
	 * that is used for nothing else. run has no statement or parameters.
	 */
	int (*script)(struct tg_session *session, const char *sql,
		      struct tg_run *run);

	/* The same for a JSON request about tables or plans; may be NULL. */
	int (*manage)(struct tg_session *session, const char *request,
		      struct tg_run *run);

	/*
	 * PostgreSQL's alone. The first runs statements as given, and leaves
	 * their transaction open for the next call; the second rolls it back.
	 */
	int (*copy)(struct tg_session *session, const char *sql,
		    struct tg_run *run, struct tg_copy_sink *sink);
	void (*copy_end)(struct tg_session *session);
};

/* Built in. */
extern const struct tg_engine tg_sqlite_engine;

/* What the shared object of any other engine exports. */
extern const struct tg_engine tidegate_engine
	__attribute__((visibility("default")));

static inline bool tg_run_overdue(const struct tg_run *run)
{
	return tg_now_ns() >= TG_READ_ONCE(run->deadline_ns);
}

/* Words an SQL error as Db2 does, with its SQLCODE, and returns -EIO. */
int tg_sql_fail(struct tg_error *error, const char *sqlstate,
		const char *format, ...) tg_printf(3, 4);

/* For a change that may have been committed, whose cause is in error: -EIO. */
int tg_fail_in_doubt(struct tg_error *error);

/* Frees an array from tg_zalloc(), and its names. */
void tg_fields_free(struct tg_field *fields, unsigned int count);

#endif /* TG_ENGINE_H */
