// SPDX-License-Identifier: MIT
/* What PostgreSQL's catalog says of a table, and what its types become. */
#include "engines/columnar/nickname.h"

/* A numeric's modifier counts a header, and packs a signed scale in 11 bits. */
#define TG_PG_HEADER 4
#define TG_PG_SCALE_MASK 0x7ff

/*
 * Only a plain heap splits. A partition can be attached between the starts of
 * two readers, and a view or a policy can depend on the time or on chance.
 */
#define TG_PG_DESCRIPTION                                                                           \
	"(SELECT json_build_object('oid', c.oid::int8, 'role', current_user,"                       \
	" 'table', format('%%I.%%I', nspname, relname), 'locks', relkind IN ('r', 'p', 'v'),"       \
	" 'pages', CASE WHEN relkind = 'r' AND NOT relhassubclass AND NOT relrowsecurity"           \
	"  AND relam = 2 THEN pg_relation_size(c.oid) / current_setting('block_size')::int END,"    \
	" 'attributes', (SELECT json_agg(json_build_object('name', attname,"                        \
	"   'declared', format_type(atttypid, atttypmod), 'modifier', modifier,"                    \
	"   'type', CASE WHEN typtype = 'e' THEN 'enum' WHEN typcategory = 'A' THEN 'array'"        \
	"    WHEN typtype = 'b' THEN typname END,"                                                  \
	"   'bytewise', getdatabaseencoding() = 'UTF8' AND NOT EXISTS (SELECT"                      \
	"    FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic))"              \
	"   ORDER BY attnum)"                                                                       \
	"  FROM pg_attribute, LATERAL (WITH RECURSIVE layer(type, modifier) AS ("                   \
	"   SELECT atttypid, atttypmod UNION ALL SELECT typbasetype, greatest(modifier, typtypmod)" \
	"   FROM layer JOIN pg_type ON oid = type WHERE typtype = 'd') TABLE layer) layer"          \
	"  JOIN pg_type t ON t.oid = type"                                                          \
	"  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND typtype <> 'd'))"         \
	" FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = %s::regclass)"

static const struct tg_pg_mapping {
	const char *names;
	const char *type;
	const char *compares;
	const char *cast;
} tg_pg_mappings[] = {
	{ "bool", "BOOLEAN", "equality" },
	{ "int2", "SMALLINT", "order" },
	{ "int4", "INTEGER", "order" },
	{ "int8", "BIGINT", "order" },
	{ "oid", "BIGINT", "order", "int8" },
	{ "float4", "FLOAT", "" },
	{ "float8", "DOUBLE", "order" },
	{ "numeric", "", "order" },
	{ "text varchar", "VARCHAR", "equality" },
	{ "bpchar name enum citext", "VARCHAR", "equality", "text" },
	{ "xml", "VARCHAR", "", "text" },
	{ "json jsonb array", "JSON", "", "text" },
	{ "bytea", "BLOB", "" },
	{ "date", "DATE", "order" },
	{ "time", "TIME", "" },
	{ "timestamp", "TIMESTAMP", "order" },
	{ "timestamptz", "TIMESTAMP WITH TIME ZONE", "order" },
	{ "interval", "INTERVAL", "" },
	{ "uuid", "UUID", "equality" },
};

static const char *tg_pg_decimal(struct tg_work *work, json_int_t modifier)
{
	const json_int_t digits = (modifier - TG_PG_HEADER) >> 16;
	const json_int_t scale = (modifier - TG_PG_HEADER) & TG_PG_SCALE_MASK;

	if (digits < 1 || digits > TG_DECIMAL_DIGITS || scale > digits)
		return "";
	return tg_text(work, "DECIMAL(%lld,%lld)", digits, scale);
}

static json_t *tg_pg_column(struct tg_work *work, const json_t *attribute)
{
	const char *name = tg_member(attribute, "name");
	const char *own = tg_member(attribute, "type");
	const char *read = tg_quote_name(work, name);

	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_pg_mappings); i++) {
		struct tg_pg_mapping mapping = tg_pg_mappings[i];

		if (!tg_is_among(own, mapping.names))
			continue;
		if (tg_is_among(own, "array"))
			read = tg_text(work, "to_json(%s)", read);
		if (mapping.cast)
			read = tg_text(work, "%s::%s", read, mapping.cast);
		if (!mapping.type[0])
			mapping.type = tg_pg_decimal(
				work, json_integer_value(json_object_get(
					      attribute, "modifier")));
		if (tg_is_among(mapping.type, "VARCHAR") &&
		    !json_is_true(json_object_get(attribute, "bytewise")))
			mapping.compares = "";
		return tg_source_column(name, mapping.type, read,
					mapping.compares);
	}
	return json_pack("{ssss}", "name", name, "refused",
			 tg_member(attribute, "declared"));
}

const char *tg_postgres_description_sql(struct tg_work *work, const char *table)
{
	return tg_text(work, TG_PG_DESCRIPTION, tg_quote_text(work, table));
}

void tg_postgres_description_read(struct tg_work *work, json_t *found)
{
	json_t *columns = json_array();
	const json_t *attribute;

	tg_each(attribute, json_object_get(found, "attributes"))
		json_array_append_new(columns, tg_pg_column(work, attribute));
	json_object_set_new(found, "columns", columns);
}
