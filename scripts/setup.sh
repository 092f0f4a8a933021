# shellcheck shell=bash
# Sourced by run.sh and test.sh: finds or installs the tools, then configures and builds.
#
#   MEMSTRAT_BUILD       the build folder (default: build)
#   MEMSTRAT_CMAKE_ARGS  extra arguments for CMake, such as -DMEMSTRAT_MANAGED=OFF
#   MEMSTRAT_TOOLCHAIN   "conda" to take the tools from conda-forge even if the system has them
#   MEMSTRAT_CUDA        the CUDA version to take from there (default: 12.9, for drivers from 525)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=${MEMSTRAT_BUILD:-$root/build}
cuda_version=${MEMSTRAT_CUDA:-12.9}
conda_prefix=$root/.deps/cuda-$cuda_version
cmake_args=()

say() {
    echo "memstrat: $*" >&2
}

has() {
    command -v "$1" >/dev/null
}

has_header() {
    has cc && echo "#include <$1>" | cc -E - >/dev/null 2>&1
}

has_cmake() {
    has cmake && [[ $(cmake --version) =~ ([0-9]+)\.([0-9]+) ]] &&
        ((BASH_REMATCH[1] * 100 + BASH_REMATCH[2] >= 325))
}

find_nvcc() {
    local nvcc=${CUDACXX:-$(command -v nvcc || echo /usr/local/cuda/bin/nvcc)}
    has "$nvcc" && [[ $("$nvcc" --version) =~ release\ ([0-9]+) ]] &&
        ((BASH_REMATCH[1] >= 12)) && echo "$nvcc"
}

# Fails without installing anything if the user cannot become root.
apt_install() {
    local as_root=()
    has apt-get || return 1
    if [[ $(id -u) != 0 ]]; then
        has sudo || return 1
        sudo -n true 2>/dev/null || [[ -t 0 && $(id -nG) =~ sudo|admin|wheel ]] || return 1
        as_root=(sudo)
    fi
    say "Installing with apt: $*"
    "${as_root[@]}" apt-get update -qq >&2 &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "$@" >&2
}

# Each nvcc refuses compilers that are newer than it knows, so older ones are tried too.
choose_host_compiler() {
    local probe=("$1" -E -x cu /dev/null) refusal compiler
    if [[ -n ${CUDAHOSTCXX:-} ]] || refusal=$("${probe[@]}" 2>&1); then
        return 0
    fi
    for compiler in g++-{15..9}; do
        if has "$compiler" && "${probe[@]}" -ccbin "$compiler" >/dev/null 2>&1; then
            cmake_args+=("-DCMAKE_CUDA_HOST_COMPILER=$(command -v "$compiler")")
            return 0
        fi
    done
    say "nvcc does not work with this system's compiler: ${refusal:0:300}"
    say "Install an older g++, such as g++-12, or a newer CUDA toolkit."
    return 1
}

use_system_tools() {
    local nvcc missing=()
    nvcc=$(find_nvcc) || return 1
    { has cc && has c++ && has make; } || missing+=(build-essential)
    has cmake || missing+=(cmake)
    has_header jansson.h || missing+=(libjansson-dev libdlpack-dev) # The second for pip.
    if ((${#missing[@]})); then
        apt_install "${missing[@]}" || return 1
    fi
    has_cmake && choose_host_compiler "$nvcc" && cmake_args+=("-DCMAKE_CUDA_COMPILER=$nvcc")
}

install_conda_tools() {
    local conda packages=("cuda-version=$cuda_version" cuda-nvcc cuda-cudart-dev cuda-cudart-static
        cuda-nvrtc 'cmake>=3.25' make jansson dlpack)
    [[ $cuda_version == 12.[0-3] ]] || packages+=(cuda-cupti cuda-nvtx-dev) # Optional, and newer.
    if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
        say "The build needs nvcc 12 or 13, CMake 3.25, GCC and Jansson. Do one of these, then retry:"
        say "- install micromamba (mamba.readthedocs.io), which needs no root and fetches the rest;"
        say "- install the CUDA Toolkit (developer.nvidia.com/cuda-downloads), and as root run"
        say "    apt-get install build-essential cmake libjansson-dev"
        say "  Before Debian 12 and Ubuntu 24.04, that CMake is too old; take one from cmake.org."
        exit 1
    fi
    say "Installing from conda-forge into $conda_prefix: ${packages[*]}"
    mkdir -p "$root/.deps"
    if ! "$conda" create -y -p "$conda_prefix" --override-channels -c conda-forge "${packages[@]}" \
        >"$conda_prefix.log" 2>&1; then
        tail -n 30 "$conda_prefix.log" >&2
        say "$conda failed; $conda_prefix.log has all of its output."
        exit 1
    fi
    echo "$conda_prefix" >"$conda_prefix/.complete"
}

use_conda_tools() {
    # An environment has its own path written into it, so one that was moved is made again.
    if ! grep -qsxF "$conda_prefix" "$conda_prefix/.complete"; then
        [[ ! -e $conda_prefix ]] || rm -rf "$conda_prefix"
        install_conda_tools
    fi
    local compilers
    compilers=$conda_prefix/bin/$(uname -m)-conda-linux-gnu
    PATH=$conda_prefix/bin:$PATH
    cmake_args+=("-DCMAKE_PREFIX_PATH=$conda_prefix" "-DCMAKE_CUDA_COMPILER=$conda_prefix/bin/nvcc"
        "-DCMAKE_C_COMPILER=$compilers-gcc" "-DCMAKE_CXX_COMPILER=$compilers-g++"
        "-DCMAKE_CUDA_HOST_COMPILER=$compilers-g++"
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,$conda_prefix/lib"
        "-DCMAKE_BUILD_RPATH=$conda_prefix/lib" "-DCMAKE_INSTALL_RPATH=$conda_prefix/lib")
    toolchain=conda
}

# A build folder keeps the compilers that it was first configured with.
choose_toolchain() {
    # It also keeps its paths, so after the checkout was moved it is configured afresh.
    if [[ -e $build/CMakeCache.txt ]] && ! grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$build/CMakeCache.txt"; then
        say "$build was configured somewhere else; configuring it again."
        rm -rf "$build/CMakeCache.txt" "$build/CMakeFiles"
    fi
    toolchain=system
    if [[ ${MEMSTRAT_TOOLCHAIN:-} == conda ]] || grep -qsF "$conda_prefix" "$build/CMakeCache.txt" ||
        ! use_system_tools; then
        use_conda_tools
    fi
}

# Criterion is not on conda-forge. Without root, or beside conda's compilers, which must not see
# /usr/include, the distribution's packages are unpacked into the checkout instead.
unpack_criterion() {
    local folder=$root/.deps/criterion packages
    if [[ ! -e $folder/.complete ]]; then
        if ! packages=$(apt-get install -s --no-install-recommends libcriterion-dev 2>/dev/null); then
            say "The tests need Criterion. As root, run: apt-get update && apt-get install libcriterion-dev"
            exit 1
        fi
        mapfile -t packages < <(awk '$1 == "Inst" {print $2}' <<<"$packages")
        say "Unpacking Criterion into $folder"
        mkdir -p "$folder"
        (cd "$folder" && apt-get download -qq libcriterion-dev libcriterion3 "${packages[@]}" >&2 &&
            for package in *.deb; do dpkg -x "$package" .; done)
        touch "$folder/.complete"
    fi
    local libraries=("$folder"/usr/lib/*/libcriterion.so)
    export LD_LIBRARY_PATH=${libraries[0]%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    cmake_args+=("-DCRITERION_INCLUDE_DIR=$folder/usr/include" "-DCRITERION_LIBRARY=${libraries[0]}")
}

find_criterion() {
    if [[ $toolchain == conda ]] ||
        ! { has_header criterion/criterion.h || apt_install libcriterion-dev; }; then
        unpack_criterion
    fi
}

# Builds the given targets, or all. The tools' output shows only if they fail.
build_targets() {
    local extra log=$build/build.log
    read -ra extra <<<"${MEMSTRAT_CMAKE_ARGS:-}"
    [[ -e $build/memstrat ]] || say "Building into $build; the first time takes a minute or so."
    mkdir -p "$build"
    if ! { cmake -S "$root" -B "$build" "${cmake_args[@]}" "${extra[@]}" &&
        cmake --build "$build" --parallel "$(nproc)" --target "${@:-all}"; } >"$log" 2>&1; then
        tail -n 40 "$log" >&2
        say "The build failed; $log has all of its output."
        exit 1
    fi
}
