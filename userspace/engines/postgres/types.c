// SPDX-License-Identifier: MIT
/* From PostgreSQL's types to the engine's. */
#include <stdio.h>
#include <stdlib.h>

#include "engines/postgres/postgres.h"

/* A type modifier counts the header of a value, and packs a scale in 11 bits. */
#define TG_PG_HEADER 4
#define TG_PG_SCALE_MASK 0x7ff
#define TG_PG_MAX_SCALE 1000

/* The numbers of built-in types never change. */
static const struct tg_pg_type {
	Oid oid;
	Oid array;
	enum tg_sql_type type;
	enum tg_pg_form form;
} tg_pg_types[] = {
	{ 16, 1000, TG_SQL_BOOLEAN, TG_PG_BOOL },
	{ 17, 1001, TG_SQL_BLOB, TG_PG_BYTEA },
	{ 19, 1003, TG_SQL_VARCHAR, TG_PG_TEXT }, /* name */
	{ 20, 1016, TG_SQL_BIGINT, TG_PG_INTEGER },
	{ 21, 1005, TG_SQL_SMALLINT, TG_PG_INTEGER },
	{ 23, 1007, TG_SQL_INTEGER, TG_PG_INTEGER },
	{ 25, 1009, TG_SQL_VARCHAR, TG_PG_TEXT },   /* text */
	{ 26, 1028, TG_SQL_BIGINT, TG_PG_INTEGER }, /* oid */
	{ 114, 199, TG_SQL_JSON, TG_PG_JSON },
	{ 700, 1021, TG_SQL_DOUBLE, TG_PG_NUMBER }, /* real */
	{ 701, 1022, TG_SQL_DOUBLE, TG_PG_NUMBER },
	{ 1042, 1014, TG_SQL_CHAR, TG_PG_TEXT },
	{ 1043, 1015, TG_SQL_VARCHAR, TG_PG_TEXT },
	{ 1082, 1182, TG_SQL_DATE, TG_PG_TEXT },
	{ 1083, 1183, TG_SQL_TIME, TG_PG_TEXT },
	{ 1114, 1115, TG_SQL_TIMESTAMP, TG_PG_TEXT },
	{ 1184, 1185, TG_SQL_TIMESTAMP, TG_PG_TEXT }, /* with time zone */
	{ 1266, 1270, TG_SQL_TIME, TG_PG_TEXT },      /* with time zone */
	{ 1700, 1231, TG_SQL_DECIMAL, TG_PG_NUMBER },
	{ 2950, 2951, TG_SQL_VARCHAR, TG_PG_TEXT }, /* uuid */
	{ 3802, 3807, TG_SQL_JSON, TG_PG_JSON },    /* jsonb */
};

/* Peels domains, and one layer of array. The last row has what is inside. */
static const char tg_pg_base_type[] =
	"WITH RECURSIVE layer(type, modifier, in_array) AS ("
	" SELECT $1::pg_catalog.oid, -1, false UNION ALL"
	" SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,"
	"  greatest(modifier, typtypmod), in_array OR typtype <> 'd'"
	" FROM layer JOIN pg_catalog.pg_type ON oid = type"
	" WHERE typtype = 'd' OR (NOT in_array AND typdelim = ','"
	"  AND typinput = 'pg_catalog.array_in'::pg_catalog.regproc))"
	"SELECT * FROM layer";

static const struct tg_pg_type *tg_pg_find_type(Oid oid)
{
	for (size_t i = 0; i < TG_ARRAY_SIZE(tg_pg_types); i++)
		if (tg_pg_types[i].oid == oid || tg_pg_types[i].array == oid)
			return &tg_pg_types[i];
	return NULL;
}

static void tg_pg_look_up(struct tg_pg_session *session, Oid *oid,
			  int *modifier, bool *array)
{
	char digits[sizeof("4294967295")];
	PGresult *layers;
	int last;

	snprintf(digits, sizeof(digits), "%u", *oid);
	layers = tg_pg_ask(session, tg_pg_base_type, 1,
			   (const char *[]){ digits });
	last = PQntuples(layers) - 1;
	if (last > 0) {
		*oid = strtoul(PQgetvalue(layers, last, 0), NULL, 10);
		*modifier = (int)strtol(PQgetvalue(layers, last, 1), NULL, 10);
		*array = PQgetvalue(layers, last, 2)[0] == 't';
	}
	PQclear(layers);
}

static void tg_pg_read_modifier(struct tg_field *field, int modifier)
{
	if (modifier < TG_PG_HEADER)
		return;
	modifier -= TG_PG_HEADER;
	if (field->type == TG_SQL_CHAR || field->type == TG_SQL_VARCHAR) {
		field->length = modifier;
	} else if (field->type == TG_SQL_DECIMAL &&
		   (modifier & TG_PG_SCALE_MASK) <= TG_PG_MAX_SCALE) {
		field->length = modifier >> 16;
		field->scale = modifier & TG_PG_SCALE_MASK;
	}
}

static void tg_pg_describe(struct tg_pg_session *session, Oid oid, int modifier,
			   struct tg_field *field, struct tg_pg_codec *codec)
{
	const struct tg_pg_type *type = tg_pg_find_type(oid);

	/* While a script's results arrive, nothing else can be asked. */
	if (!type && !session->unsettled) {
		tg_pg_look_up(session, &oid, &modifier, &codec->array);
		type = tg_pg_find_type(oid);
	}
	/* The elements of an array may be arrays of a domain's. */
	if (type && codec->array && type->array == oid)
		type = NULL;

	field->type = TG_SQL_VARCHAR;
	if (type) {
		field->type = type->type;
		codec->form = type->form;
		codec->array |= type->array == oid;
	}
	/* For a reply, the digits are of more use than their value. */
	if (codec->form == TG_PG_INTEGER && session->base.role != TG_ROLE_PLAIN)
		codec->form = TG_PG_NUMBER;
	if (codec->array)
		field->type = TG_SQL_JSON;
	else if (type)
		tg_pg_read_modifier(field, modifier);
}

static void tg_pg_shape_init(struct tg_pg_shape *shape, int count)
{
	shape->count = count;
	shape->fields = tg_zalloc(count * sizeof(*shape->fields));
	shape->codecs = tg_zalloc(count * sizeof(*shape->codecs));
	shape->values = tg_zalloc(count * sizeof(*shape->values));
}

void tg_pg_describe_params(struct tg_pg_session *session,
			   const PGresult *result, struct tg_pg_shape *shape)
{
	tg_pg_shape_init(shape, PQnparams(result));
	for (int i = 0; i < PQnparams(result); i++)
		tg_pg_describe(session, PQparamtype(result, i), -1,
			       &shape->fields[i], &shape->codecs[i]);
}

void tg_pg_describe_columns(struct tg_pg_session *session,
			    const PGresult *result, struct tg_pg_shape *shape)
{
	tg_pg_shape_init(shape, PQnfields(result));
	for (int i = 0; i < PQnfields(result); i++) {
		shape->fields[i].name = tg_str_dup(tg_str(PQfname(result, i)));
		tg_pg_describe(session, PQftype(result, i), PQfmod(result, i),
			       &shape->fields[i], &shape->codecs[i]);
	}
}

void tg_pg_shape_free(struct tg_pg_shape *shape)
{
	for (unsigned int i = 0; i < shape->count; i++)
		tg_buf_free(&shape->codecs[i].scratch);
	tg_fields_free(shape->fields, shape->count);
	free(shape->codecs);
	free(shape->values);
}
