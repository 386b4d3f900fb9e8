#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# 100,000 random queries on the columnar engine, against plain DuckDB.

export SEED=${SEED-2} QUERIES=${QUERIES-2000} ROUNDS=${ROUNDS-17}
exec "$(dirname "$(readlink -f "$0")")/../columnar/random.sh"
