# Shared setup for the `linkmeter cluster` tests. Extends ranks.bash.
# shellcheck shell=bash

source tests/system/own_namespaces.bash
source tests/system/ranks.bash
export TMPDIR=$work OMPI_MCA_rmaps_base_oversubscribe=1

# Open MPI does not start if loopback is the only interface.
ip link add switch mtu 9000 type bridge
ip link set switch up
ip address add 10.9.0.254/24 dev switch

# Build one MPI helper per MPI implementation, as a site would, and cache it between tests.
helpers=$1/../mpi-helpers
for mpi in openmpi mpich; do
    if [[ ! -x $helpers/$mpi ]] ||
        [[ -n $(find "$checkout"/src/{mpi,backend,model,os,util} -newer "$helpers/$mpi") ]]; then
        "$checkout/scripts/in-env.sh" "$checkout/scripts/configure.sh" "$helpers/build" '-UMPI*' \
            -S "$checkout" -B "$helpers/build" "-DMPI_CXX_COMPILER=mpicxx.$mpi" \
            -DLINKMETER_{CUDA,HIP}=OFF -DBUILD_TESTING=OFF
        "$checkout/scripts/in-env.sh" cmake --build "$helpers/build" --target part-mpi
        cp "$helpers/build/bin/linkmeter-mpi" "$helpers/$mpi"
    fi
done

fail_test() {
    echo "FAILED: $1"
    tail -n 30 err
    jq -c ".findings[] | [.severity, .code, .host, .message, .evidence]" out || true
    exit 1
}

# run_job COMMAND...: writes stdout to `out`, stderr to `err` and the exit code to $code.
run_job() {
    rm -rf runs
    code=0
    timeout 100 "$@" >out 2>err || code=$?
    ((code != 124)) || fail_test "timed out after 100 s: $*"
}

# expect_json DESCRIPTION FILTER FILE...: the jq FILTER must be true for every FILE.
expect_json() {
    local file
    for file in "${@:3}"; do
        jq -e "$2" "$file" >/dev/null || fail_test "$1, in $file"
    done
    echo "ok: $1"
}

expect_stderr() {
    grep -qF -- "$1" err || fail_test "stderr does not contain: $1"
    echo "ok: stderr contains: $1"
}

expect_exit_code() {
    [[ $code == @($1) ]] || fail_test "exit code is $code, expected $1"
}

# shellcheck disable=SC2034  # Used by the scripts that source this file.
network_command=(linkmeter cluster --probe network -o 'runs/%h.json' --format json)
# shellcheck disable=SC2034
verified_results='[.results[] | select(.probe == "network" and .verified and .value > 0)]'
