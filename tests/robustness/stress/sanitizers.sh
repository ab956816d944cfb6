#!/usr/bin/env bash
# Runs tiny products of every family under compute-sanitizer's tools, and sums up what each reported.
#
#     tests/robustness/stress/sanitizers.sh DIR
#
# DIR holds test_stress. These variables are read, with their defaults:
#   TOOLS="memcheck racecheck synccheck initcheck"
#   FAMILIES="multistage multistage streaming tiny shallow warpgroup warpgroup"   one process for each word and tool, at most 8 at once
#   LIMIT=25     seconds after which a process starts no more products; 15 later it is stopped
#   SEED=1       the first process's; each has its own
#   LOGS=DIR/sanitizers, SANITIZER=compute-sanitizer
set -u

program=${1:?give the folder that holds test_stress}/test_stress
limit=${LIMIT:-25}
seed=${SEED:-1}
logs=${LOGS:-$1/sanitizers}
sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v "${SANITIZER:-compute-sanitizer}") || {
    echo "compute-sanitizer is missing; set SANITIZER to its path."
    exit 77
}
mkdir -p "$logs" || exit
export OPENBLAS_NUM_THREADS=1

runs=()
for tool in ${TOOLS:-memcheck racecheck synccheck initcheck}; do
    for family in ${FAMILIES:-multistage multistage streaming tiny shallow warpgroup warpgroup}; do
        while (($(jobs -rp | wc -l) >= 8)); do wait -n; done # 16 do not fit in 80 GB
        run=$logs/$tool.$family.$seed
        runs+=("$run")
        # Processes start at different features, in case they get through few.
        (
            timeout --kill-after 3 $((limit + 15)) "$sanitizer" --tool "$tool" --error-exitcode 99 --print-limit 200 \
                --show-backtrace device "$program" kernels --family "$family" --seed "$seed" \
                --first $((seed % 2 * 8)) --count 1000 --seconds "$limit" >"$run.log" 2>&1
            echo "exit status $?" >>"$run.log"
        ) &
        seed=$((seed + 1))
    done
done
wait

failed=0
for run in "${runs[@]}"; do
    status=$(tail -n 1 "$run.log")
    summary=$(sed -n 's/^=* \(.* SUMMARY: .*\)/\1/p' "$run.log" | head -n 1)
    echo "${run##*/}: $(grep -c '^Problem ' "$run.log") started; ${summary:-no summary}; $status"
    grep -E '^(multistage|streaming|tiny|shallow|warpgroup): ' "$run.log" | sed 's/^/    /'
    [[ $status == "exit status 77" || ($status == "exit status 0" && -n $summary) ]] && continue
    failed=1
    # The commonest reports, without their addresses and coordinates.
    grep -E '^(FAILED|========= [A-Za-z])' "$run.log" | grep -vE 'COMPUTE-SANITIZER|SUMMARY' |
        sed -E 's/^=* //; s/0x[0-9a-f]+|[0-9]+/N/g' | cut -c 1-150 | sort | uniq -c | sort -rn | head -n 2
done
exit $failed
