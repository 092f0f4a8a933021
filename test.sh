#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Arguments go to ctest.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/scripts/setup.sh"

choose_toolchain
find_criterion
cmake_args+=(-DMEMSTRAT_TESTS=ON)
build_targets all
exec ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(nproc)" "$@"
