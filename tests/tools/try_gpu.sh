#!/usr/bin/env bash
# tools/try_gpu.sh, with stand-ins for what it runs. Usage: try_gpu.sh SCRIPT
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
mkdir build

fail() {
    echo "$*" >&2
    exit 1
}

for program in cmake ctest gemmlet gemmlet-bench dpkg-query; do
    # shellcheck disable=SC2016 # for the stand-in to expand
    printf '#!/bin/sh\necho installed\necho "$0 $*"\n[ "${BROKEN:-}" != %s ]\n' "$program" >"build/$program"
    chmod +x "build/$program"
done
export GEMMLET_BUILD_DIR=$folder/build PATH=$folder/build:$PATH

"$1" >/dev/null
grep -q '^build/ctest --test-dir build -L gpu' gemmlet-report.txt || fail "the GPU tests should be in the report"
grep -qx '==== every step passed' gemmlet-report.txt || fail "the report should end with its result"
! grep -F "$folder" gemmlet-report.txt || fail "the report should name no folder"

cp gemmlet-report.txt first.txt
! "$1" >/dev/null || fail "an earlier report should be refused"
cmp gemmlet-report.txt first.txt

! BROKEN=gemmlet-bench "$1" broken.txt >/dev/null || fail "a step that fails should fail the script"
grep -q '^build/ctest' broken.txt || fail "the later steps should still run"
grep -qx '==== these steps failed: benchmark' broken.txt || fail "the report should name the step"
