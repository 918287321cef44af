#!/usr/bin/env bash
# configure.sh BUILD_DIR CMAKE_ARG...: configures, fetching nvml.h if the CUDA toolkit lacks it.
set -euo pipefail

build=$1
shift
mkdir -p "$build"
log=$build/configure.log
if command -v ninja >/dev/null; then
    export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
fi

status=0
cmake --log-level=NOTICE "$@" >"$log" 2>&1 || status=$?
if [[ -e $build/nvml-required ]] && "$(dirname "$0")/setup.sh" nvml; then
    status=0
    cmake --log-level=NOTICE "$@" >"$log" 2>&1 || status=$?
fi
if ((status != 0)) || grep -q '^CMake Warning' "$log"; then
    cat "$log"
fi
exit "$status"
