#!/usr/bin/env bash
# The ScaLAPACK example on four local ranks, with gemmlet preloaded.
# Usage: scalapack.sh LIBRARY MPIRUN EXAMPLE
# shellcheck source=tests/compat/common.sh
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
