#!/usr/bin/env bash
# Checks the format and style of all code. Usage: lint.sh BUILD_FOLDER, one that ./test.sh made
# with -DMEMSTRAT_PYTHON=ON.
set -euo pipefail
build=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

git ls-files -z '*.c' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
shellcheck -x .ci/run ./*.sh scripts/*.sh tests/*.sh examples/*.sbatch "$build/memstrat.bash"
ruff format --check -q .
ruff check -q .
mypy
python3 scripts/check_layers.py
python3 scripts/check_links.py

# It counts the warnings that it hid in system headers, for every file.
exec 2> >(grep -vE 'warnings? generated' >&2)
# One file a process: with more, clang-tidy 14 loses track of va_start.
git ls-files -z '*.c' | xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p "$build"

# clang cannot parse a newer CUDA than it knows, so these are checked as the simulator builds them.
rewritten=$(mktemp -d "$build/tidy.XXXXXX")
trap 'rm -rf "$rewritten"' EXIT
git ls-files '*.clang-tidy' | xargs cp --parents -t "$rewritten"
for file in $(git ls-files '*.cu'); do
    cmake "-DFROM=$file" "-DTO=$rewritten/$file.cpp" -P tests/sim/launches.cmake
done
cuda_headers=$(grep -m1 -oP '(?<=-isystem )\S*(cuda|targets)\S*' "$build/compile_commands.json" | head -n1)
cuda_headers=${cuda_headers:-/usr/include}
find "$rewritten" -name '*.cpp' -print0 | xargs -0 -I{} -P "$(nproc)" \
    clang-tidy --quiet {} -- -std=c++17 -Iinclude -Isrc -Itests -Ibench/programs \
    -isystem "$cuda_headers" -isystem "$cuda_headers/cccl" -DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP
