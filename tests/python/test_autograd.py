"""Tensors that autograd has saved or follows: right gradients, or a refusal."""

import numpy as np
import pytest
from support import SCALE

import memstrat

STALE = "modified by an inplace operation"


def loss_that_saves(torch, tensor):
    return (torch.ones(tensor.shape, device=tensor.device, requires_grad=True) * tensor).sum()


@pytest.mark.parametrize("call", ["map", "map of two", "to_host", "to_gpu", "to_gpu, strided"])
def test_a_backward_pass_notices_a_write_to_out(torch, call):
    x = torch.arange(12.0).reshape(4, 3)
    saved = torch.zeros(4, 3).cuda() if "to_gpu" in call else torch.zeros(4, 3)
    loss = loss_that_saves(torch, saved)
    {
        "map": lambda: memstrat.map(lambda g: g, x, out=saved, batch=2),
        "map of two": lambda: memstrat.map(lambda g: (g, g), x, out=(x * 0, saved[:])),
        "to_host": lambda: memstrat.to_host(x.cuda(), out=saved),
        "to_gpu": lambda: memstrat.to_gpu(x, out=saved),
        "to_gpu, strided": lambda: memstrat.to_gpu(x.T, out=saved.T),
    }[call]()
    assert torch.equal(saved.cpu(), x)
    with pytest.raises(RuntimeError, match=STALE):
        loss.backward()


@pytest.mark.parametrize("call", ["call", "submit"])
def test_a_backward_pass_notices_a_plans_write(call):
    torch = pytest.importorskip("torch")
    x, saved = torch.arange(100, dtype=torch.int32), torch.zeros(100, dtype=torch.int32)
    with memstrat.plan(SCALE, 100, quick=True) as plan:
        of_input, of_output = loss_that_saves(torch, x), loss_that_saves(torch, saved)
        y = plan(x, out=saved) if call == "call" else plan.submit(x, out=saved).wait()
    assert torch.equal(y, 2 * x)
    of_input.backward()
    with pytest.raises(RuntimeError, match=STALE):
        of_output.backward()


def test_a_plan_refuses_a_tensor_that_needs_a_gradient():
    torch = pytest.importorskip("torch")
    source = "__device__ void element(const float &x, float &y) { y = 2 * x; }"
    plain, followed = torch.ones(9), torch.ones(9, requires_grad=True)
    with memstrat.plan(source, 9, quick=True) as plan:
        for x, out in ((followed, plain), (plain, followed)):
            with pytest.raises(TypeError, match="detach"):
                plan(x, out=out)


def test_gradients_pass_through_copies_between_tensors(torch):
    x = torch.ones(5, requires_grad=True)
    memstrat.to_gpu(x).sum().backward()
    g = memstrat.to_gpu(x * 2, out=torch.empty(5).cuda())
    memstrat.to_host(g * 5, out=torch.empty(5)).sum().backward()
    assert x.grad.tolist() == [11] * 5


def test_values_that_were_overwritten_get_no_gradient(torch):
    x = torch.ones(5, requires_grad=True)
    g, h = x.cuda() * 2, x * 3
    memstrat.to_gpu(np.ones(5, np.float32), out=g)
    memstrat.to_host(torch.ones(5).cuda(), out=h)
    (g.sum().cpu() + h.sum()).backward()
    assert x.grad.tolist() == [0] * 5


def test_a_parameter_is_written_only_under_no_grad(torch):
    x = torch.ones(5)
    on_gpu, on_host = torch.zeros(5).cuda().requires_grad_(), torch.zeros(5, requires_grad=True)
    for write in (
        lambda: memstrat.to_gpu(x, out=on_gpu),
        lambda: memstrat.to_host(x.cuda(), out=on_host),
    ):
        with pytest.raises(RuntimeError, match="leaf"):
            write()
        with torch.no_grad():
            assert write().tolist() == [1] * 5


def test_map_and_batches_refuse_to_drop_a_gradient(torch):
    plain, followed = torch.ones(6), torch.ones(6, requires_grad=True)
    for call in (
        lambda: memstrat.map(abs, followed),
        lambda: memstrat.map(torch.mul, plain, followed),
        lambda: memstrat.map(abs, plain, out=followed),
        lambda: next(memstrat.batches(plain, followed))[1],
    ):
        with pytest.raises(memstrat.UsageError, match="requires_grad.*detach"):
            call()
        with torch.no_grad():
            assert call().tolist() == [1] * 6


def test_tensors_of_inference_mode_are_taken(torch):
    with torch.inference_mode():
        x, out = torch.arange(6.0), torch.zeros(6)
        assert torch.equal(memstrat.map(abs, x, out=out, batch=2), x)
        assert torch.equal(torch.cat(list(memstrat.batches(x, batch=2))).cpu(), x)
