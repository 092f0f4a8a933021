"""An array keeps the order of its axes in memory, on the GPU and back."""

import itertools

import numpy as np
import pytest
from host_arrays import MIB, assert_same, numbered

import memstrat

ORDERS = list(itertools.permutations(range(3)))


def stored_as(order, shape=(12, 5, 3)):
    return numbered(*np.take(shape, order)).transpose(np.argsort(order))


def order_of(array):
    strides = array.stride() if hasattr(array, "stride") else array.strides
    return tuple(np.argsort([-abs(stride) for stride in strides]).tolist())


@pytest.mark.parametrize("order", ORDERS)
def test_the_copies_keep_it(library, order):
    for x in (stored_as(order), stored_as(order)[::-2, 1:]):
        g = memstrat.to_gpu(x, using=library.name)
        back = memstrat.to_host(g)
        assert order_of(g) == order_of(back) == order
        assert_same(library.to_host(g), x)
        assert_same(back, x)


@pytest.mark.parametrize("order", ORDERS)
def test_out_keeps_its_own(library, order):
    x, out = stored_as((2, 0, 1)), stored_as(order)
    g = memstrat.to_gpu(out, using=library.name)
    assert memstrat.to_gpu(x, out=g) is g and order_of(g) == order
    assert_same(library.to_host(g), x)
    assert_same(memstrat.to_host(memstrat.to_gpu(-x, using=library.name), out=out), -x)


def test_keeping_it_takes_no_second_array_on_the_gpu(library):
    x = np.asfortranarray(numbered(4096, 2048))
    with library.memory_limit(x.nbytes + 8 * MIB):
        assert_same(memstrat.to_host(memstrat.to_gpu(x, using=library.name)), x)


@pytest.mark.parametrize("order", ORDERS)
def test_every_call_of_a_function_and_its_result_have_it(library, order):
    x, seen = stored_as(order), set()

    def f(a):
        seen.add(order_of(a) if len(a) > 1 else order)
        return a

    y = memstrat.map(f, x, batch=4, using=library.name)
    assert_same(y, x)
    for batch in memstrat.batches(x, batch=4, using=library.name):
        f(batch)
    assert memstrat.compare(f, inputs=(x,), using=library.name, strategies="streams", repeats=1).ok
    assert seen == {order} == {order_of(y)}


def test_a_batch_keeps_it_on_another_stream(library):
    x = stored_as((0, 2, 1))
    loop = memstrat.batches(x, batch=4, using=library.name)
    next(loop)
    with library.new_stream():
        batch = next(loop)
        assert order_of(batch) == (0, 2, 1)
        assert_same(library.to_host(batch), x[4:8])
    loop.close()


@pytest.mark.parametrize("shape", [(40, 3, 16, 16), (1, 3, 16, 16), (40, 3, 1, 16)])
def test_channels_last(torch, shape):
    x = torch.rand(shape).contiguous(memory_format=torch.channels_last)
    g = memstrat.to_gpu(x)
    assert g.stride() == x.stride() == torch.from_numpy(memstrat.to_host(g)).stride()
    assert torch.equal(g.cpu(), x) and g.detach_().requires_grad_().is_leaf
    model = torch.nn.Conv2d(3, 8, 3, padding=1).cuda().to(memory_format=torch.channels_last)
    with torch.no_grad():
        y = memstrat.map(model, x, batch=8)
        assert y.is_contiguous(memory_format=torch.channels_last)
        assert torch.allclose(y, model(g).cpu(), atol=1e-2)
