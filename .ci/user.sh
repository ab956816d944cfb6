# shellcheck shell=bash
# What the checks `package` and `subproject` share: a user's project outside the checkout, which is the
# current folder from here on.
# shellcheck source=.ci/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

mkdir "$scratch/user"
cp tests/package/* docs/examples/{first.c,transpose.h,transpose_emulator.c} "$scratch/user"
cd "$scratch/user" || exit
export GEMMLET_DEVICE=emu GEMMLET_BLAS_THRESHOLD=0 CMAKE_GENERATOR=Ninja
unset LD_LIBRARY_PATH

# run_programs FOLDER
run_programs() {
    for library in shared static; do
        [[ $("$1/$library") == $'58 64\n139 154' ]] || fail "$1: the product is wrong with the $library library"
    done
    [[ $(objdump --private-headers "$1/shared") =~ NEEDED\ +libgemmlet\.so\.[0-9] ]] || fail "$1: the soname has no version"
    [[ $(objdump --private-headers "$1/static") != *libgemmlet* ]] || fail "$1: the static program needs libgemmlet.so"
    "$1/emu"
    "$1/stand_ins"
}
