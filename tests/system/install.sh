#!/usr/bin/env bash
# Installs this build, relocates it and runs it. Then installs each optional component alone.
set -euo pipefail
source tests/support/installed.bash

build=$(dirname "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"

if readelf --dynamic "$1"/linkmeter | grep -E 'PATH.*(\[:|::|:\])'; then
    fail "the RPATH contains the working directory"
fi

scripts/in-env.sh cmake --install "$build" --prefix "$work/first" >/dev/null
mv "$work/first" "$work/moved here"
check_installation "$work/moved here" "$work/first"

for artifact in "$1"/liblinkmeter-*.so "$1"/linkmeter-mpi; do
    [[ -e $artifact ]] || continue
    name=$(basename "$artifact")
    component=${name##*-}
    scripts/in-env.sh cmake --install "$build" --prefix "$work/$name" --component "${component%.so}"
    [[ -e $work/$name/lib/linkmeter/$name && ! -e $work/$name/bin ]] ||
        fail "installing $name alone gave $(find "$work/$name" -type f)"
done
