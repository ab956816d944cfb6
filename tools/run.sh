#!/usr/bin/env bash
# Builds the libraries and the gemmlet command, then multiplies two matrices and checks the result.
# Arguments go to `gemmlet run`: try --help.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages "${build_packages[@]}"
build_target gemmlet-installable
exec "$build/gemmlet" run "$@"
