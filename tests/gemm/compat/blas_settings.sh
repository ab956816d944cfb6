#!/usr/bin/env bash
# libgemmlet_blas in programs that know nothing of it: finding the next BLAS, and each setting.
# Usage: blas_settings.sh LIBRARY PLUGIN_HOST PLUGIN LINKED_CALLER
# shellcheck source=tests/gemm/compat/common.sh
source "$(dirname "$0")/common.sh"
preloaded=(LD_PRELOAD="$1" "$2" "$3") linked=$4
export GEMMLET_DEVICE=emu GEMMLET_BLAS_THRESHOLD=0

# Each run must be right, and its invalid call must leave C alone.
multiply() {
    run "$@"
    [[ $(grep -c '^258 64 139 154$' output) == 2 ]] || fail "the product is wrong with: $*"
}

multiply "${preloaded[@]}"
has 'On entry to DGEMM' # from the plug-in's own BLAS
lacks gemmlet

multiply GEMMLET_VERBOSE=1 GEMMLET_LOG=log.csv "${preloaded[@]}"
has '^gemmlet_blas: using emu:'
has '^gemmlet_blas: not serving a call: a leading dimension'
has '^gemmlet_blas: served 1 calls, passed on 1$'
has '^f64,f64,nn,2,2,3,1,.* 1$' log.csv

multiply GEMMLET_VERBOSE=1 GEMMLET_BLAS_THRESHOLD= "${preloaded[@]}"
has "the threshold is $((160 + 22 * $(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)))$"
has 'served 0 calls, passed on 2$'
lacks 'using'

multiply GEMMLET_BLAS_THRESHOLD=-1 "${preloaded[@]}"
has 'GEMMLET_BLAS_THRESHOLD is "-1", but must be a whole number from 0'

printf 'gemmlet tuning 1\nend\n' >empty.tuning
multiply GEMMLET_VERBOSE=1 GEMMLET_TUNING=empty.tuning "${preloaded[@]}"
has 'empty.tuning has 0 usable entries'
has 'served 1 calls'

multiply GEMMLET_TUNING=missing.tuning "${preloaded[@]}"
has '^gemmlet_blas: using no GPU: .*missing.tuning'

multiply GEMMLET_DEVICE= CUDA_VISIBLE_DEVICES=-1 HIP_VISIBLE_DEVICES=-1 "${preloaded[@]}"
lacks gemmlet

# Linked in place of a BLAS, it opens the system's. Empty files hide those.
multiply "$linked"
lacks gemmlet
mkdir hidden && touch hidden/libblas.so.3 hidden/libopenblas.so.0
for threshold in 0 100; do
    multiply LD_LIBRARY_PATH=hidden GEMMLET_BLAS_THRESHOLD=$threshold "$linked"
    has '^gemmlet_blas: a call to dgemm was invalid, and did nothing: a leading dimension'
done
