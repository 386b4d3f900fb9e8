# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034
# What the scripts of this folder share. Source it.

CHECKOUT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

# Where scripts/deps unpacks the stock kernels and kselftest.
CACHE=${TIDEGATE_CACHE:-/var/cache/tidegate}

# The stock kernels, each with the suffix of its Debian metapackages.
KERNELS=(6.1 6.12)
declare -A KERNEL_FLAVOUR=([6.1]=cloud-amd64 [6.12]=6.12-cloud-amd64)

PATH=$PATH:/usr/sbin:/sbin

say()
{
	echo "${0##*/}: $*" >&2
}

die()
{
	say "$@"
	exit 1
}

# Starts this script again as root, with the given arguments, unless it is root.
become_root()
{
	((EUID)) || return 0
	command -v sudo > /dev/null || die "this step needs root"
	exec sudo env TIDEGATE_CACHE="$CACHE" "$0" "$@"
}
