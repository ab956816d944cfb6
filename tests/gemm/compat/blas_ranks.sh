#!/usr/bin/env bash
# Each rank takes its GPU by its local rank. The double of libcuda has two GPUs, which compute nothing.
# Usage: blas_ranks.sh CALLER FOLDER_OF_DOUBLE
# shellcheck source=tests/gemm/compat/common.sh
source "$(dirname "$0")/common.sh"
caller=$1
export LD_LIBRARY_PATH=$2 GEMMLET_DEVICE='' GEMMLET_VERBOSE=1 GEMMLET_BLAS_THRESHOLD=0

# takes DEVICE VARIABLE=VALUE...
takes() {
    run "${@:2}" "$caller"
    has "using $1 "
}
takes cuda:0
takes cuda:1 OMPI_COMM_WORLD_LOCAL_RANK=1 SLURM_LOCALID=0
takes cuda:0 MPI_LOCALRANKID=2
takes cuda:1 SLURM_LOCALID=3
takes cuda:0 SLURM_LOCALID=1 GEMMLET_DEVICE=cuda:0
