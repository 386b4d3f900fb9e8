#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Five linked servers, through kills, restarts, freezes and partitions.

# shellcheck source=selftests/bus-links/hosts.sh
source "$(dirname "$0")/../bus-links/hosts.sh"

test_200_events()
{
	chaos 200
}

run_cases
