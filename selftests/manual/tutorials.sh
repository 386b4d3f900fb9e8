#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The tutorials that need no module. They use fixed ports, so they take turns.

# shellcheck source=selftests/tutorial.sh
source "$(dirname "$0")/../tutorial.sh"

test_publish_sql()
{
	follow rest
}

test_run_a_bus()
{
	follow bus
}

test_query_across_databases()
{
	follow query
}

run_cases
