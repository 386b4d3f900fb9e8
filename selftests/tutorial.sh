# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Follows a tutorial of the manual. There, "$ " starts a command, "> " goes on
# with it, and the lines below are its output, in which ... stands for anything.

# shellcheck source=selftests/gateway.sh
source "$(dirname "${BASH_SOURCE[0]}")/gateway.sh"

isolate

output_fits()
{
	local pattern=${1//[][\\*?()]/\\&}

	# shellcheck disable=SC2053 # it is a pattern
	[[ $(tr -d '\r' < "$WORK/output") == ${pattern//.../*} ]]
}

# A reader is slower than a program that starts in the background. So the first
# step after one may be tried again, as may any that only looks.
take_step()
{
	local command=$1 expected=$2 deadline=$((SECONDS + 30))

	[[ $command ]] || return 0
	if [[ $command == *'&' ]]; then
		eval "$command" 2>> "$WORK/background"
		defer stop $!
		AFTER_START=yes
		return
	fi
	[[ $command != @(cat *|* bus *|* list *) ]] || AFTER_START=yes
	until eval "$command" > "$WORK/output" 2>&1 < /dev/null &&
		{ [[ -z $expected ]] || output_fits "$expected"; }; do
		if [[ -z ${AFTER_START-} ]] || ((SECONDS > deadline)); then
			fail "'$command' gave: $(cat "$WORK/output" "$WORK/background")"
		fi
		sleep 0.2
	done
	[[ $command == printf* ]] || AFTER_START=''
	STEPS=$((STEPS + 1))
}

# follow NAME
follow()
{
	local line command='' expected='' lines

	mapfile -t lines < "$CHECKOUT/Documentation/tutorial-$1.rst"
	mkdir "$WORK/empty" && cd "$WORK/empty" || return
	: > "$WORK/background"
	export no_proxy='*'
	STEPS=0
	for line in "${lines[@]}" ''; do
		case $line in
		'  > '*) command+=$'\n'${line:4} ;;
		'  '[!$]*) expected+=${expected:+$'\n'}${line:2} ;;
		*)
			take_step "$command" "$expected"
			command='' expected=''
			[[ $line != '  $ '* ]] || command=${line:4} ;;
		esac
	done
	expect_between steps $STEPS 8 100
}
