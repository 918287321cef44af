#!/usr/bin/env bash
# test-system.sh BIN_DIR: runs each tests/system/*.sh from the repository root, with
# BIN_DIR as its argument. A "# needs:" line lists its Debian packages.
set -euo pipefail

bin=$(realpath "$1")
cd "$(dirname "$0")/.."

passed=0 failed=0
for script in tests/system/*.sh; do
    echo "== $script"
    read -ra packages <<<"$(sed -n 's/^# needs://p' "$script" | tr '\n' ' ')"
    if scripts/setup.sh debian "${packages[@]}" && "$script" "$bin" </dev/null; then
        passed=$((passed + 1))
    else
        echo "== $script FAILED"
        failed=$((failed + 1))
    fi
done

echo "system: $passed passed, $failed failed"
((failed == 0))
