#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The tutorial that needs the module.

# shellcheck source=selftests/tutorial.sh
source "$(dirname "$0")/../tutorial.sh"

test_limit_an_existing_server()
{
	follow limit
}

run_cases
