"""The axis, the halo, the layout and the containers of memstrat.map."""

from collections import OrderedDict, namedtuple

import numpy as np
import pytest
from host_arrays import assert_same, numbered

import memstrat

Pair = namedtuple("Pair", "low high")


@pytest.fixture
def run(library):
    return lambda *arguments, **options: memstrat.map(*arguments, using=library.name, **options)


def strides_of(library, g):
    return g.strides if library.name == "cupy" else tuple(g.element_size() * s for s in g.stride())


def order_of(strides):
    return np.argsort(strides).tolist()


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1)])
def test_f_and_the_result_have_the_inputs_axes_and_layout(library, run, axis, order):
    x, seen = numbered(12, 12, 12).transpose(order), []

    def f(g):
        assert np.delete(g.shape, axis).tolist() == [12, 12]
        seen.append(order_of(strides_of(library, g)))
        return library.from_host(
            library.to_host(g).cumsum(axis - 1 if axis >= 0 else axis + 1, "i4")
        )

    y = run(f, x, axis=axis, batch=4)
    assert_same(y, x.cumsum(axis - 1 if axis >= 0 else axis + 1, "i4"))
    assert all(found == order_of(x.strides) for found in seen) and y.strides == x.strides


def test_a_channels_last_tensor_stays_so(torch):
    x = torch.randn(10, 3, 4, 5).contiguous(memory_format=torch.channels_last)

    def f(g):
        assert g.is_contiguous(memory_format=torch.channels_last)
        return g * 2

    y = memstrat.map(f, x, batch=4)
    assert torch.equal(y, x * 2) and y.stride() == x.stride()


def test_a_negative_axis_is_counted_in_each_array(run):
    x, weights = numbered(3, 20), numbered(20)
    scaled, first = run(lambda g, w: (g * w, g[0]), x, weights, axis=-1, batch=6)
    assert_same(scaled, x * weights)
    assert_same(first, x[0])


def test_the_check_and_the_note_follow_the_axis(library, run):
    x = numbered(3, 40) ** 2
    with pytest.raises(memstrat.UsageError, match="halo"):
        run(lambda g: library.xp.roll(g, 1, 1), x, axis=1, batch=8)
    with pytest.raises(ZeroDivisionError) as raised:
        run(lambda g: g if g.shape[1] == 16 else 1 / 0, x, out=x, axis=-1, batch=16, check=False)
    assert "out[..., :32] holds" in raised.value.__notes__[0]


@pytest.mark.parametrize("halo", [(5, 2), [0, 2], {1: 2}, {-1: 2, 0: 9}])
def test_of_a_halo_for_each_axis_the_cut_ones_counts(run, halo):
    widths = []
    run(
        lambda g: widths.append(g.shape) or g,
        numbered(3, 12),
        halo=halo,
        axis=1,
        batch=4,
        check=False,
    )
    assert widths == [(3, 6), (3, 8), (3, 6)]


def test_results_keep_their_containers(run):
    x = numbered(9, 2)
    y = run(lambda g: OrderedDict(pair=Pair(g - 1, g + 1), first=g[:, 0]), x, batch=4)
    assert type(y) is OrderedDict and list(y) == ["pair", "first"] and type(y["pair"]) is Pair
    for found, expected in zip((*y["pair"], y["first"]), (x - 1, x + 1, x[:, 0]), strict=True):
        assert_same(found, expected)


def test_what_torch_max_returns_keeps_its_names(torch):
    x = torch.randn(9, 5)
    assert torch.equal(memstrat.map(lambda g: g.max(1), x, batch=4).indices, x.argmax(1))


def test_out_is_matched_by_its_keys(run):
    x = numbered(9, 2)
    out = {"high": x * 0, "low": x * 0}
    assert run(lambda g: {"low": g - 1, "high": g + 1}, x, out=out, batch=4) is out
    assert_same(out["low"], x - 1)
    assert_same(out["high"], x + 1)
    with pytest.raises(TypeError, match=r"\['other'\].*\['high'\].*same form"):
        run(lambda g: {"low": g, "other": g}, x, out=out, batch=4)


@pytest.mark.parametrize(
    ("f", "options", "message"),
    [
        (lambda g: g[2:-2], {"halo": 2}, "must not trim"),
        (lambda g: g[2:-2], {"halo": 2, "check": False}, "must not trim"),
        (lambda g: g[0], {"axis": 1}, "keepdims"),
        (lambda g: {"y": g, "loss": 0.5}, {}, "only arrays"),
        (lambda g: numbered(*g.shape), {}, "leave the result on the GPU"),
        (None, {"axis": 2}, r"\(40, 30\), with no axis 2"),
        (None, {"axis": (0, 1)}, "axis must be an integer"),
        (None, {"halo": (1, 1, 1)}, "each of x's 2 axes"),
        (None, {"halo": {2: 1}}, "among x's 2 axes"),
        (None, {"halo": 1.5}, "halo must be an integer"),
        (None, {"batch": (8, 8)}, "batch must be an integer"),
    ],
)
def test_a_refusal_names_the_cause(run, f, options, message):
    with pytest.raises((memstrat.UsageError, TypeError), match=message):
        run(f or (lambda g: g), numbered(40, 30), **{"batch": 8, **options})


def test_an_input_that_is_not_to_be_cut_is_to_be_captured(library, run):
    x = numbered(9, 4)
    for other in (library.from_host(x), x[0], np.array(2.0), 2.0):
        with pytest.raises((memstrat.UsageError, TypeError), match="capture it in the function"):
            run(lambda g, h: g, x, other)
    with pytest.raises(TypeError, match="out is on the GPU.*batches"):
        run(lambda g: g, x, out=library.from_host(x))
