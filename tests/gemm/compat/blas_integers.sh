#!/usr/bin/env bash
# A BLAS with 64-bit integers under the usual names: alone, and in one process with a BLAS with 32-bit ones.
# Usage: blas_integers.sh LIBRARY PLUGIN_HOST PLUGIN_32 PLUGIN_64 PROGRAM_64 FULL_GPU
# shellcheck source=tests/gemm/compat/common.sh
source "$(dirname "$0")/common.sh"
library=$1 full_gpu=$6
export GEMMLET_DEVICE=emu GEMMLET_VERBOSE=1 OPENBLAS_NUM_THREADS=1

# check CALLS COMMAND... The command checks its own results.
check() {
    run "${@:2}"
    run LD_PRELOAD="$library" "${@:2}"
    has "served 0 calls, passed on $1$"
    run LD_PRELOAD="$library" GEMMLET_BLAS_THRESHOLD=0 "${@:2}"
    has "served $1 calls, passed on 0$"
    run LD_PRELOAD="$full_gpu:$library" GEMMLET_BLAS_THRESHOLD=0 "${@:2}"
    has 'the GPU failed, so the CPU finished a product'
}
check 6 "$5"
check 6 "$2" "$4"
check 15 "$2" "$4" "$3" "$4"
check 12 "$2" "$3" "$4" "$3"
