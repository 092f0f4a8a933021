"""memstrat.compare with map's halo, axis and results."""

from collections import namedtuple

import numpy as np
import pytest

import memstrat

Pair = namedtuple("Pair", "low high")


def data(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("float32")


def compare(library, f, *inputs, strategies=("explicit", "streams"), **options):
    return memstrat.compare(
        f, inputs=inputs, using=library.name, strategies=strategies, repeats=1, **options
    )


def stencil(reach, axis=0):
    def f(a):
        assert a.shape[axis] > reach
        low, high = (
            (slice(None),) * (axis % a.ndim) + (part,)
            for part in (slice(-reach), slice(reach, None))
        )
        y = a * 1
        y[low] += a[high]
        y[high] -= 3 * a[low]
        return y

    return f


def assert_wrong_when_cut(results):
    assert [row["status"] for row in results.rows] == ["ok", "wrong"], results
    assert "halo= must cover" in results.rows[-1]["reason"]


@pytest.mark.parametrize("shape", [(3001, 3), (40, 30_000)])
def test_with_its_halo_every_strategy_is_right(library, shape):
    results = compare(library, stencil(8), data(*shape), halo=8, strategies=None)
    assert results.ok, results
    right = {row["strategy"] for row in results.rows if row["status"] == "ok"}
    assert {"explicit", "streams", "streams-staged"} <= right


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2])
def test_the_halo_lies_along_the_axis(library, axis):
    x, halo = data(30, 31, 32), [0, 0, 0]
    halo[axis] = 3

    def f(a):
        assert np.array_equal(np.delete(a.shape, axis), np.delete(x.shape, axis))
        assert a.flags.c_contiguous if library.name == "cupy" else a.is_contiguous()
        return stencil(2, axis)(stencil(1, axis)(a))

    results = compare(library, f, x, axis=axis, halo=tuple(halo))
    assert results.ok and results.rows[0]["elements"] == x.shape[axis]
    assert_wrong_when_cut(compare(library, f, x, axis=axis, halo=2))


def test_a_function_may_change_its_halo(library):
    def f(a):
        a *= 2
        return stencil(2)(a)

    assert compare(library, f, data(200_000, 3), halo=2, strategies=None).ok


def test_a_halo_may_be_longer_than_the_rows(library):
    assert compare(library, lambda a: a - a.mean(0), data(20, 3), halo=10**12).ok


def test_dicts_and_namedtuples_are_checked_in_each_array(library):
    def f(a, b):
        return {"same": a, "pair": Pair(a + b, stencil(2)(b))}

    x = data(300, 5)
    assert compare(library, f, x, -x, halo=2).ok
    results = compare(library, f, x, -x, halo=1)
    assert_wrong_when_cut(results)
    assert "of result 2 " in results.rows[-1]["reason"]


def test_elements_takes_only_its_rows_of_a_huge_view(library):
    x = np.broadcast_to(data(3, 1), (3, 10**12))
    assert compare(library, stencil(1, 1), x, axis=1, halo=1, elements=[50, 70]).ok


def test_an_array_in_a_file_is_refused_with_the_way_out(library, tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "x.h5", "w") as file:
        x = file.create_dataset("x", data=data(4, 300))
        with pytest.raises(TypeError, match=r"Dataset; .* np.asarray\(x\[:, :100\]\)"):
            compare(library, abs, x, axis=-1)
        assert compare(library, abs, np.asarray(x[:, :100]), axis=-1).ok


@pytest.mark.parametrize(
    ("f", "given", "words"),
    [
        (abs, {"axis": 2}, "no axis 2"),
        (abs, {"halo": -1}, "at least 0"),
        (abs, {"halo": (1, 1, 1)}, "each of x's 2 axes"),
        (lambda a: a[2:-2], {"halo": 2}, "must not trim"),
    ],
)
def test_bad_arguments_are_refused(library, f, given, words):
    with pytest.raises(memstrat.UsageError, match=words):
        compare(library, f, data(30, 3), **given)


@pytest.mark.parametrize("given", [{"halo": 8}, {"axis": 1}])
def test_a_kernel_declares_its_halo(given):
    with pytest.raises(memstrat.UsageError, match='declare="halo x 8"'):
        memstrat.compare("kernel.cu", **given)
