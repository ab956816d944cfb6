#!/usr/bin/env bash
# For the owner of any GPU: builds gemmlet for it, runs the GPU tests and a short benchmark against cuBLAS or
# rocBLAS, and writes one file to send back.
# Usage: tools/try_gpu.sh [FILE]      The default is gemmlet-report.txt, which must not exist yet.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

report=${1:-gemmlet-report.txt}
if (($# > 1)) || [[ $report == -* ]]; then
    say "usage: tools/try_gpu.sh [FILE]"
    exit 2
fi
if ! (set -o noclobber && : >"$report"); then
    say "cannot make $report; name a new file"
    exit 2
fi

# step TITLE COMMAND...: a step that fails is what the report is for, so the others still run.
failed=()
step() {
    echo "==== $1" | tee -a "$report"
    # The report is made to be sent, so it names no folder of the user's.
    "${@:2}" 2>&1 | while IFS= read -r line; do
        line=${line//"$build"/build}
        line=${line//"$root"/.}
        printf '%s\n' "${line//"${HOME:-/root}"\//\~/}"
    done | tee -a "$report" || failed+=("$1")
}

describe_system() {
    git -C "$root" describe --always --dirty 2>/dev/null || echo "not a git checkout"
    uname --kernel-name --kernel-release --machine
    grep '^PRETTY_NAME' /etc/os-release || true
}

build_all() {
    install_packages "${build_packages[@]}" libcmocka-dev libbenchmark-dev && build_target all
}

step system describe_system
step build build_all
step devices "$build/gemmlet" devices
# With no GPU this fails, where the tests would only be skipped.
step benchmark "$build/gemmlet-bench" --quick --benchmark_color=false \
    --benchmark_filter='^(square|decode|prefill|ragged|batched|f32|f64|i8|e4m3)/'
step tests ctest --test-dir "$build" -L gpu --timeout 1800 --output-on-failure

result="every step passed"
((${#failed[@]} == 0)) || result="these steps failed: ${failed[*]}"
echo "==== $result" | tee -a "$report"
say "the report is $report"
((${#failed[@]} == 0))
