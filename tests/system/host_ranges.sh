#!/usr/bin/env bash
# Compares linkmeter's hostlist parsing and formatting with scontrol's, on seeded random lists.
# needs: slurm-client
set -euo pipefail

bin=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/runs"
# Without this file scontrol would look up a controller in DNS. `show hostnames` needs none.
export SLURM_CONF=$work/slurm.conf
printf 'ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\n' >"$SLURM_CONF"

expand_with_slurm() { scontrol show hostnames "$1" | sort -u; }
# There are no run files, so --format bad prints every expected host.
compress_with_linkmeter() { "$bin/linkmeter" fleet "$work/runs" --expect "$1" --format bad || (($? == 1)); }

RANDOM=1
prefixes=(n n0 gpu- r1n 'r[8-10]n' 'a.b')
for _ in {1..60}; do
    list=login
    for _ in {1..6}; do
        from=$((RANDOM % 12 + RANDOM % 2 * 92))
        printf -v item '%s[%0*d-%d,%d]' "${prefixes[RANDOM % 6]}" $((1 + RANDOM % 4)) $from \
            $((from + RANDOM % 9)) $((RANDOM % 120))
        list+=,$item
    done
    expected=$(expand_with_slurm "$list")
    for input in "$list" "$(scontrol show hostlist "${expected//$'\n'/,}")"; do
        if [[ -z $expected || $(expand_with_slurm "$(compress_with_linkmeter "$input")") != "$expected" ]]; then
            echo "linkmeter and Slurm disagree on $input"
            exit 1
        fi
    done
done
echo "linkmeter and Slurm agree on 120 lists of hosts"
