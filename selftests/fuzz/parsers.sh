#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Runs each of targets/ for $FUZZ_SECONDS. A line of seeds/NAME is one input, with
# the escapes of printf's %b. An input that fails is kept in build/fuzz.

# Some targets make a file for each input.
export TMPDIR=/dev/shm

# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"

FUZZ=$CHECKOUT/build/fuzz

sow()
{
	local line count=0

	mkdir corpus
	while IFS= read -r line; do
		count=$((count + 1))
		[[ $line == '#'* ]] || printf %b "$line" > "corpus/seed$count"
	done < "$CHECKOUT/selftests/fuzz/seeds/$1"
}

# fuzz NAME FUNCTION...: with no network. It has to get into each FUNCTION.
fuzz()
{
	local function

	cd "$WORK" || return
	sow "$1"
	UBSAN_OPTIONS=print_stacktrace=1 unshare --net "$FUZZ/fuzzers/$1" corpus \
		-max_total_time="${FUZZ_SECONDS-600}" -max_len=8192 -timeout=25 \
		-close_fd_mask=2 -print_coverage=1 -artifact_prefix="$FUZZ/$1-" > log 2>&1 ||
		fail "$(grep -vE '^(#[0-9]|INFO|(UN)?COVERED|  UNCOVERED)' log | tail -n 80)"
	grep -E '^(#[0-9]+\s+DONE|Done)' log
	for function in "${@:2}"; do
		grep -E "^COVERED_FUNC.* $function " log | cut -d ' ' -f 4-6 ||
			fail "no input reached $function"
	done
}

test_json()
{
	fuzz json tg_scan_escape tg_scan_number tg_json_get tg_json_quote
}

test_units()
{
	fuzz units tg_parse tg_take_decimal tg_parse_count tg_format
}

test_names()
{
	fuzz names tg_endpoint_parse tg_hub_url_parse tg_server_names_parse tg_base64_decode
}

test_command_file()
{
	fuzz command_file tg_cm_take_command tg_cm_skip_comment tg_cm_source tg_cm_set
}

test_jwt()
{
	fuzz jwt tg_jwt_check_signature tg_jwt_ecdsa_to_der tg_jwt_check_claims
}

test_sql()
{
	fuzz sql tg_scan_token tg_dollar_quote_end tg_comment_end tg_next_statement
}

test_control()
{
	fuzz control tg_control_receive tg_control_add_attr
}

test_client()
{
	fuzz client tg_op_parse tg_peer_publish tg_peer_log_in tg_sub_deliver tg_rate_request_parse
}

test_link()
{
	fuzz link tg_link_vet tg_advert_read tg_courier_forward tg_sequence_keep \
		tg_record_obey tg_relay_receive tg_survey_take_rows
}

test_leaf()
{
	fuzz leaf tg_uplink_informed tg_leaf_subscribe tg_leaf_receive tg_leaf_write
}

test_frames()
{
	fuzz frames tg_unpacker_feed tg_unpacker_next tg_channel_publish tg_packer_cut
}

test_channel()
{
	fuzz channel tg_channel_input tg_channel_take_message tg_channel_refused
}

test_copy()
{
	fuzz copy tg_pg_take tg_decode_tuple tg_pg_numeric tg_pg_fixed
}

test_rowset()
{
	fuzz rowset tg_number_parse tg_moment_parse tg_time_parse tg_texts_read
}

test_parcel()
{
	fuzz parcel tg_reply_read tg_piece_write tg_piece_read
}

make -s -C "$CHECKOUT" -j "$(nproc)" fuzzers > "$WORK/build.log" 2>&1 ||
	ktap_exit_fail_msg "$(tail "$WORK/build.log")"
run_cases 2
