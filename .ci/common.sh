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

# The targets that are no relatives: each has no parent, or another unit than its parent's.
targets() {
    awk -F '[(), "]+' '$2 == "X" { unit[$3] = $8; if ($3 == $5 || $8 != unit[$5]) print $4 }' arch/targets.h
}
