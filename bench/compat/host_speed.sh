#!/usr/bin/env bash
# dgemm_ from host memory. FOLDER has gemmlet-host-speed and libgemmlet_blas.so.
#   host_speed.sh FOLDER nvblas [SIZE]   against NVBLAS with several of its settings; fails below 1.2 times the best
#   host_speed.sh FOLDER threshold       against the CPU's BLAS at small sizes, with all cores and with one
set -uo pipefail
folder=$(realpath "${1:?name the folder}")
program=$folder/gemmlet-host-speed
gemmlet=(env LD_PRELOAD="$folder/libgemmlet_blas.so" GEMMLET_VERBOSE=1 GEMMLET_BLAS_THRESHOLD=0)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
failed=0

# measure FILE COMMAND... keeps the lines of results in FILE, and shows whatever else is printed.
measure() {
    timeout 30 "${@:2}" >"$scratch/output" 2>&1
    local status=$?
    grep -E '^[0-9x+]+ .* right$' "$scratch/output" >"$scratch/$1"
    grep -vE '^[0-9x+]+ .* right$|^\[NVBLAS\] NVBLAS_CONFIG_FILE' "$scratch/output"
    ((status == 0)) || echo "$1 ended with status $status"
    if [[ $1 == gemmlet ]] && ! { ((status == 0)) && grep -q 'passed on 0$' "$scratch/output"; }; then
        echo "FAILED: gemmlet did not serve every call, or was wrong"
        failed=1
    fi
}

find_nvblas() {
    local file
    for file in "${NVBLAS:-}" "${CUDA_HOME:-/usr/local/cuda}"/lib64/libnvblas.so* \
        $(ldconfig -p | awk '/libnvblas/ { print $NF }'); do
        [[ -e $file ]] && echo "$file" && return
    done
    echo "NVBLAS was not found; set NVBLAS to its path" >&2
    return 1
}

against_nvblas() {
    local size=$1 nvblas cpu_blas setting
    local product=${size}x${size}x$size
    echo "library: product, first call (s), best call (s), TFLOP/s"
    # The second is what ScaLAPACK hands a rank.
    measure gemmlet "${gemmlet[@]}" "$program" "$product" "${size}x${size}x$((size / 8))+"
    sed 's/^/gemmlet: /' "$scratch/gemmlet"

    nvblas=$(find_nvblas) || exit 1
    cpu_blas=$(ldd "$program" | awk '/libopenblas/ { print $3 }')
    touch "$scratch/all"
    for setting in "$((size / 8))" "$((size / 4))" "$((size / 4)) AUTOPIN"; do
        {
            echo "NVBLAS_CPU_BLAS_LIB $cpu_blas"
            echo "NVBLAS_GPU_LIST 0"
            echo "NVBLAS_TILE_DIM ${setting% *}"
            [[ $setting != *AUTOPIN ]] || echo NVBLAS_AUTOPIN_MEM_ENABLED
        } >"$scratch/nvblas.conf"
        measure nvblas env LD_PRELOAD="$nvblas" LD_LIBRARY_PATH="${nvblas%/*}:${LD_LIBRARY_PATH:-}" \
            NVBLAS_CONFIG_FILE="$scratch/nvblas.conf" "$program" "$product"
        if grep -qE 'No device selected|No Gpu' "$scratch/output"; then
            continue # that was the CPU's time
        fi
        sed "s/^/NVBLAS, tile $setting: /" "$scratch/nvblas"
        cat "$scratch/nvblas" >>"$scratch/all"
    done
    awk -v product="$product" '
        $1 == product && FILENAME ~ /gemmlet$/ { ours = $3 }
        $1 == product && FILENAME ~ /all$/ && (!theirs || $3 < theirs) { theirs = $3 }
        END {
            if (!ours || !theirs) { print "FAILED: there is no ratio"; exit 1 }
            printf "gemmlet is %.2f times as fast as NVBLAS at its best\n", theirs / ours
            exit theirs / ours < 1.2
        }' "$scratch/gemmlet" "$scratch/all" || failed=1
}

# sweep CORES SIZE... The last product is thin, to test the harmonic mean as a measure of size.
sweep() {
    local cores=$1 products=() size
    for size in "${@:2}"; do
        products+=("${size}x${size}x$size")
    done
    products+=("$((size * 2))x$((size * 2))x$((size / 8))+")
    # OpenBLAS's threads would still be spinning from the previous product's check.
    measure gemmlet taskset -c "$cores" "${gemmlet[@]}" OPENBLAS_NUM_THREADS=1 "$program" "${products[@]}"
    measure cpu taskset -c "$cores" env -u OPENBLAS_NUM_THREADS -u OMP_NUM_THREADS OPENBLAS_VERBOSE=2 "$program" "${products[@]}"
    echo "cores $cores: product, harmonic mean, gemmlet (ms), CPU (ms), speed-up"
    awk 'FILENAME ~ /gemmlet$/ { ours[$1] = $3; next }
         $1 in ours {
             split($1, size, "x")
             printf "%-16s %5.0f %9.3f %9.3f %6.2f\n", $1, 3 / (1 / size[1] + 1 / size[2] + 1 / size[3]),
                 1000 * ours[$1], 1000 * $3, $3 / ours[$1]
         }' "$scratch/gemmlet" "$scratch/cpu"
}

case ${2:-} in
nvblas) against_nvblas "${3:-16384}" ;;
threshold)
    allowed=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
    sweep "$allowed" 128 192 256 384 512 640 768 1024 1536 2048
    sweep "${allowed%%[-,]*}" 64 96 128 160 192 256 320 384 512 768
    ;;
*) echo "the second argument must be nvblas or threshold" >&2 && exit 2 ;;
esac
exit "$failed"
