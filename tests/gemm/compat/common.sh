# shellcheck shell=bash
# How the scripts here start: in a folder that goes away at exit, with ways to check a command's output.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# need FILE... skips the test unless they all exist.
need() {
    local file
    for file; do
        [[ -e $file ]] || { echo "skipped for want of $file" && exit 77; }
    done
}

fail() {
    cat output
    echo "$*" >&2
    exit 1
}

# run [VARIABLE=VALUE]... COMMAND... keeps all that it prints in the file "output".
run() {
    env "$@" >output 2>&1 || fail "this failed: $*"
}

# has PATTERN [FILE]
has() {
    grep -qE -- "$1" "${2:-output}" || fail "${2:-the output} lacks: $1"
}

lacks() {
    if grep -qE -- "$1" "${2:-output}"; then
        fail "${2:-the output} has: $1"
    fi
}
