#!/usr/bin/env bash
# Uses memstrat from outside the checkout: installed, packaged, and fetched from a git URL.
# Usage: package_check.sh BUILD_FOLDER
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
cd "$outside"

# shellcheck source=tests/expect_status.sh
source "$root/tests/expect_status.sh"

# With the GPU hidden, so that this is the same on every machine.
try_example() {
    expect_status 0 "$1" --help
    grep -q 'on option pricing' output
    expect_status 2 "$1" --work 5
    expect_status 0 "$1" --strategy cpu --size 1MiB --json record.json
    expect_status 0 "$1" report record.json --html report.html
    expect_status 3 env CUDA_VISIBLE_DEVICES= "$1"
}

# The command finds the libraries that it puts into a program.
check_injected() {
    expect_status 0 "$1" profile -- printenv CUDA_INJECTION64_PATH
    grep -q "^$outside/.*/libmemstrat-watch.so$" output
    expect_status 0 "$1" profile -- cat /proc/self/maps
    grep -q " $outside/.*/libmemstrat-ends.so$" output
    expect_status 0 "$1" boost -- cat /proc/self/maps
    grep -q " $outside/.*/libmemstrat-boost.so$" output
}

# The command finds the program that compiles for it.
check_compiler() {
    echo '__device__ void element(const int &x, int &y) { y = z; }' >mistake.cu
    expect_status 2 "$1" --kernel mistake.cu
    grep -q 'mistake.cu(1)' output
}

build_examples() {
    expect_status 0 cmake -S examples -B "$1" -DCMAKE_CUDA_ARCHITECTURES=80 "${@:2}"
    expect_status 0 cmake --build "$1" --parallel "$(nproc)"
    try_example "$1/option_pricing"
    expect_status 1 env CUDA_VISIBLE_DEVICES= "$1/speed_up"
    grep -qE 'failed: .*(driver|device)' output
}

# It would hang after a fork, and clash with PyTorch's own.
check_no_openmp() {
    readelf --wide --dynamic --syms "$@" >symbols
    if grep -E 'libg?omp|UND (GOMP|omp)_' symbols; then
        echo "one of these needs OpenMP: $*"
        exit 1
    fi
}

cp -r "$root/examples" .
check_length() {
    (($(wc -l <"$1") <= $2)) || { echo "$1 has more than $2 lines"; exit 1; }
}
for example in examples/*.cu; do
    check_length "$example" 79
done
check_length examples/speed_up.cu 59

echo "installed, then moved: find_package, and pkg-config from C"
expect_status 0 cmake --install "$build" --prefix installed
mv installed prefix
build_examples found "-DCMAKE_PREFIX_PATH=$outside/prefix"
expect_status 0 man --warnings -l prefix/share/man/man1/memstrat.1
grep -q -- --fail-above output
bash -n prefix/share/bash-completion/completions/memstrat
[[ ! -e prefix/bin/memstrat-sim ]]
check_compiler prefix/bin/memstrat
check_no_openmp prefix/bin/memstrat prefix/lib*/libmemstrat*.{so,a}
printf '#include <memstrat/memstrat.h>\nint main(void) { return !*memstrat_version(); }\n' >user.c
read -ra flags < <(PKG_CONFIG_PATH=$(echo prefix/lib*/pkgconfig) pkg-config --cflags --libs memstrat)
cc -std=c99 -pedantic -Werror user.c "${flags[@]}" -o user
LD_LIBRARY_PATH=$(echo prefix/lib*) ./user

echo "the static runtime"
sed s/memstrat.h/runtime.h/ user.c >runtime_user.c
cc -c -Iprefix/include runtime_user.c
nvcc runtime_user.o prefix/lib*/libmemstrat-runtime.a -Wno-deprecated-gpu-targets -o static_user
./static_user

echo "a client of release 1.2"
cc -std=c11 "$root"/tests/release_1_2/{client,no_gpu}.c -Lprefix/lib -lmemstrat -o client
expect_status 0 env CUDA_VISIBLE_DEVICES= LD_LIBRARY_PATH=prefix/lib ./client
expect_status 0 env LD_LIBRARY_PATH=prefix/lib ./client report "$root"/tests/fixtures/*.json
# A program that was linked with that release asks for each function by its version.
for library in libmemstrat libmemstrat-runtime; do
    nm --dynamic --defined-only --format=just-symbols "prefix/lib/$library.so.1" >symbols
    expect_status 1 grep -vxFf symbols "$root/tests/release_1_2/$library.symbols"
done

echo "the standalone programs, as the installed memstrat prints them"
for program in examples/standalone/*.cu; do
    name=$(basename "$program" .cu)
    prefix/bin/memstrat code --strategy "${name//_/-}" >program.cu
    cmp program.cu "$program"
    check_length "$program" 150
    expect_status 0 nvcc program.cu -o program
done

echo "the .deb and the .tar.gz"
expect_status 0 cpack --config "$build/CPackConfig.cmake" -B packages
dpkg -x packages/*.deb deb
dpkg -f packages/*.deb Depends | grep -q libjansson
tar -xzf packages/*.tar.gz
for program in deb/usr/bin/memstrat memstrat-*/bin/memstrat; do
    expect_status 0 "$program" report "$root/docs/records/run.json"
    check_injected "$program"
    check_compiler "$program"
done

echo "FetchContent"
git clone -q "$root" repository
git -C repository checkout -q -B main
build_examples fetched "-DMEMSTRAT_GIT=file://$outside/repository"
if grep -q CRITERION fetched/CMakeCache.txt; then
    echo "a fetched memstrat looked for Criterion"
    exit 1
fi
echo "pip, from a git URL and then from the wheel that this made"
python3 -m venv venv
expect_status 0 env CUDAARCHS=80 venv/bin/pip wheel -w wheels "git+file://$outside/repository"
expect_status 0 venv/bin/pip install --no-index --find-links wheels memstrat
expect_status 0 venv/bin/memstrat report "$root/tests/fixtures/format-1.json"
check_injected venv/bin/memstrat
check_compiler venv/bin/memstrat
expect_status 0 venv/bin/python -X importtime venv/bin/memstrat boost -- true
mv output imports
grep -q memstrat._core imports
expect_status 1 grep numpy imports
check_no_openmp venv/lib/*/site-packages/memstrat/*.so*
cat >user.py <<'END'
import pathlib, memstrat
try:
    memstrat.plan("__device__ void element(const int &x, int &y) { y = z; }", 1)
except memstrat.KernelError as error:
    print(error, *(line for line in open("/proc/self/maps") if "libnvrtc.so" in line))
try:
    memstrat.plan("#include <mma.h>\n__device__ void element(const int &x, int &y) { y = x; }", 1)
except memstrat.UnavailableError as error:
    assert "nvcc" not in str(error).lower() and "NVRTC" not in str(error), error
assert (pathlib.Path(memstrat.__file__).parent / "py.typed").exists()
END
expect_status 0 env CUDACXX=/no/nvcc CUDA_VISIBLE_DEVICES= venv/bin/python user.py
grep -q 'kernel.cu(1)' output
grep -q "$outside/venv/.*libnvrtc" output
echo "the packages work"
