/* SPDX-License-Identifier: MIT */
#ifndef TG_SCHEMA_H
#define TG_SCHEMA_H

#include "daemon/service/database.h"

#define TG_SCHEMA_DRAFT "http://json-schema.org/draft-04/schema#"

/* Each adds the members of a JSON Schema, as Db2 words it, to an open object. */
void tg_schema_request(struct tg_buf *out, const char *service,
		       const struct tg_package *package);

/* Without a package, it describes a reply that has only a status. */
void tg_schema_response(struct tg_buf *out, const char *service,
			const struct tg_package *package);

#endif /* TG_SCHEMA_H */
