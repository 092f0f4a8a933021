"""memstrat.batches over a loader."""

import collections
import gc
import itertools
import multiprocessing
import threading
import types
import weakref

import numpy as np
import pytest
from host_arrays import MIB, assert_same, numbered
from support import run_script

import memstrat

Pair = collections.namedtuple("Pair", "image label")
sizes = pytest.mark.parametrize("size", [3, MIB // 2])


def counting(count, size=3):
    return (numbered(size) + n for n in range(count))


def firsts(library, batches):
    return [int(library.to_host(g)[0]) - int(numbered(1)[0]) for g in batches]


class Refilling:
    def __init__(self, size):
        self.buffer = numbered(size)

    def __iter__(self):
        for values in counting(6, len(self.buffer)):
            self.buffer[:] = values
            yield self.buffer
        self.buffer[:] = -1


def test_containers_keep_their_types_and_other_values_pass(library):
    class Encoding(collections.UserDict):
        pass

    class Attributes(dict):
        def __init__(self, items):
            super().__init__(items)
            self.__dict__ = self

    x, encoding = numbered(4, 2), Encoding(x=numbered(4, 2))
    encoding.words = 7
    others = ["é", 1.5, None, np.array(["a"]), np.array([None]), library.from_host(x), object()]
    mappings = [
        encoding,
        Attributes({"x": x}),
        collections.OrderedDict(x=x),
        collections.defaultdict(list, x=x),
        types.MappingProxyType({"x": x}),
    ]
    (found,) = memstrat.batches([(Pair(x, [x]), mappings, others)], using=library.name)
    assert [type(part) for part in (found, *found, found[0].label)] == [tuple, Pair, *[list] * 3]
    assert [type(mapping) for mapping in found[1]] == [type(mapping) for mapping in mappings]
    assert found[1][0].words == 7 and found[1][3].default_factory is list
    for g in (found[0].image, found[0].label[0], found[1][1].x, *(m["x"] for m in found[1])):
        assert library.owns(g)
        assert_same(library.to_host(g), x)
    assert all(a is b for a, b in zip(found[2], others, strict=True))
    assert all(type(mapping["x"]) is np.ndarray for mapping in mappings)


@pytest.mark.parametrize("rows", [2, MIB // 32])
def test_arrays_of_any_shape_and_layout(library, rows):
    x = numbered(rows, 12).reshape(rows, 2, 2, 3)
    arrays = [np.array(2.5), x[:0], x[::-1], x.astype(">i4"), x.transpose(0, 3, 1, 2)]
    (found,) = memstrat.batches([arrays], using=library.name)
    for g, array in zip(found, arrays, strict=True):
        assert_same(library.to_host(g), array.astype(array.dtype.name))
    assert memstrat.to_host(found[-1]).strides == arrays[-1].strides


def test_an_array_that_appears_twice_gives_two(library):
    x = numbered(5)
    ((inputs, labels),) = memstrat.batches([(x, x)], using=library.name)
    labels[...] = -100
    assert_same(library.to_host(inputs), x)


@sizes
def test_a_loader_may_reuse_its_buffer(library, stream, size):
    copies = []
    for g in memstrat.batches(Refilling(size), using=library.name):
        library.delay()
        copies.append(library.copy(g))
    for g, expected in zip(copies, counting(6, size), strict=True):
        assert_same(library.to_host(g), expected)


@pytest.mark.parametrize("kind", ["list", "strings", "object", "gpu"])
def test_a_loader_may_reuse_what_passes_through(library, kind):
    holder = {
        "list": [0],
        "strings": np.array(["0"]),
        "object": collections.deque([0]),
        "gpu": library.from_host(np.zeros(1, np.int32)),
    }[kind]

    def loader():
        for n in range(4):
            holder[0] = n
            yield numbered(3), holder

    found = [int(held[0]) for _, held in memstrat.batches(loader(), using=library.name)]
    assert found == [0, 1, 2, 3]


def test_a_write_to_the_batch_on_its_way_does_no_harm_or_is_refused(library):
    def spoil(size):
        loader = Refilling(size)
        for g in memstrat.batches(loader, using=library.name):
            loader.buffer[:] = -1
            yield g

    assert firsts(library, spoil(3)) == list(range(6))
    with pytest.raises(memstrat.UsageError, match="give a copy"):
        list(spoil(MIB // 2))


def test_the_loader_is_asked_one_ahead_on_the_callers_thread(library):
    askers = []

    def loader():
        for x in counting(4):
            askers.append(threading.current_thread())
            yield x, "name", 1

    assert [len(askers) for _ in memstrat.batches(loader(), using=library.name)] == [2, 3, 4, 4]
    assert set(askers) == {threading.current_thread()}


@pytest.mark.parametrize("count", [0, 1, 3])
def test_an_error_comes_as_itself_after_the_batches_before_it(library, count):
    error, found = KeyError("lost"), []

    def loader():
        yield from counting(count)
        raise error

    with pytest.raises(KeyError) as caught:
        found.extend(memstrat.batches(loader(), using=library.name))
    assert caught.value is error and firsts(library, found) == list(range(count))


def test_an_array_that_is_refused_comes_after_the_batches_before_it(library):
    found, loader = [], [numbered(3), (numbered(3), np.zeros(2, "i4,f4"))]
    with pytest.raises(TypeError, match="records"):
        found.extend(memstrat.batches(loader, using=library.name))
    assert firsts(library, found) == [0]


def test_each_loop_is_an_epoch(library):
    class Rewinding:
        dataset = "mine"

        def __len__(self):
            return 3

        def __iter__(self):
            self.source = counting(3)
            return self

        def __next__(self):
            return next(self.source)

    for loader in (list(counting(3)), Rewinding()):
        batches = memstrat.batches(loader, using=library.name)
        assert firsts(library, itertools.islice(batches, 1)) == [0]
        assert firsts(library, batches) == firsts(library, batches) == [0, 1, 2]
        assert len(batches) == 3
    assert batches.dataset == "mine"
    batches.dataset = "another"
    assert loader.dataset == "another"
    assert memstrat.batches(counting(1)) and not memstrat.batches([])
    assert list(memstrat.batches([], using=library.name)) == []


@sizes
def test_a_generator_goes_on_where_it_was_left_until_it_is_used_up(library, size):
    batches = memstrat.batches(iter(Refilling(size)), using=library.name)
    assert firsts(library, itertools.islice(batches, 2)) == [0, 1]
    held = iter(batches)
    assert firsts(library, [next(held)]) == [2]
    assert firsts(library, batches) == [3, 4, 5]
    with pytest.raises(memstrat.UsageError, match="used up"):
        list(batches)


@pytest.mark.parametrize("count", [6, 7])
def test_a_generator_that_is_wrapped_anew_loses_no_batch(library, count):
    gc.collect()
    before, source = library.used_bytes(), counting(count)
    for first in (0, 2, 4):
        found = itertools.islice(memstrat.batches(source, using=library.name), 2)
        assert firsts(library, found) == [first, first + 1]
    left = weakref.ref(source)
    del source, found
    assert left() is None and library.used_bytes() == before


@pytest.mark.parametrize("count", [6, 7])
@pytest.mark.parametrize("wrap", [itertools.chain, itertools.cycle, lambda it: map(np.copy, it)])
def test_a_built_in_iterator_that_is_wrapped_anew_loses_no_batch(library, wrap, count):
    gc.collect()
    before, inner = library.used_bytes(), counting(count)
    source, left = wrap(inner), weakref.ref(inner)
    for first in (0, 2, 4):
        found = itertools.islice(memstrat.batches(source, using=library.name), 2)
        assert firsts(library, found) == [first, first + 1]
        del found
        gc.collect()
    del source, inner
    gc.collect()
    assert left() is None and library.used_bytes() == before


def test_a_used_up_iterator_is_not_kept_with_its_owner(library):
    class Trainer:
        def __init__(self):
            self.source = map(self.prepare, counting(3))

        def prepare(self, batch):
            return batch

    trainer = Trainer()
    assert firsts(library, memstrat.batches(trainer.source, using=library.name)) == [0, 1, 2]
    left = weakref.ref(trainer)
    del trainer
    gc.collect()
    assert left() is None


@pytest.mark.parametrize("keep", [True, False], ids=["kept", "dropped"])
def test_each_batch_may_be_taken_and_used_on_another_stream(library, keep):
    streams = [library.new_stream() for _ in range(3)]
    for _ in range(30 if library.is_simulated else 1):  # The simulator draws a new order each time.
        batches, copies, kept = iter(memstrat.batches(counting(12), using=library.name)), [], []
        for n in range(12):
            with streams[n % 3]:
                kept.append(next(batches))
                library.delay()
                copies.append(library.copy(kept[-1] if keep else kept.pop()))
        for n, copy in enumerate(copies):
            with streams[n % 3]:
                assert firsts(library, [copy]) == [n]


@pytest.mark.parametrize("how", ["break", "raise"])
def test_leaving_early_frees_everything(library, how):
    given = []

    class Loader:
        def __iter__(self):
            for x in counting(9, MIB // 2):
                given.append(weakref.ref(x))
                yield x

    def leave():
        for _ in batches:
            if how == "break":
                break
            raise KeyError

    gc.collect()
    before, batches = library.used_bytes(), memstrat.batches(Loader(), using=library.name)
    try:
        leave()
    except KeyError:
        assert how == "raise"
    assert [x() for x in given] == [None, None] and library.used_bytes() == before


@pytest.mark.parametrize("library", ["cupy"], indirect=True)
def test_a_script_may_end_in_the_middle_of_a_loop(library):
    printed = run_script("""
        import memstrat, numpy
        loader = (numpy.ones(1 << 18) for _ in range(9))
        batches = iter(memstrat.batches(loader, using="cupy"))
        print(next(batches).shape)
        """)
    assert printed == "(262144,)"


def test_bad_arguments_are_refused(library):
    loader = [numbered(3)]
    for batch in (256, 2, None):
        with pytest.raises(memstrat.UsageError, match="makes its own batches"):
            memstrat.batches(loader, batch=batch, using=library.name)
    with pytest.raises(memstrat.UsageError, match="zip"):
        memstrat.batches(loader, loader, using=library.name)
    with pytest.raises(memstrat.UsageError, match="using"):
        memstrat.batches(loader, using="jax")
    for value in ("images.npy", {"x": numbered(3)}, 3):
        with pytest.raises(TypeError):
            memstrat.batches(value, using=library.name)


def test_a_dataloader_with_workers(torch):
    x = torch.rand(12, MIB // 4)
    dataset = [{"x": row, "label": n, "name": str(n)} for n, row in enumerate(x)]
    before = set(multiprocessing.active_children())
    batches = memstrat.batches(
        torch.utils.data.DataLoader(dataset, 2, num_workers=2, multiprocessing_context="fork")
    )
    found = list(batches)
    assert len(found) == len(batches) == 6 and found[1]["name"] == ["2", "3"]
    assert torch.equal(torch.cat([batch["x"] for batch in found]), x.cuda())
    assert torch.equal(torch.cat([batch["label"] for batch in found]), torch.arange(12).cuda())
    for _ in batches:
        break
    assert set(multiprocessing.active_children()) <= before
    assert not any(thread.name == "memstrat-release" for thread in threading.enumerate())


def test_shared_memory_that_the_loader_keeps_stays_whole(torch):
    x = torch.rand(MIB)
    shared = x.clone().share_memory_()
    assert all(torch.equal(g.cpu(), x) for g in memstrat.batches([shared] * 6))
    assert torch.equal(shared, x)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensors_arrive_as_cuda_gives_them(torch):
    class Image(torch.Tensor):
        pass

    x, leaf = torch.rand(2, 3, 4, 5), torch.ones(3, requires_grad=True)
    batch = {
        "last": x.contiguous(memory_format=torch.channels_last),
        "half": x.bfloat16(),
        "sparse": x.to_sparse(),
        "nested": torch.nested.nested_tensor([x[0], x[1, :2]]),
        "image": x.as_subclass(Image),
        "packed": torch.nn.utils.rnn.pack_sequence([x[0], x[1, :2]]),
        "leaf": leaf,
    }
    (found,) = memstrat.batches([batch])
    assert all(g.is_cuda and type(g) is type(batch[key]) for key, g in found.items())
    assert found["last"].stride() == batch["last"].stride() and torch.equal(found["last"].cpu(), x)
    assert torch.equal(found["half"].cpu(), x.bfloat16())
    assert torch.equal(found["sparse"].to_dense().cpu(), x)
    assert torch.equal(found["nested"].unbind()[1].cpu(), x[1, :2])
    assert not found["packed"].batch_sizes.is_cuda
    found["leaf"].sum().backward()
    assert leaf.grad.tolist() == [1, 1, 1]
