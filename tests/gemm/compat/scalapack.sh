#!/usr/bin/env bash
# The ScaLAPACK example on four local ranks, with gemmlet preloaded; then very tall matrices.
# Usage: scalapack.sh LIBRARY MPIRUN EXAMPLE TALL
# shellcheck source=tests/gemm/compat/common.sh
source "$(dirname "$0")/common.sh"
need "$2" "$3"

# Open MPI refuses root, and more ranks than cores, unless told. The ranks talk through shared memory.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader \
    OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_mpi_yield_when_idle=1
export GEMMLET_BLAS_THRESHOLD=0 GEMMLET_VERBOSE=1

# check WIDTH CALLS DEPTH. Of 150 rows in blocks of 16, the ranks have 80 or 70.
check() {
    rm -f log.csv
    run GEMMLET_SCALAPACK_WIDTH="$1" GEMMLET_LOG=log.csv "${command[@]}"
    has '^pdgemm of size 150 on 2 x 2 ranks is right'
    [[ $(grep -c "served $2 calls, passed on 0" output) == 4 ]] || fail "each rank should have served $2 calls"
    has "^f64,f64,..,80,80,$3," log.csv
    has "^f64,f64,..,70,70,$3," log.csv
}
command=("$2" -n 4 env LD_PRELOAD="$1" "$3" 150 16)
check '' 1 150
check 64 3 64

# tall RANKS WIDTH M N K. At a width of 2048, a panel of each would have 2^31 bytes or more.
tall() {
    run GEMMLET_BLAS_THRESHOLD= "$mpirun" -n "$1" env LD_PRELOAD="$library" "$program" "${@:3}"
    [[ $(grep -c "^right with width $2, then 32$" output) == "$1" ]] || fail "each rank's width should be $2"
}
library=$1 mpirun=$2 program=$4
tall 2 1023 131072 2 2
tall 2 511 2 262144 2
tall 2 1023 2 2 131072
tall 4 1023 262144 2 2
tall 2 32 5000000 2 2
