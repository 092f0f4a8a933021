#!/usr/bin/env bash
# Runs programs with and without libmemstrat-boost.so. Each must print the same and end the same,
# and the library must have staged what it should.
# Usage: check.sh BUILD_FOLDER sim|gpu [SEEDS]
set -uo pipefail
build=$(cd "$1" && pwd) || exit
driver=$2 seeds=${3:-3}
programs=$build/boost-tests boost=$build/libmemstrat-boost.so
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
touch "$scratch/tally"
failures=0

# Usage: run OUTPUT PRELOADS PROGRAM ARGUMENT...
run() {
    timeout $((60 + 2 * seeds)) env LD_PRELOAD="$2" MEMSTRAT_BOOST_TALLY="$scratch/tally" \
        "$programs/$3" "${@:4}" >"$scratch/$1" 2>&1
    echo "exit $?" >>"$scratch/$1"
}

# Usage: check NAME CONDITION PROGRAM ARGUMENT..., with a condition on the counters of tally.c.
# $before and $after are other preloads, and $status is the expected exit status.
check() {
    local name=$1 condition=$2 counters problem=
    shift 2
    run plain "${before:-} ${after:-}" "$@"
    "$programs/tally" "$scratch/tally" >/dev/null
    run boosted "${before:-} $boost ${after:-}" "$@"
    counters=$("$programs/tally" "$scratch/tally")
    if [[ $(tail -n 1 "$scratch/plain") != "exit ${status:-0}" ]]; then
        problem="It fails without the library: $(tail -n 5 "$scratch/plain")"
    elif ! cmp -s "$scratch/plain" "$scratch/boosted"; then
        problem=$(diff -U 6 "$scratch/plain" "$scratch/boosted" | head -n 40)
        run again "${before:-} ${after:-}" "$@"
        cmp -s "$scratch/plain" "$scratch/again" || problem+=$'\nTwo plain runs differ too.'
    elif ! (eval "$counters" && ((condition))); then
        problem="It is not so that $condition."
    fi
    report "$name: $counters" "$problem"
}

report() {
    if [[ $2 ]]; then
        printf 'FAILED %s\n%s\n' "$1" "$2"
        failures=$((failures + 1))
    else
        echo "ok $1"
    fi
}

if [[ $driver == sim ]]; then
    export LD_LIBRARY_PATH=$programs/13990${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
elif ! "$programs/differential-driver" dlsym 0 0 >/dev/null; then
    [[ ${MEMSTRAT_REQUIRE_GPU:-} == 1 ]] && exit 1
    echo "SKIPPED, no GPU"
    exit 77
fi

much="staged >= 5 * seeds && staged_mib >= 40 * seeds && not_pageable && captured && !unknown"
first=1
for route in dlsym dlsym-per-thread resolver resolver-per-thread; do
    check "random copies by $route" "$much" differential-driver "$route" "$first" "$seeds"
    first=$((first + seeds))
done
for runtime in static shared per-thread; do
    if [[ $driver == gpu ]]; then
        check "random copies, $runtime runtime" "$much" "differential-$runtime" - "$first" "$seeds"
        first=$((first + seeds))
        continue
    fi
    # The runtime makes its look-ups, and then refuses a driver without NVIDIA's private tables.
    status=1 check "the $runtime runtime's start" 'used_cuda == 1 && !unknown' \
        "differential-$runtime" - 1 1
    MEMSTRAT_SIM_SHOW_LOOK_UPS=1 run boosted "$boost" "differential-$runtime" - 1 1
    missed=
    for name in cuMemcpy{,HtoD,DtoH}{,Async} cuMemcpy2D{Unaligned,Async}; do
        for flags in 0 2; do
            grep -q "^$name $flags $boost" "$scratch/boosted" || missed+="$name with flags $flags. "
        done
    done
    report "the $runtime runtime holds the hooks" "$missed"
done

check "no deadlock" 'busy == 5 && staged == 9' scenarios no_deadlock
check "an upload is finished on return" 'staged == 2' scenarios finished_on_return
if [[ $driver == sim ]]; then # The real driver itself need not pass these.
    check "a source that is written late" 'staged == 8' scenarios late_source
    check "a cancelled thread" 'staged == 3' scenarios cancelled
    check "a small stack" 'staged == 2 && unsure == 1' scenarios small_stack
fi
check "threads" 'staged > 4 && staged + no_buffers == 98' scenarios threads
check "a capture" 'captured == 1 && staged == 5' scenarios capture
check "two GPUs" 'staged >= 8' scenarios two_gpus
check "a reset" 'staged == 6' scenarios reset
check "a context that comes back" 'staged == 6' scenarios release
check "rows past a pin" 'staged == 2 && not_pageable == 1' scenarios rows_past_a_pin
check "no context" 'staged == 2 && unsure == 1' scenarios no_context
check "fork and exec" 'staged == 8 && loaded == 2' scenarios fork_and_exec
check "unknown versions" 'unknown' scenarios look_ups
check "no CUDA" 'loaded == 1 && !used_cuda' no-cuda
other=$programs/libother-preload.so
# That one goes straight to the C library's dlsym, and so leaves ours out.
before=$other check "behind another preload" 'loaded' differential-driver resolver 1 1
after=$other check "ahead of another preload" 'staged' differential-driver resolver 1 1
if [[ -e $programs/scenarios-asan ]]; then
    ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0 \
        check "AddressSanitizer" 'staged == 2' scenarios-asan round_trip
fi

if [[ $driver == sim ]]; then
    MEMSTRAT_SIM_SLOW=1 check "a full pool" 'staged > 2 && no_buffers' scenarios threads
    MEMSTRAT_SIM_NO_REGISTER=1 check "no pinning in place" 'no_buffers == 6' scenarios reset
    MEMSTRAT_SIM_INTEGRATED=1 check "an integrated GPU" 'no_gain == 2' scenarios round_trip
    LD_LIBRARY_PATH=$programs/12000:$LD_LIBRARY_PATH
    check "functions that the driver lacks" 'used_cuda' scenarios look_ups
    check "an older driver" 'staged' differential-driver resolver 1 1
fi
echo "$failures failed"
((failures == 0))
