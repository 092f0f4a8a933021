"""map refuses a function whose rows depend on their batch, and no other."""

import itertools
import zlib

import numpy as np
import pytest
from host_arrays import MIB, assert_same, numbered

import memstrat

# A shape and a batch.
CUTS = [((3000,), 1024), ((200, 6), 16), ((40, 5), 39), ((2 * MIB,), None), ((24, MIB // 8), 8)]


@pytest.fixture
def run(library):
    return lambda *arguments, **options: memstrat.map(*arguments, using=library.name, **options)


def data(shape, dtype="float32"):
    return np.random.default_rng(0).uniform(1, 2, shape).astype(dtype)


def on_host(library, f):
    """The same function for each library, with arithmetic that a test can shape."""

    def through_numpy(g):
        with np.errstate(all="ignore"):
            return library.from_host(f(library.to_host(g)))

    return through_numpy


def places(a):
    return np.arange(len(a), dtype=a.dtype).reshape(-1, *[1] * (a.ndim - 1))


def smoothed(a, weights):
    """It reaches as many rows to each side as there are weights."""
    y = a.copy()
    for distance, weight in enumerate(weights, 1):
        y[distance:] += weight * a[:-distance]
        y[:-distance] += weight * a[distance:]
    return y


def noise(a, *seed):
    return np.random.default_rng([int(n) for n in seed]).uniform(-1, 1, a.shape).astype(a.dtype)


def assert_refused(run, f, x, untouched=True, **options):
    out = np.full_like(x, 77)
    with pytest.raises(memstrat.UsageError, match=r"halo.*memstrat\.batches.*check=False"):
        run(f, x, out=out, **options)
    assert not untouched or (out == 77).all()


DEPENDENT = {
    "mean": lambda a: a - a.mean(0),
    "cumsum": lambda a: a.cumsum(0),
    "backward cumsum": lambda a: a[::-1].cumsum(0)[::-1],
    "sort": lambda a: np.sort(a, 0),
    "fft": lambda a: abs(np.fft.fft(a, axis=0)),
    "max": lambda a: a / a.reshape(len(a), -1)[:, :5].max(),
    "reversed": lambda a: a[::-1],
    "roll": lambda a: np.roll(a, 1, 0),
    "roll back": lambda a: np.roll(a, -1, 0),
    "place": lambda a: a + places(a),
    "stencil": lambda a: smoothed(a, [1]),
    "faint mean": lambda a: a + a.mean(0) / 1000,
    "mean beside an offset": lambda a: 1000 + a - a.mean(0),
    "dropout": lambda a: a * (np.random.default_rng().random(a.shape) < 0.5),
}


@pytest.mark.parametrize(("shape", "batch"), CUTS)
@pytest.mark.parametrize("name", DEPENDENT)
def test_rows_that_depend_on_their_batch_are_refused(library, run, name, shape, batch):
    f, shows_at_once = on_host(library, DEPENDENT[name]), name != "max"  # It may be in any batch.
    assert_refused(run, f, data(shape), untouched=shows_at_once, batch=batch)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "int32"])
def test_the_libraries_own_functions_are_refused(library, run, dtype):
    x = (data((500, 4)) * 20).astype(dtype)
    for f in (lambda g: g - g.sum(0), lambda g: g.cumsum(0), lambda g: library.xp.roll(g, 1, 0)):
        with pytest.raises(memstrat.UsageError, match="check=False"):
            run(f, x, batch=100)


@pytest.mark.parametrize("batch", [1, 2, 3])
@pytest.mark.parametrize("name", ["mean", "cumsum", "reversed", "place"])
def test_the_smallest_batches_are_checked(library, run, name, batch):
    f = on_host(library, DEPENDENT[name])
    assert_refused(run, f, data((30, 4)), untouched=name != "place", batch=batch)


@pytest.mark.parametrize("f", [lambda a: a / len(a), lambda a: a * len(a)])
def test_a_dependence_on_the_batchs_length_is_refused(library, run, f):
    assert_refused(run, on_host(library, f), data((500, 3)), untouched=False, batch=100)


def test_a_shape_that_follows_the_batch_is_refused(run):
    with pytest.raises(memstrat.UsageError, match="shape.*check=False"):
        run(lambda g: g[:, : len(g)], data((64, 20)), batch=16)


@pytest.mark.parametrize("value", [0, 5])
@pytest.mark.parametrize("name", ["mean", "cumsum", "sort", "max", "reversed", "stencil"])
def test_first_rows_that_are_all_alike_hide_nothing(library, run, name, value):
    x = data((4000, 2))
    x[:3300] = value
    assert_refused(run, on_host(library, DEPENDENT[name]), x, untouched=False, batch=256)


@pytest.mark.parametrize("f", [DEPENDENT["mean"], DEPENDENT["reversed"], lambda a: a * a.sum()])
def test_zeros_round_every_cut_hide_nothing(library, run, f):
    x = data((8, 512))
    x[:, :50] = x[:, -50:] = 0
    assert_refused(run, on_host(library, f), x.ravel(), untouched=False, batch=512)


@pytest.mark.parametrize("at", range(1, 20))
def test_every_cut_is_looked_at(library, run, at):
    x = np.zeros(20_000, np.int32)
    x[1000 * at - 1] = 1
    assert_refused(run, on_host(library, DEPENDENT["stencil"]), x, untouched=False, batch=1000)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_slight_randomness_is_not_taken_for_rounding(library, run, dtype):
    calls = itertools.count()
    f = on_host(library, lambda a: a * (1 + 0.02 * noise(a, next(calls))))
    assert_refused(run, f, data((300, 40), dtype), batch=64)


def test_a_large_column_does_not_hide_a_small_one(library, run):
    def f(a):
        a[:, 1] -= a[:, 1].mean()
        return a

    assert_refused(run, on_host(library, f), data((300, 2)) * np.float32([1e12, 1]), batch=64)


def test_each_input_and_result_is_checked(run):
    x = data((300, 2))
    with pytest.raises(memstrat.UsageError, match="check=False"):
        run(lambda a, b: (a + b, a + b.mean(0)), x, -x, batch=64)


@pytest.mark.parametrize("batch", [2, 7, 64, 199])
def test_a_halo_must_reach_as_far_as_the_function(library, run, batch):
    x, f = data((200, 3)), lambda a: smoothed(a, [0.5, 0.1, 1e-3])
    for halo in (0, 1, 2):
        assert_refused(run, on_host(library, f), x, untouched=False, batch=batch, halo=halo)
    for halo in (3, 4, 150):
        assert_same(run(on_host(library, f), x, batch=batch, halo=halo), f(x))


def test_a_refusal_in_place_leaves_the_wrong_rows_unwritten(library, run):
    x = data(4000)
    x[:3000] = 0
    before = x.copy()
    with pytest.raises(memstrat.UsageError) as raised:
        run(on_host(library, lambda a: 1 + a * places(a)), x, out=x, batch=1000)
    assert "after 3000 of 4000 rows" in raised.value.__notes__[0]
    assert (x[:3000] == 1).all() and np.array_equal(x[3000:], before[3000:])


def test_one_batch_and_check_false_are_not_checked(run):
    x = numbered(8)
    assert_same(run(lambda g: g - g.min(), x + 3), x)
    assert_same(run(lambda g: g - g.min(), x, batch=4, check=False), x % 4)


@pytest.mark.parametrize(("shape", "batch"), [*CUTS[:3], ((30, 50), 1)])
@pytest.mark.parametrize(
    ("dtype", "error"), [("float16", 4e-3), ("float32", 1e-6), ("float32", 1e-2), ("float64", 1e-9)]
)
def test_any_rounding_that_follows_the_batchs_size_passes(library, run, dtype, error, shape, batch):
    x = data(shape, dtype)
    f = on_host(library, lambda a: a * (1 + error * np.sin(a * 1000 + len(a))))
    np.testing.assert_allclose(run(f, x, batch=batch), x, rtol=2 * error)
    np.testing.assert_allclose(run(f, x.copy(), batch=batch, halo=3), x, rtol=2 * error)


@pytest.mark.parametrize("cause", ["place", "neighbours", "atomics"])
def test_other_rounding_passes(library, run, cause):
    calls = itertools.count()
    rounding = {
        "place": lambda a: 5e-5 * noise(a, len(a)),
        "neighbours": lambda a: 5e-7 * noise(a, zlib.crc32(a.tobytes())),
        "atomics": lambda a: 2e-5 * noise(a, next(calls)),
    }[cause]
    x = data((500, 40))
    y = run(on_host(library, lambda a: a * (1 + rounding(a))), x, batch=64)
    np.testing.assert_allclose(y, x, rtol=1e-4)


@pytest.mark.parametrize("shape", [(9000, 8), (200, 300, 8)])
def test_an_argmax_that_rounding_tips_passes(library, run, shape):
    x = data(shape)
    f = on_host(library, lambda a: (a + 0.01 * np.sin(a * 1000 + len(a))).argmax(-1))
    assert 0.9 < (run(f, x, batch=len(x) // 5) == x.argmax(-1)).mean() < 1


def test_nans_and_infinities_pass_and_hide_nothing(library, run):
    x = data((400, 5))
    x[:, 0], x[::2, 1], x[1::3, 2] = np.nan, np.inf, -np.inf
    assert_same(run(lambda g: g * 2, x, batch=32), x * 2)
    assert_refused(run, on_host(library, DEPENDENT["mean"]), x, batch=32)


def test_a_function_may_change_its_input_and_reuse_its_result(library, run):
    x = numbered(400, 5)
    buffer = library.from_host(x[:32])

    def f(g):
        g += 1
        buffer[: len(g)] = g
        return buffer[: len(g)]

    assert_same(run(f, x, out=x, batch=32), numbered(400, 5) + 1)


@pytest.mark.parametrize("rows", [range(90, 101), [100]], ids=["at least", "exactly"])
def test_a_function_may_need_a_number_of_rows(run, rows):
    def needing_rows(f):
        return lambda g: f(g) if len(g) in rows else 1 / 0

    x = data((500, 3))
    assert_same(run(needing_rows(lambda g: g * 2), x, batch=100), x * 2)
    assert_refused(run, needing_rows(lambda g: g - g.mean(0)), x, batch=100)


def test_an_exception_in_the_check_comes_through_with_the_way_round_it(run):
    with pytest.raises(ZeroDivisionError) as raised:
        run(lambda g: g if len(g) == 1 else 1 / 0, numbered(5), batch=1)
    assert "check=False" in raised.value.__notes__[0]


def test_the_check_adds_two_small_calls(run):
    sizes = []
    run(lambda g: sizes.append(len(g)) or g + 1, data(4 * MIB), batch=MIB // 4)
    sizes.sort()  # With PyTorch they follow the first batch.
    assert sizes[2:] == [MIB // 4] * 16 and sum(sizes[:2]) < 4 * MIB // 100


def network(torch, *layers):
    torch.manual_seed(0)
    nn = torch.nn
    stem = nn.Conv2d(3, 32, 3), *layers, nn.ReLU(), nn.Conv2d(32, 32, 3), nn.Flatten()
    return nn.Sequential(*stem, nn.Linear(32 * 12 * 12, 10)).cuda()


@pytest.mark.parametrize("precision", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("layer", ["BatchNorm2d", "Dropout"])
def test_a_module_passes_only_in_eval_mode(torch, layer, precision):
    dtype = getattr(torch, precision)
    extra = torch.nn.BatchNorm2d(32) if layer == "BatchNorm2d" else torch.nn.Dropout(0.02)
    model, x = network(torch, extra).to(dtype), torch.randn(700, 3, 16, 16).to(dtype)
    with torch.no_grad():
        with pytest.raises(memstrat.UsageError, match=r"\.eval\(\)"):
            memstrat.map(model, x, batch=128)
        model.eval()
        for f in (model, lambda g: model(g).float().softmax(1), lambda g: model(g).argmax(1)):
            expected = torch.cat([f(part.cuda()).cpu() for part in x.split(128)])
            assert torch.equal(memstrat.map(f, x, batch=128), expected)


@pytest.mark.parametrize("width", [64, 127, 1000, 4097])
def test_transforms_and_products_along_the_rows_pass(library, run, width):
    xp, x = library.xp, data((301, width)) - 1.5
    weights = library.from_host(data((width, 7)) - 1.5)
    for f in (lambda g: xp.log(abs(xp.fft.rfft(g))), lambda g: g @ weights, lambda g: g.sum(1)):
        expected = library.to_host(f(library.from_host(x)))
        np.testing.assert_allclose(run(f, x, batch=50), expected, atol=0.01)


def test_a_dependence_is_found_in_data_that_is_blank_round_every_cut(library, run):
    x = np.zeros(100_000, np.float32)
    x[12345], x[-12345] = 1, 100
    with pytest.raises(memstrat.UsageError, match="check=False"):
        run(on_host(library, lambda a: a / (a.max() + 1)), x, batch=16384)
    assert_same(run(on_host(library, lambda a: a * 2), x, batch=16384), x * 2)
