"""memstrat beside PyTorch, CuPy and Numba."""

from collections.abc import Iterator

import peers
from harness import MIB, Bench, Row, duplex, median, size_name, size_of
from usage_rows import VECTOR_ADD, time_plans


def libraries(bench: Bench) -> Iterator[Row]:
    for case in bench.cases("sweep --size 16MiB..1GiB --strategy streams,streams-staged"):
        size, elements = size_name(size_of(case)), case["workload"]["elements"]
        times = peers.best_pageable(elements), median(case, "streams-staged")
        yield Row(
            f"PyTorch or CuPy, pageable / streams-staged, {size}", *times, 6, beside=duplex(case)
        )
        times = peers.best_expert(elements), median(case, "streams")
        yield Row(f"PyTorch or CuPy, pinned chunks / streams, {size}", *times, beside=duplex(case))


def kernel(bench: Bench) -> Iterator[Row]:
    case = bench.case(f"--size 1GiB --passes {peers.LAUNCHES} --strategy streams --rounds 1")
    ours = case["limits"]["kernel_s"] / peers.LAUNCHES
    torch_add, scalar = peers.kernels(1024 * MIB // 4)
    yield Row("torch.add / the kernel, resident 1 GiB", torch_add, ours, 1)
    yield Row("one float a thread / the kernel, resident 1 GiB", scalar, ours, 1.1)


def python(bench: Bench) -> Iterator[Row]:
    """With the installed package."""
    import memstrat

    def time_plan(elements: int, tuning: str | None = None) -> float:
        with memstrat.plan(VECTOR_ADD, elements, tuning=tuning) as plan:
            return peers.host_to_host(elements, bool(tuning), peers.on_numpy(plan))

    for size in (16 * MIB, 64 * MIB, 256 * MIB, 1024 * MIB):
        numba = peers.host_to_host(size // 4, False, peers.on_numpy(peers.numba_add()))
        fastest = min(peers.best_pageable(size // 4), numba)
        what = f"the fastest of CuPy, PyTorch and Numba / a plan, {size_name(size)}"
        yield Row(what, fastest, time_plan(size // 4), 5, beside=f"Numba {numba:.3g}")

    from_c = time_plans(bench, 4096, "pinned", "gpu")["zero-copy"]
    extra_s = time_plan(1024, from_c["tuning"]) - from_c["median_s"]
    yield Row("a call from Python less one from C, in µs", 1e6 * extra_s, 1, at_most=10)
