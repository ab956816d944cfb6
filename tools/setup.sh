# shellcheck shell=bash
# What tools/run.sh, tools/test.sh and CI share: installing packages, and building. Source it.
# All it prints goes to standard error. docs/building.md lists the variables that it reads.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${GEMMLET_BUILD_DIR:-$root/build}
jobs=$(nproc)
# shellcheck disable=SC2034 # for the scripts that source this
build_packages=(gcc:cc g++:c++ libc6-dev make:make cmake:cmake libzstd-dev libxxhash-dev libopenblas-dev)

say() {
    echo "gemmlet: $*" >&2
}

# Each argument is a Debian package, or PACKAGE:PROGRAM where any copy of the program will do.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian or Ubuntu; if the build fails, install the equivalents of: ${*%:*}"
        return
    fi
    local wanted missing=()
    for wanted; do
        if [[ $wanted == *:* ]] && command -v "${wanted#*:}" >/dev/null; then
            continue
        fi
        if ! dpkg-query --show --showformat '${db:Status-Status}\n' "${wanted%:*}" 2>/dev/null | grep -qx installed; then
            missing+=("${wanted%:*}")
        fi
    done
    ((${#missing[@]})) || return 0

    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q)
    ((EUID == 0)) || apt=(sudo --non-interactive "${apt[@]}")
    if "${apt[@]}" --version &>/dev/null; then
        say "installing ${missing[*]}"
        "${apt[@]}" update >&2 || say "some package lists could not be updated"
        "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2 && return
    fi
    say "some packages are missing. Install them, then run this again:"
    echo "    sudo apt-get update && sudo apt-get install ${missing[*]}" >&2
    exit 1
}

# Configures $build, and builds one CMake target in it. A new folder gets kernels for this machine's GPUs only.
build_target() {
    local options
    read -ra options <<<"${GEMMLET_CMAKE_OPTIONS:-}"
    [[ -z ${GEMMLET_ARCHS:-} ]] || options+=("-DGEMMLET_ARCHS=$GEMMLET_ARCHS")
    if [[ ! -e $build/CMakeCache.txt ]]; then
        options=(-DGEMMLET_ARCHS=auto "${options[@]}") # a later choice wins
        ! command -v ninja >/dev/null || options+=(-G Ninja)
    fi
    cmake -S "$root" -B "$build" "${options[@]}" >&2
    cmake --build "$build" --parallel "$jobs" --target "$1" >&2
}
