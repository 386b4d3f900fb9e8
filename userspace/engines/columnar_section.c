// SPDX-License-Identifier: MIT
#include "base/units.h"
#include "engines/columnar_section.h"

static int tg_partitions_read(const char *text, struct tg_str *urls,
			      struct tg_error *error)
{
	struct tg_str rest = tg_str(text), word;
	uint64_t number = 1;
	int count = 0;

	if (!text[0])
		return 1;
	if (!strstr(text, "://"))
		return tg_parse_count(text, 1, TG_MAX_PARTITIONS, &number, error) ?:
			       (int)number;
	while ((word = tg_str_word(&rest)).len) {
		if (count == TG_MAX_PARTITIONS)
			return tg_fail(error, -E2BIG, "there are more than %d",
				       TG_MAX_PARTITIONS);
		urls[count++] = word;
		if (!tg_str_skip(&word, TG_STR("http://")) &&
		    !tg_str_skip(&word, TG_STR("https://")))
			return tg_fail(error, -EINVAL,
				       "URL %d is neither http:// nor https://",
				       count);
	}
	return count;
}

int tg_columnar_section_read(const struct tg_source *source,
			     struct tg_str *urls, struct tg_error *error)
{
	const int count = tg_partitions_read(source->columnar.partitions, urls,
					     error);

	if (count < 0)
		tg_error_prefix(error, "partitions");
	else if (source->url[0])
		return tg_fail(
			error, -EINVAL,
			"the columnar engine takes partitions, not a url");
	return count;
}
