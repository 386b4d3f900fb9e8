// SPDX-License-Identifier: MIT
/*
 * Which partition has a key. This is part of the stored format. DuckDB's own
 * hash may change with its version, and differs between INTEGER and BIGINT;
 * this one is of the key's text.
 */
#include "engines/columnar/store.h"

/* FNV-1a, whose low bits are weak until the high ones are folded in. */
static uint32_t tg_key_hash(struct tg_str key)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < key.len; i++)
		hash = (hash ^ (unsigned char)key.data[i]) *
		       UINT64_C(0x100000001b3);
	return (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

/* Those whose equal values have one spelling, unlike 0.0 and -0.0. */
bool tg_type_can_be_key(const char *type)
{
	return tg_type_is_integer(type) ||
	       tg_is_among(type,
			   "VARCHAR BOOLEAN DATE TIME TIMESTAMP UUID BLOB") ||
	       (strncmp(type, "DECIMAL(", 8) == 0 && !strchr(type, '['));
}

static void tg_hash_chunk(duckdb_function_info info, duckdb_data_chunk input,
			  duckdb_vector output)
{
	duckdb_vector keys = duckdb_data_chunk_get_vector(input, 0);
	const idx_t rows = duckdb_data_chunk_get_size(input);
	uint64_t *validity = duckdb_vector_get_validity(keys);
	uint32_t *hashes = duckdb_vector_get_data(output);

	for (idx_t row = 0; row < rows; row++)
		hashes[row] = duckdb_validity_row_is_valid(validity, row) ?
				      tg_key_hash(tg_string_at(keys, row)) :
				      0;
}

int tg_hash_register(duckdb_connection connection)
{
	duckdb_logical_type in =
		duckdb_create_logical_type(DUCKDB_TYPE_VARCHAR);
	duckdb_logical_type out =
		duckdb_create_logical_type(DUCKDB_TYPE_UINTEGER);
	duckdb_scalar_function function = duckdb_create_scalar_function();
	duckdb_state state;

	duckdb_scalar_function_set_name(function, "tidegate_hash");
	duckdb_scalar_function_add_parameter(function, in);
	duckdb_scalar_function_set_return_type(function, out);
	duckdb_scalar_function_set_special_handling(function);
	duckdb_scalar_function_set_function(function, tg_hash_chunk);
	state = duckdb_register_scalar_function(connection, function);
	duckdb_destroy_scalar_function(&function);
	duckdb_destroy_logical_type(&in);
	duckdb_destroy_logical_type(&out);
	return state ? -EIO : 0;
}

int tg_table_partition_of(const struct tg_table *table, struct tg_str key)
{
	uint64_t rest = table->partitions;

	for (uint32_t rank = tg_key_hash(key) % tg_count_of(rest); rank; rank--)
		rest &= rest - 1;
	return __builtin_ctzll(rest);
}

const char *tg_hash_sql(struct tg_work *work, const char *column)
{
	return tg_text(work, "tidegate_hash(%s::VARCHAR)",
		       tg_quote_name(work, column));
}

const char *tg_rank_sql(struct tg_work *work, const char *hash,
			uint64_t partitions)
{
	if (tg_count_of(partitions) == 1)
		return "0";
	return tg_text(work, "(%s) %% %d", hash, tg_count_of(partitions));
}
