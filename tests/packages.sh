#!/usr/bin/env bash
# packages.sh BUILD_DIR: unpacks the tarball, the .deb and the RPM, and runs each.
set -euo pipefail
source tests/support/installed.bash

packages=("$(realpath "$1")"/linkmeter-*.tar.gz)
package=${packages[0]%.tar.gz}
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
chmod 755 "$work_directory"

mkdir "$work_directory/tarball" "$work_directory/rpm"
tar -xzf "$package.tar.gz" --strip-components=1 -C "$work_directory/tarball"
dpkg-deb --extract "$package.deb" "$work_directory/deb"
rpm2archive - <"$package.rpm" | tar -xz -C "$work_directory/rpm"
check_installation "$work_directory/tarball" /usr/local
check_installation "$work_directory/deb/usr" /usr
check_installation "$work_directory/rpm/usr" /usr

program_directory=$work_directory/tarball/lib/linkmeter
glibc_version=$(readelf --version-info "$program_directory"/* | grep -o 'Name: GLIBC_[0-9.]*' | sort -uV | sed '$!d; s/.*_//')
printf '%s\n' "$glibc_version" 2.28 | sort -VC || fail "the package needs glibc $glibc_version"

# glibc is the only system dependency.
if ldd "$program_directory/linkmeter" "$program_directory/liblinkmeter-cuda.so" | grep ' => ' |
    grep -vF "=> $program_directory/" | grep -vE '^\s*lib(c|m|dl|rt|pthread)\.so'; then
    fail "the package needs libraries that it does not bundle"
fi
[[ -x $program_directory/linkmeter-mpi ]] || fail "the package lacks the MPI helper"
echo "packages: all three run, and need glibc $glibc_version"
