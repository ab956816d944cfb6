#!/usr/bin/env bash
# Builds everything for this machine, and runs the tests. Those that need a GPU are skipped without one.
# Arguments go to ctest: for example, `-L gpu` or `-R drivers`.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages "${build_packages[@]}" libcmocka-dev libbenchmark-dev
build_target all

# The tests run side by side, so OpenBLAS's own threads would only compete with them.
export OPENBLAS_NUM_THREADS=${OPENBLAS_NUM_THREADS:-1}
exec ctest --test-dir "$build" --parallel "$jobs" --output-on-failure --no-tests=error "$@"
