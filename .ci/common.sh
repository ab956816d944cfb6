# shellcheck shell=bash
# How every check starts: at the root, with tools/setup.sh's names, and a folder that goes away at exit.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tools/setup.sh"
build=$(realpath --canonicalize-missing "$build")
cd "$root"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    say "$@"
    exit 1
}

# The project's files that match the patterns, whether or not they are committed yet.
files() {
    git ls-files --cached --others --exclude-standard -- "$@"
}

targets() {
    sed -nE 's/^ +X\(ARCH_[A-Z0-9_]+, "([a-z0-9_]+)".*/\1/p' arch/targets.h
}
