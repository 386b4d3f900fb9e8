/* SPDX-License-Identifier: MIT */
/* The whole catalog as JSON, whichever engine holds it. These calls block. */
#ifndef TG_BACKUP_H
#define TG_BACKUP_H

#include "base/json_reader.h"
#include "daemon/service/catalog.h"

/* In the state folder: the catalog as it was before the latest restore. */
#define TG_UNDO_FILE "before-restore.json"

tg_must_check int tg_catalog_backup(struct tg_catalog *catalog,
				    struct tg_buf *out, struct tg_error *error);

/* Replaces every user, service and grant, or changes nothing. */
tg_must_check int tg_catalog_restore(struct tg_catalog *catalog,
				     const struct tg_json *backup,
				     struct tg_error *error);

#endif /* TG_BACKUP_H */
