#!/usr/bin/env bash
# Installs what is missing, builds, and runs memstrat with the given arguments.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/scripts/setup.sh"

choose_toolchain
build_targets memstrat memstrat-sim

if (($# > 0)); then
    exec "$build/memstrat" "$@"
fi
status=0
"$build/memstrat" || status=$?
if ((status != 3)); then
    exit "$status"
fi

printf '\n=== No GPU could be used. 1 of 2: a SIMULATED cross-check, of logic only ===\n\n'
env -u CUDA_VISIBLE_DEVICES "$build/memstrat-sim" --repeats 6
printf '\n=== 2 of 2: a RECORDED result from docs/records/run.json, not from this machine ===\n\n'
"$build/memstrat" report "$root/docs/records/run.json"
