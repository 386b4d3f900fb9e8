// SPDX-License-Identifier: MIT
/*
 * Loads engines from the program's run path. DuckDB takes longer to load than
 * all the rest of a start, so the columnar engine has a front here, which loads
 * it for the first session.
 */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/service/loader.h"
#include "engines/columnar_section.h"

#define TG_ENGINE_FILE "tidegate-%s.so"
#define TG_COLUMNAR "columnar"

static pthread_mutex_t tg_core_lock = PTHREAD_MUTEX_INITIALIZER;
static const struct tg_engine *tg_core; /* behind the front */

static const struct tg_engine *tg_engine_open(const char *name,
					      struct tg_error *error)
{
	const struct tg_engine *engine = NULL;
	char file[64];
	void *object;

	snprintf(file, sizeof(file), TG_ENGINE_FILE, name);
	object = dlopen(file, RTLD_NOW);
	if (object)
		engine = dlsym(object, "tidegate_engine");
	if (!engine)
		tg_error_set(
			error,
			"cannot load the %s engine: %s; install tidegate-%s",
			name, dlerror(), name);
	return engine;
}

/* Looks where dlopen() would. */
static bool tg_engine_is_installed(const char *name)
{
	void *program = dlopen(NULL, RTLD_NOW);
	Dl_serinfo size, *folders;
	char path[PATH_MAX];
	bool found = false;

	if (!program || dlinfo(program, RTLD_DI_SERINFOSIZE, &size))
		return false;
	folders = tg_zalloc(size.dls_size);
	*folders = size;
	if (dlinfo(program, RTLD_DI_SERINFO, folders))
		size.dls_cnt = 0;
	for (unsigned int i = 0; !found && i < size.dls_cnt; i++) {
		snprintf(path, sizeof(path), "%s/" TG_ENGINE_FILE,
			 folders->dls_serpath[i].dls_name, name);
		found = !access(path, R_OK);
	}
	free(folders);
	return found;
}

static int tg_front_open(struct tg_source *source, struct tg_error *error)
{
	struct tg_str urls[TG_MAX_PARTITIONS];
	const int count = tg_columnar_section_read(source, urls, error);

	return TG_MIN(count, 0);
}

static void tg_front_close(struct tg_source *source)
{
	if (source->state)
		tg_core->close(source);
}

static int tg_core_open(struct tg_source *source, struct tg_error *error)
{
	if (!tg_core)
		tg_core = tg_engine_open(TG_COLUMNAR, error);
	if (!tg_core)
		return -ENOENT;
	return source->state ? 0 : tg_core->open(source, error);
}

static int tg_front_connect(struct tg_source *source, enum tg_role role,
			    struct tg_run *run, struct tg_session **session)
{
	int err;

	pthread_mutex_lock(&tg_core_lock);
	err = tg_core_open(source, &run->error);
	pthread_mutex_unlock(&tg_core_lock);
	return err ?: tg_core->connect(source, role, run, session);
}

static int tg_front_prepare(struct tg_session *session, const char *sql,
			    struct tg_run *run, struct tg_statement **statement)
{
	return tg_core->prepare(session, sql, run, statement);
}

static void tg_front_release(struct tg_session *session,
			     struct tg_statement *statement)
{
	tg_core->release(session, statement);
}

static void tg_front_disconnect(struct tg_session *session)
{
	tg_core->disconnect(session);
}

static void tg_front_run(struct tg_session *session, struct tg_run *const *runs,
			 unsigned int count)
{
	tg_core->run(session, runs, count);
}

static int tg_front_script(struct tg_session *session, const char *sql,
			   struct tg_run *run)
{
	return tg_core->script(session, sql, run);
}

static int tg_front_manage(struct tg_session *session, const char *request,
			   struct tg_run *run)
{
	return tg_core->manage(session, request, run);
}

static const struct tg_engine tg_front = {
	.name = TG_COLUMNAR,
	.dialect = TG_COLUMNAR_DIALECT,
	.max_sessions = TG_COLUMNAR_SESSIONS,
	.open = tg_front_open,
	.close = tg_front_close,
	.connect = tg_front_connect,
	.prepare = tg_front_prepare,
	.release = tg_front_release,
	.disconnect = tg_front_disconnect,
	.run = tg_front_run,
	.script = tg_front_script,
	.manage = tg_front_manage,
};

const struct tg_engine *tg_engine_load(const char *name, struct tg_error *error)
{
	if (strcmp(name, tg_sqlite_engine.name) == 0)
		return &tg_sqlite_engine;
	if (strcmp(name, TG_COLUMNAR) == 0 && tg_engine_is_installed(name))
		return &tg_front;
	return tg_engine_open(name, error);
}
