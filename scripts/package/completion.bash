# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# Completes tidegate's commands and options from its own help.

_tidegate()
{
	local word=${COMP_WORDS[COMP_CWORD]} said=() choices='' i

	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -* || ${COMP_WORDS[i - 1]} == --state ]] ||
			said+=("${COMP_WORDS[i]}")
	done
	if [[ $word == -* ]]; then
		choices="--help --state $("$1" "${said[@]:0:2}" --help 2> /dev/null |
			sed q | grep -oe '--[a-z-]*')"
	elif [[ ${said[*]} == attach || ${said[*]} == detach ]]; then
		choices=$(ls /sys/class/net)
	elif ((${#said[@]} == 0)); then
		choices=$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p' | uniq)
	elif ((${#said[@]} == 1)); then
		choices=$("$1" --help | awk -v group="${said[0]}" \
			'$1 == group && $2 ~ /^[a-z]/ { print $2 }')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _tidegate tidegate
