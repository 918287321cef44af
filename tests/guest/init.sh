#!/bin/busybox sh
# shellcheck shell=dash
# The init process of the VM that tests/system/numa_guest.sh boots.

/bin/busybox --install -s /bin
export PATH=/bin GTEST_COLOR=no
mkdir -p /proc /sys /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control

has_failed=0
expect_success() {
    "$@" || {
        echo "FAILED: $*"
        has_failed=1
    }
}

# run_in_cpuset CPUS NUMA_NODES COMMAND...
run_in_cpuset() (
    cgroup=/sys/fs/cgroup/job-$1-$2
    mkdir -p "$cgroup" && echo "$1" >"$cgroup/cpuset.cpus" && echo "$2" >"$cgroup/cpuset.mems" &&
        echo 0 >"$cgroup/cgroup.procs" && shift 2 && "$@"
)

measure_host_memory() {
    linkmeter run --probe host_memory --profile quick --size 2MiB --format json >"$1" 2>/errors ||
        ! cat /errors
}

expect_success guest_tests --gtest_brief=1 --gtest_filter='Anywhere.*:WholeNode.*'
expect_success run_in_cpuset 2-3,7 0,3 guest_tests --gtest_brief=1 --gtest_filter='Anywhere.*:InCpuset.*'

expect_success measure_host_memory /whole.json
expect_success run_in_cpuset 2-3,7 0,3 measure_host_memory /cpuset.json
expect_success run_in_cpuset 0-7 0 measure_host_memory /memory_only.json
expect_success guest_tests --gtest_brief=1 --gtest_filter='SavedRuns.*'

# Prints the process's GPUs, CPUs, memory policy, and the NUMA nodes that hold its stack.
cat >/bin/print_binding <<'END'
#!/bin/sh
echo "$ROCR_VISIBLE_DEVICES" $(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status) \
    $(awk '/stack/ { for (i = 2; i < NF; i++) if (i == 2 || $i ~ /^N/) print $i }' \
        /proc/self/numa_maps | cut -d= -f1)
END
chmod +x /bin/print_binding

# expect_binding PATTERN RANK RANK_COUNT COMMAND...: runs COMMAND with Open MPI's rank variables.
expect_binding() {
    local pattern=$1 rank=$2 rank_count=$3 binding
    shift 3
    binding=$(env OMPI_COMM_WORLD_LOCAL_RANK="$rank" OMPI_COMM_WORLD_LOCAL_SIZE="$rank_count" "$@" print_binding)
    echo "rank $rank of $rank_count: $binding"
    echo "$binding" | grep -qxE "$pattern"
}

expect_success expect_binding '0 4-5 prefer:1 N1' 0 3 linkmeter exec --
expect_success expect_binding '1 0-3 prefer:0 N0' 1 3 linkmeter exec --
expect_success expect_binding '2,0,1 6-7 prefer:1 N1' 2 3 linkmeter exec --all-visible --
expect_success expect_binding '1 2-3 prefer:0 N0' 4 6 linkmeter exec --
expect_success expect_binding '1 0-3 prefer:0 N0' 1 2 ROCR_VISIBLE_DEVICES=2,1 linkmeter exec --
expect_success expect_binding '0 4-7 prefer:1 N1' 0 2 OMPI_MCA_orte_bound_at_launch=1 taskset 1 linkmeter exec --
expect_success expect_binding '0 0 prefer:0 N0' 0 2 taskset 1 linkmeter exec --
expect_success run_in_cpuset 2-3,7 0,3 expect_binding '0 7 default( N[03])+' 0 2 linkmeter exec --
expect_success run_in_cpuset 2-3,7 0,3 expect_binding '1 2-3 prefer:0 N0' 1 2 linkmeter exec --
expect_success run_in_cpuset 0-1 0 expect_binding '1 0-1 prefer:0 N0' 0 1 linkmeter exec --

[ $has_failed = 0 ] && echo "guest: passed"
poweroff -f
