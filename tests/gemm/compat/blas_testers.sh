#!/usr/bin/env bash
# The reference BLAS's own testers, on GEMM alone, with gemmlet preloaded and serving every product.
# Usage: blas_testers.sh LIBRARY FOLDER s|d|c|z fortran|c, where FOLDER has the testers and the reference BLAS.
# shellcheck source=tests/gemm/compat/common.sh
source "$(dirname "$0")/common.sh"
library=$1 folder=$2 type=$3

if [[ $4 == fortran ]]; then
    tester=$folder/xblat3$type input=$folder/${type}blat3.in report=${type}blat3.out layouts=1
else
    tester=$folder/x${type}cblat3 input=$folder/${type}in3 report=output layouts=2
fi
need "$tester" "$input"
sed -E '/GEMM|gemm/!s/^([A-Za-z_2]+ +)T( PUT F)/\1F\2/' "$input" >gemm.in

# The C testers need the reference BLAS's own variables, so it comes first on the path.
run LD_LIBRARY_PATH="$folder" LD_PRELOAD="$library" GEMMLET_BLAS_THRESHOLD=0 GEMMLET_VERBOSE=1 "$tester" <gemm.in
lacks 'FAIL|FATAL|SUSPECT|NOT DETECTED|ABANDONED' "$report"
has '(GEMM|gemm) +PASSED THE TESTS OF ERROR-EXITS' "$report"
passes=$(grep -cE '(GEMM|gemm) +PASSED THE .*COMPUTATIONAL TESTS' "$report" || true)
((passes == layouts)) || fail "$passes of $layouts sets of computations passed"

# Every call that has something to multiply is served: each three sizes that are not 0, nine pairs of
# transposes, two alphas that are not 0, and three betas.
sizes=$(grep -E '^[0-9 ]+VALUES OF N' gemm.in | grep -oE '\b[1-9][0-9]*' | wc -l)
has "served $((layouts * sizes ** 3 * 9 * 2 * 3)) calls, passed on [1-9]"
grep -hE 'PASSED|served' output "$report" | sort -u
