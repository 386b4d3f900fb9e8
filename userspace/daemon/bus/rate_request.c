// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/json_reader.h"
#include "base/units.h"
#include "daemon/bus/rate_request.h"

static int tg_rate_request_aim(struct tg_rate_request *request, bool group,
			       const struct tg_json *value,
			       struct tg_error *error)
{
	const bool number = !group && value->type == TG_JSON_NUMBER;

	if (request->by)
		return tg_fail(error, -EINVAL,
			       "name one connection or one group, not more");
	if ((value->type != TG_JSON_STRING && !number) || !value->text.len)
		return tg_fail(error, -EINVAL, "expected a name%s",
			       group ? "" : " or an id");
	tg_json_unescape(&request->target, value);
	request->by = group ? TG_BY_GROUP : number ? TG_BY_ID : TG_BY_NAME;
	return number ? tg_parse_count(tg_buf_cstr(&request->target), 1,
				       INT64_MAX, &request->id, error) :
			0;
}

static int tg_rate_request_set(struct tg_rate_request *request,
			       enum tidegate_setting setting,
			       const struct tg_json *value,
			       struct tg_error *error)
{
	char *text = tg_str_dup(value->text), *end;
	int err = 0;

	if (strtod(text, &end) != -1 || *end)
		err = tg_bucket_parse(&request->settings, setting, text, error);
	free(text);
	return err;
}

static int tg_rate_request_take(struct tg_rate_request *request,
				struct tg_str key, const struct tg_json *value,
				struct tg_error *error)
{
	if (tg_str_equal(key, TG_STR("connection")))
		return tg_rate_request_aim(request, false, value, error);
	if (tg_str_equal(key, TG_STR("group_name")))
		return tg_rate_request_aim(request, true, value, error);
	if (tg_str_equal(key, TG_STR("token_rate")))
		return tg_rate_request_set(request, TIDEGATE_SET_RATE, value,
					   error);
	if (tg_str_equal(key, TG_STR("max_tokens")))
		return tg_rate_request_set(request, TIDEGATE_SET_MAX_TOKENS,
					   value, error);
	if (tg_str_equal(key, TG_STR("burst_interval")))
		return tg_rate_request_set(request, TIDEGATE_SET_BURST_INTERVAL,
					   value, error);
	return tg_fail(
		error, -EINVAL,
		"not one of connection, group_name, token_rate, max_tokens and burst_interval");
}

int tg_rate_request_parse(struct tg_rate_request *request, struct tg_str text,
			  struct tg_error *error)
{
	struct tg_json object, key, value;
	struct tg_json_iter iter;

	if (tg_json_parse(text, &object, error))
		return -EINVAL;
	if (object.type != TG_JSON_OBJECT)
		return tg_fail(error, -EINVAL, "expected a JSON object");
	iter = tg_json_members(&object);
	while (tg_json_next(&iter, &key, &value)) {
		if (tg_rate_request_take(request, key.text, &value, error)) {
			tg_error_prefix(error, "%.*s", TG_STR_ARG(key.text));
			return -EINVAL;
		}
	}
	return request->by ? 0 :
			     tg_fail(error, -EINVAL,
				     "give a connection or a group_name");
}
