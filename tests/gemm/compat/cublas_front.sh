#!/usr/bin/env bash
# Runs test_cublas_front with the library preloaded, and checks the log, the tuning and the counts. Then checks
# who gets the calls of programs on two versions of cuBLAS.
# Usage: cublas_front.sh LIBRARY PLUGIN_HOST PLUGIN CALLER OTHER_CALLER
# shellcheck source=tests/gemm/compat/common.sh
source "$(dirname "$0")/common.sh"

printf 'gemmlet tuning 1\nend\n' >empty.tuning
run LD_PRELOAD="$1" GEMMLET_VERBOSE=1 GEMMLET_LOG=log.csv GEMMLET_TUNING=empty.tuning "$2" "$3"
has '^gemmlet_cublas: served 10 calls, passed on 13$'
has '^gemmlet_cublas: not serving a call: .*overlap'
has 'empty.tuning has 0 usable entries'
has '^f32,f32,..,1,1,1,1,' log.csv
has '^split,f32,' log.csv
has '^csplit,cf32,' log.csv
lacks 'no GEMM call arrived'
for switch in GEMMLET_SERVE=all GEMMLET_BATCH_INVARIANT=1; do
    run LD_PRELOAD="$1" GEMMLET_VERBOSE=1 $switch "$2" "$3"
    lacks 'cuBLAS is faster'
done

preloaded=(LD_PRELOAD="$1" GEMMLET_VERBOSE=1 "$2")
run GEMMLET_DEVICE=emu:sm_80 "${preloaded[@]}" "$4" "$5" "$4"
has 'not serving a call: gemmlet has not been measured to win on this GPU'
[[ $(grep ^made output | xargs) == "$(printf 'made by %s, multiplied by %s\n' cublas{,,_other,_other,,}_double | xargs)" ]] ||
    fail "each caller should have its own version"

run GEMMLET_DEVICE=emu:sm_90a "${preloaded[@]}" "$4" "$5"
has 'served 2 calls, passed on 0$'
run GEMMLET_DEVICE=emu:sm_80 GEMMLET_SERVE=all "${preloaded[@]}" "$4"
has 'served 1 calls, passed on 0$'
run GEMMLET_DEVICE=emu:sm_80 GEMMLET_SERVE=any "${preloaded[@]}" "$4"
has 'GEMMLET_SERVE is "any", but must be all or measured'
has 'served 0 calls, passed on 1$'

# A process that has cuBLAS says that no call came. One that has not, such as a launcher, says nothing.
run LD_PRELOAD="$1:$4" GEMMLET_VERBOSE=1 "$2"
has '^gemmlet_cublas: no GEMM call arrived'
run LD_PRELOAD="$1:$4" "$2"
lacks gemmlet
run "${preloaded[@]}"
lacks gemmlet
