#!/usr/bin/env bash
# Checks the format and style of all code. Usage: lint.sh BUILD_FOLDER, one that ./test.sh made.
set -euo pipefail
build=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

git ls-files -z '*.c' '*.h' '*.cu' | xargs -0 clang-format --dry-run --Werror
shellcheck -x .ci/run ./*.sh scripts/*.sh tests/*.sh "$build/memstrat.bash"
ruff format --check -q .
ruff check -q .
mypy

# It counts the warnings that it hid in system headers, for every file.
exec 2> >(grep -vE 'warnings? generated' >&2)
# One file a process: with more, clang-tidy 14 loses track of va_start.
git ls-files -z '*.c' | xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p "$build"

# clang cannot parse the headers of a newer CUDA than it knows, so kernels are checked against a
# few declarations of their own.
for file in $(git ls-files '*.cu'); do
    clang-tidy --quiet "$file" -- -x cuda --cuda-host-only -nocudainc -nocudalib -std=c++17 \
        -Wno-unknown-cuda-version -Iinclude -Isrc -include scripts/cuda_for_tidy.h
done
