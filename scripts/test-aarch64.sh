#!/usr/bin/env bash
# test-aarch64.sh JOBS: on Debian, cross-compiles the CPU code for aarch64, as on Grace, and runs
# the tests of its kernels under emulation.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/setup.sh build
scripts/setup.sh debian g++-aarch64-linux-gnu qemu-user-static

# Unpacked, since installing them would add an architecture to this machine.
root=$PWD/build-aarch64/libraries
if [[ ! -d $root ]]; then
    rm -rf "$root.new"
    mkdir -p "$root.new/lists/partial"
    apt=(apt-get --quiet -oAPT::Architecture=arm64 -oAPT::Architectures=arm64
        "-oDir::State::Lists=$root.new/lists" -oDir::Cache::pkgcache= -oDir::Cache::srcpkgcache=)
    "${apt[@]}" update
    read -ra packages <<<"$(apt-cache depends --important lib{hwloc,hwy,fmt,simdjson}-dev |
        grep -oE 'lib(hwloc|hwy|fmt|simdjson)(-dev|[0-9]+)' | sort -u | tr '\n' ' ')"
    (cd "$root.new" && "${apt[@]}" download "${packages[@]}" libudev1 libgtest-dev libgmock-dev)
    find "$root.new" -name '*.deb' -exec dpkg-deb --extract {} "$root.new" \;
    mv "$root.new" "$root"
fi

libraries=$root/usr/lib/aarch64-linux-gnu
PKG_CONFIG_LIBDIR=$libraries/pkgconfig PKG_CONFIG_SYSROOT_DIR=$root \
    scripts/configure.sh build-aarch64 -S . -B build-aarch64 -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
    "-DCMAKE_PREFIX_PATH=$root/usr" "-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,$libraries" \
    "-DCMAKE_CXX_FLAGS=-isystem $root/usr/include/aarch64-linux-gnu" \
    -DCMAKE_BUILD_TYPE=Cross -DCMAKE_CXX_FLAGS_CROSS=-Og -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
    -DLINKMETER_{CUDA,HIP,MPI,NVML,ROCM_SMI}=OFF
cmake --build build-aarch64 --parallel "$1" --target linkmeter cpu_tests

emulate=(qemu-aarch64-static -L /usr/aarch64-linux-gnu -E "LD_LIBRARY_PATH=$libraries" -cpu neoverse-n1)
"${emulate[@]}" build-aarch64/bin/linkmeter topo
# The emulator shows this machine's /proc/cpuinfo, and adds an unbound thread to the process.
"${emulate[@]}" build-aarch64/tests/cpu_tests --gtest_brief=1 \
    --gtest_filter=-RealCpu.SelectsAvx512WhenSupported:RealCpu.BindingIsLimitedToAllocatedCpus
