"""What PyTorch's autograd must know of tensors that memstrat reads and writes by their address."""

import sys

from memstrat._libraries import is_tensor
from memstrat.errors import UsageError


def needs_gradient(value: object) -> bool:
    if not is_tensor(value):
        return False
    return bool(getattr(value, "requires_grad", False) and sys.modules["torch"].is_grad_enabled())


def refuse_gradients(call: str, *values: object) -> None:
    if any(map(needs_gradient, values)):
        raise UsageError(
            f"a tensor has requires_grad, but no gradient passes through {call}; pass its "
            ".detach(), or call under torch.no_grad()"
        )


def mark_written(*values: object) -> None:
    """As after `copy_`, a backward pass that needs the old values then raises."""
    for value in values:
        if is_tensor(value) and not value.is_inference():  # type: ignore[attr-defined]
            sys.modules["torch"].autograd.graph.increment_version(value)
