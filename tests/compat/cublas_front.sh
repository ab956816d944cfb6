#!/usr/bin/env bash
# Runs test_cublas_front with the library preloaded, and checks the log, the tuning and the counts.
# Usage: cublas_front.sh LIBRARY PLUGIN_HOST PLUGIN
# shellcheck source=tests/compat/common.sh
source "$(dirname "$0")/common.sh"

printf 'gemmlet tuning 1\nend\n' >empty.tuning
run LD_PRELOAD="$1" GEMMLET_VERBOSE=1 GEMMLET_LOG=log.csv GEMMLET_TUNING=empty.tuning "$2" "$3"
has '^gemmlet_cublas: served 2 calls, passed on 6$'
has '^gemmlet_cublas: not serving a call: .*overlap'
has 'empty.tuning has 0 usable entries'
has '^f32,f32,..,1,1,1,1,' log.csv
