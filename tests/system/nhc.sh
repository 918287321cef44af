#!/usr/bin/env bash
# Tests that the check in deploy/nhc calls die only on a critical verdict, with stubs for NHC.
set -euo pipefail

bin=$1
# shellcheck source=deploy/nhc/linkmeter.nhc
source deploy/nhc/linkmeter.nhc
die() { echo "die $*"; }
log() { echo "log $*"; }
run_simulator() { "$bin/linkmeter-sim" gh200 "${fault[@]}" -- "$@"; }
LINKMETER=run_simulator

fault=()
output=$(check_linkmeter --passive)
[[ -z $output ]]
fault=(--fault throttle:gpu0)
output=$(check_linkmeter --passive)
[[ $output == 'log linkmeter: WARNING: gpu0'* ]]
fault=(--fault ecc:gpu0)
output=$(check_linkmeter --passive) && exit 1
[[ $output == 'die 1 linkmeter: gpu0'* ]]
echo "$output"
