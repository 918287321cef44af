#!/usr/bin/env bash
# Lists and installs missing dependencies. If none is missing, it prints nothing and stays offline.
#   setup.sh GROUP               a group from the table below
#   setup.sh debian PACKAGE...   these Debian packages
# Root gets Debian packages. Otherwise, or if those are too old, the whole group goes into a
# conda-forge environment, .env/GROUP. Run it through in-env.sh, so that it finds that environment.
# shellcheck disable=SC2317,SC2329  # The checks are called through require_tool.
set -euo pipefail

group=${1:?usage: setup.sh GROUP [PACKAGE...]}
shift
prefix=$(cd "$(dirname "$0")/.." && pwd)/.env/$group

has_command() { command -v "$1" >/dev/null; }
has_library() { pkg-config --exists "$1" 2>/dev/null; }
has_package() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }
has_cmake() {
    has_command cmake && printf '%s\n' "cmake version $1" "$(cmake --version | sed 1!d)" | sort -VC
}
has_compiler() {
    "${CXX:-c++}" -std=c++20 -x c++ -fsyntax-only - 2>/dev/null <<<'#include <version>
        static_assert(_GLIBCXX_RELEASE >= 12);'
}
# conda-forge's has no pkg-config file.
has_toml() { has_library 'tomlplusplus >= 3' || [[ -e $prefix/include/toml++/toml.h ]]; }
has_nvml() { compgen -G "$prefix/targets/*/include/nvml.h" >/dev/null; }

# require_tool DESCRIPTION DEBIAN_PACKAGES CONDA_PACKAGES CHECK...
require_tool() {
    local description=$1 debian conda
    read -ra debian <<<"$2"
    read -ra conda <<<"$3"
    shift 3
    conda_packages+=("${conda[@]}")
    if ! "$@"; then
        missing+="${missing:+, }$description"
        debian_packages+=("${debian[@]}")
    fi
}

# Succeeds if nothing is missing.
find_missing_tools() {
    missing='' debian_packages=() conda_packages=()
    case $group in
    release)
        # RHEL 8 has glibc 2.28, and CUDA 12 is the last to compile for V100.
        local sysroot
        sysroot=sysroot_linux-$(uname -m | sed s/x86_//)=2.28
        require_tool 'the release toolchain' '' "$sysroot cuda-version=12.9 cuda-nvcc cuda-cudart-static \
            cuda-nvml-dev openmpi=4.1" test -x "$prefix/bin/nvcc"
        ;&
    build)
        # Every CUDA 12 and 13 accepts g++ 12 as its host compiler.
        require_tool 'g++ 12 or newer' g++ 'gxx=12 patchelf' has_compiler
        require_tool 'CMake 3.25 or newer' 'cmake ninja-build' 'cmake ninja' has_cmake 3.25
        require_tool pkg-config pkg-config pkg-config has_command pkg-config
        require_tool 'hwloc 2.4 or newer' libhwloc-dev 'libhwloc libxml2-devel' has_library 'hwloc >= 2.4'
        require_tool 'Highway 1.0 or newer' libhwy-dev libhwy has_library 'libhwy >= 1.0'
        require_tool CLI11 libcli11-dev cli11 has_library CLI11
        require_tool nlohmann/json nlohmann-json3-dev nlohmann_json has_library 'nlohmann_json >= 3.9'
        require_tool simdjson libsimdjson-dev simdjson has_library 'simdjson >= 3'
        require_tool toml++ libtomlplusplus-dev tomlplusplus has_toml
        require_tool fmt libfmt-dev fmt has_library fmt
        require_tool GoogleTest 'libgtest-dev libgmock-dev' 'gtest gmock' has_library gmock
        ;;
    lint)
        require_tool 'clang-format 22' clang-format-22 clang-format=22 has_command clang-format-22
        require_tool 'clang-tidy 22' clang-tidy-22 'clang-tools=22 clang=22' has_command clang-tidy-22
        require_tool ShellCheck shellcheck shellcheck has_command shellcheck
        require_tool mypy mypy mypy has_command mypy
        ;;
    hip)
        require_tool hipcc 'hipcc libamdhip64-dev rocm-device-libs' '' has_command hipcc
        require_tool "ROCm SMI's headers" librocm-smi-dev '' has_package librocm-smi-dev
        ;;
    mpi)
        require_tool 'an MPI with its compiler wrapper' 'libopenmpi-dev openmpi-bin' '' has_command mpicxx
        ;;
    nvml)
        # Debian's package of this header would bring a driver's library with it.
        require_tool 'nvml.h, which this CUDA toolkit lacks' '' cuda-nvml-dev has_nvml
        ;;
    debian)
        local package
        for package in "$@"; do
            require_tool "$package" "$package" '' has_package "$package"
        done
        ;;
    *)
        echo "setup.sh: unknown group $group" >&2
        exit 2
        ;;
    esac
    [[ -z $missing ]]
}

install_from_debian() {
    if ((EUID != 0 || ${#debian_packages[@]} == 0)) || [[ $group == release ]] || ! has_command apt-get; then
        return 1
    fi
    echo "Installing Debian packages: ${debian_packages[*]}"
    local install=(env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-remove
        --no-install-recommends -o DPkg::Lock::Timeout=300 "${debian_packages[@]}")
    # The package lists may be missing or stale.
    apt-get update --quiet || true
    # Debian starts a package's daemons as it installs them, unless this policy file forbids it.
    local policy=/usr/sbin/policy-rc.d
    (
        if [[ ! -e $policy ]]; then
            trap 'rm -f "$policy"' EXIT
            printf '#!/bin/sh\nexit 101\n' >$policy
            chmod +x $policy
        fi
        "${install[@]}"
    )
}

install_from_conda() {
    local tool
    tool=$(command -v micromamba mamba conda | sed 1!d) || true
    if [[ -z $tool ]] || ((${#conda_packages[@]} == 0)); then
        return 1
    fi
    echo "Installing conda-forge packages into $prefix: ${conda_packages[*]}"
    # An incomplete environment would shadow the system's tools.
    rm -rf "$prefix"
    if ! "$tool" create --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge "${conda_packages[@]}"; then
        rm -rf "$prefix"
        return 1
    fi
    case $group in
    build | release) export CXX=$prefix/bin/g++ ;;
    lint) [[ -e $prefix/bin/clang-tidy-22 ]] || ln -s clang-tidy "$prefix/bin/clang-tidy-22" ;;
    esac
    hash -r
}

find_missing_tools "$@" && exit
echo "Missing: $missing."
install_from_debian && find_missing_tools "$@" && exit
install_from_conda && find_missing_tools "$@" && exit

echo "Could not install: $missing."
if ((${#debian_packages[@]} > 0)); then
    echo "  As root on Debian:  apt-get install ${debian_packages[*]}"
fi
if ((${#conda_packages[@]} > 0)); then
    echo "  As any user:        put micromamba, mamba or conda on PATH and run make again, to get"
    echo "                      ${conda_packages[*]} from conda-forge"
fi
exit 1
