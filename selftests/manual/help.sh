#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# What the programs say of themselves.

# shellcheck source=selftests/lib.sh
source "$(dirname "$0")/../lib.sh"

test_every_command_has_an_example()
{
	local command count=0

	while read -r command; do
		# shellcheck disable=SC2086 # one word or two
		expect_match "$command" "$(tidegate $command --help)" \
			$'\nExample:\n  .*'"tidegate $command"
		count=$((count + 1))
	done < <(tidegate --help | sed -n 's/^  \([a-z]\+\( [a-z]\+\)\?\)  .*/\1/p')
	expect_eq commands $count "$(tidegate --help | grep -c '^  ')"
	expect_eq help "$(tidegate help tag add)" "$(tidegate tag add --help)"
	for command in tidegate tidegated tidegate-gms; do
		expect_match version "$($command --version)" "^$command [0-9]"
		expect_match $command "$($command --help)" $'\nExample.*'$command
	done
}

# completions WORD...: for the last.
completions()
{
	local COMP_WORDS=(tidegate "$@") COMP_CWORD=$# COMPREPLY

	_tidegate tidegate
	echo "${COMPREPLY[*]}"
}

test_the_shell_completes_commands_and_options()
{
	# shellcheck source=scripts/package/completion.bash
	source "$CHECKOUT/scripts/package/completion.bash"
	expect_eq group "$(completions cla)" class
	expect_eq verb "$(completions --state x class '')" 'set list delete'
	expect_eq option "$(completions attach lo --r)" --replace
	expect_match device "$(completions detach l)" '\<lo\>'
}

test_the_example_configuration_is_good_with_all_of_it_in_force()
{
	tidegated --check -c "$CHECKOUT/scripts/package/tidegate.conf"
	sed 's/^;\([^ ]\)/\1/' "$CHECKOUT/scripts/package/tidegate.conf" > "$WORK/all"
	tidegated --check -c "$WORK/all"
}

run_cases
