#!/usr/bin/env bash
# Uses memstrat from outside the checkout: installed, packaged, and fetched from a git URL.
# Usage: package_check.sh BUILD_FOLDER
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
cd "$outside"

expect_status() {
    local status=0
    "${@:2}" >output 2>&1 || status=$?
    [[ $status == "$1" ]] || { cat output; echo "exit $status, not $1, from: ${*:2}"; exit 1; }
}

# With the GPU hidden, so that this is the same on every machine.
try_example() {
    expect_status 0 "$1" --help
    grep -q 'on option pricing' output
    expect_status 2 "$1" --work 5
    expect_status 0 "$1" --strategy cpu --size 1MiB --json record.json
    expect_status 0 "$1" report record.json --html report.html
    expect_status 3 env CUDA_VISIBLE_DEVICES= "$1"
}

build_examples() {
    expect_status 0 cmake -S examples -B "$1" -DCMAKE_CUDA_ARCHITECTURES=80 "${@:2}"
    expect_status 0 cmake --build "$1" --parallel "$(nproc)"
    try_example "$1/option_pricing"
}

cp -r "$root/examples" .
for example in examples/*.cu; do
    (($(wc -l <"$example") < 80)) || { echo "$example is too long"; exit 1; }
done

echo "installed, then moved: find_package, and pkg-config from C"
expect_status 0 cmake --install "$build" --prefix installed
mv installed prefix
build_examples found "-DCMAKE_PREFIX_PATH=$outside/prefix"
expect_status 0 man --warnings -l prefix/share/man/man1/memstrat.1
grep -q -- --fail-above output
bash -n prefix/share/bash-completion/completions/memstrat
[[ ! -e prefix/bin/memstrat-sim ]]
printf '#include <memstrat/memstrat.h>\nint main(void) { return !*memstrat_version(); }\n' >user.c
read -ra flags < <(PKG_CONFIG_PATH=$(echo prefix/lib*/pkgconfig) pkg-config --cflags --libs memstrat)
cc -std=c99 -pedantic -Werror user.c "${flags[@]}" -o user
LD_LIBRARY_PATH=$(echo prefix/lib*) ./user

echo "the .deb and the .tar.gz"
expect_status 0 cpack --config "$build/CPackConfig.cmake" -B packages
dpkg -x packages/*.deb deb
dpkg -f packages/*.deb Depends | grep -q libjansson
tar -xzf packages/*.tar.gz
for program in deb/usr/bin/memstrat memstrat-*/bin/memstrat; do
    expect_status 0 "$program" report "$root/docs/records/run.json"
done

echo "FetchContent"
git clone -q "$root" repository
git -C repository checkout -q -B main
build_examples fetched "-DMEMSTRAT_GIT=file://$outside/repository"
if grep -q CRITERION fetched/CMakeCache.txt; then
    echo "a fetched memstrat looked for Criterion"
    exit 1
fi
echo "the packages work"
