// SPDX-License-Identifier: GPL-2.0-only
/*
 * A part with the types of the columns, and then one for each message of COPY. A
 * stream that is taken has a trailer, a row for each tuple, and chunks that fit.
 */
#include "engines/columnar/nickname.h"
#include "fuzz/lib/store.h"

#define HEADER_BYTES 19

static struct tg_str stream;

static int borrow(struct tg_lender *lender, struct tg_run *run,
		  struct tg_loan *loan)
{
	return 0;
}

static void give_back(struct tg_loan *loan)
{
}

static int copy(struct tg_session *session, const char *sql, struct tg_run *run,
		struct tg_copy_sink *sink)
{
	struct tg_str rest = stream;
	int err = 0;

	while (sql[0] && !err && rest.len) {
		const struct tg_str message = fuzz_copy(fuzz_part(&rest));

		err = sink->take(sink, message, &run->error);
		fuzz_free(message);
	}
	return err;
}

static uint64_t count_tuples(size_t column_count)
{
	struct tg_str rest = { stream.data + HEADER_BYTES,
			       stream.len - HEADER_BYTES };
	struct tg_str message = { 0 };
	uint64_t count = 0;

	while (rest.len) {
		message = fuzz_part(&rest);
		if (message.len <= 2)
			continue;
		require(!message.data[0] &&
			(size_t)message.data[1] == column_count);
		count++;
	}
	require(tg_str_equal(message, TG_STR("\377\377")));
	return count;
}

static void check_chunks(const struct tg_rowset *rowset)
{
	const struct tg_chunk *chunks = (struct tg_chunk *)rowset->index.data;

	for (size_t i = 0; i < rowset->index.len / sizeof(*chunks); i++) {
		const struct tg_form *form =
			&rowset->forms[i % rowset->column_count];
		const size_t fixed = TG_MASK_BYTES +
				     chunks[i].rows * form->width;
		uint32_t text = 0;

		require(!tg_form_is_text(form) ||
			tg_chunk_read(rowset, &chunks[i], fixed - sizeof(text),
				      &text, sizeof(text)));
		require(chunks[i].len == fixed + text);
	}
}

void fuzz(struct tg_str input)
{
	static struct tg_host host = { .borrow = borrow,
				       .give_back = give_back };
	static const struct tg_engine engine = { .copy = copy };
	struct tg_lender lender = { &engine };
	struct tg_work work = work_begin(&host);
	struct tg_tap tap = { .work = &work, .lender = &lender };
	struct tg_rowset *rowset = rowset_of(&work, fuzz_part(&input));
	const json_t *share = tg_keep(&work, json_pack("{ss}", "sql", "COPY"));

	stream = input;
	if (tg_postgres_read_share(&tap, share, rowset)) {
		require(strstr(work.run->error.text, "SQLSTATE="));
	} else {
		require(rowset->rows == count_tuples(rowset->column_count));
		check_chunks(rowset);
	}
	tg_work_end(&work);
}
