#!/usr/bin/env bash
# Compares the descriptors with the real cuBLASLt's, runs test_cublaslt on those, and checks the switches.
# Usage: cublaslt_front.sh LIBRARY CUBLASLT DOUBLE TEST DESCRIPTORS
# shellcheck source=tests/gemm/compat/common.sh
source "$(dirname "$0")/common.sh"

LD_PRELOAD="$2" "$5" >real.txt
has '^MatmulDesc 7: sizing 0, getting 0 gives 1 in 4 of 4 bytes' real.txt
"$5" | diff real.txt - || fail "alone, the descriptors should answer as cuBLASLt's do"
LD_PRELOAD="$1:$2" "$5" | diff real.txt - || fail "in front, the descriptors should be cuBLASLt's"

measured=(LD_PRELOAD="$1:$3:$2" GEMMLET_VERBOSE=1 "$4" double)
in_front=(GEMMLET_SERVE=all "${measured[@]}")
run "${in_front[@]}"
has 'not serving a call: gemmlet has no bias gradients'

run GEMMLET_LOG=full.csv "${in_front[@]}" 'every_type*'
has '^f32,f32,' full.csv
lacks '^split,' full.csv
run GEMMLET_F32=split GEMMLET_LOG=split.csv "${in_front[@]}" 'every_type*'
has '^split,f32,' split.csv
has '^tf32,f32,' split.csv
lacks '^f32,' split.csv
run GEMMLET_F32=fast "${in_front[@]}" 'every_type*'
has 'GEMMLET_F32 is "fast", but must be split or full'

# On this GPU a call is passed on for speed, unless its bits are to be gemmlet's.
! env GEMMLET_DEVICE=emu:sm_80 "${measured[@]}" 'epilogues*' &>output || fail "sm_80 should not be served"
has 'not been measured to win'
! env "${measured[@]}" '*by_blocks' &>output || fail "block scales should not be served"
has 'faster on large products with block scales'
run GEMMLET_DEVICE=emu:sm_80 GEMMLET_BATCH_INVARIANT=1 "${measured[@]}" 'epilogues*'
run GEMMLET_BATCH_INVARIANT=1 "$4" alone 'a_column*'
has 'OK.*a_column'
! "$4" alone 'a_column*' always &>output || fail "without the switch, some column's bits should differ"
