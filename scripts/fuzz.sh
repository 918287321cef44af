#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS [TARGET...]]
# Each target has a directory in tests/fuzz/seeds. The corpus accumulates in build-fuzz/corpus. A
# failing input is saved in build-fuzz/; pass it to the target's executable to reproduce the failure.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-60}
targets=("${@:2}")
if ((${#targets[@]} == 0)); then
    mapfile -t targets < <(ls tests/fuzz/seeds)
fi

scripts/configure.sh build-fuzz --preset fuzz
cmake --build build-fuzz --parallel "${JOBS:-1}" --target "${targets[@]/#/fuzz_}"

# Allocation stack traces dominate the run time. Replaying a failing input shows them.
export ASAN_OPTIONS=${ASAN_OPTIONS:-malloc_context_size=0}
TIMEFORMAT='%0U + %0S CPU seconds'
status=0
for target in "${targets[@]}"; do
    corpus=build-fuzz/corpus/$target
    log=build-fuzz/$target.log
    mkdir -p "$corpus"
    if { time "build-fuzz/bin/fuzz_$target" -max_total_time="$seconds" -timeout=20 \
        -artifact_prefix="build-fuzz/$target-" "$corpus" "tests/fuzz/seeds/$target"; } 2>"$log"; then
        coverage=$(awk '$2 == "DONE" {print substr($1, 2), "inputs,", $4, "edges"}' "$log")
        echo "$target: $coverage, $(tail -n 1 "$log")"
    else
        echo "$target: FAILED, see $log"
        status=1
    fi
done
exit "$status"
