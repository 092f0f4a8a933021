"""A kernel as the user gives it."""

import numbers
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from memstrat._scalars import Described, Scalars
from memstrat.errors import KernelError, UsageError

Path = str | os.PathLike[str]


class Source(NamedTuple):
    path: bytes
    text: str | bytes | None  # None if it is to be read from the path; bytes once it has been.
    declarations: tuple[bytes, ...]
    folders: tuple[bytes, ...]
    macros: tuple[bytes, ...]
    scalar_names: tuple[bytes, ...]
    scalars: Mapping[str, Any] | bytes  # Bytes once they have been packed.

    def arguments(self, described: list[Described], usual: bytes) -> bytes:
        """The core asks for these once the compiler has told it the scalars' types."""
        if isinstance(self.scalars, bytes):
            if len(self.scalars) != len(usual):
                raise KernelError("the kernel's scalars have other types")
            return self.scalars
        try:
            return Scalars(described, usual).pack(self.scalars, for_one_call=False)
        except UsageError as refusal:
            raise KernelError(*refusal.args) from None


def source_of(
    kernel: Path,
    scalars: Mapping[str, Any] | None,
    declare: str | Iterable[str] | None = None,
    include: Path | Iterable[Path] | None = None,
    define: Mapping[str, object] | None = None,
) -> Source:
    lines = [declare] if isinstance(declare, str) else declare or ()
    folders = [include] if isinstance(include, str | os.PathLike) else include or ()
    values = {name: _from_text(name, value) for name, value in (scalars or {}).items()}
    is_text = isinstance(kernel, str) and ("{" in kernel or not kernel.strip())
    return Source(
        b"kernel.cu" if is_text else os.fsencode(kernel),
        str(kernel).removeprefix("\ufeff") if is_text else None,
        tuple(map(str.encode, lines)),
        tuple(anchored(os.fsencode(folder)) for folder in folders),
        tuple(_macro(name, value) for name, value in (define or {}).items()),
        tuple(map(str.encode, values)),
        values,
    )


def anchored(path: bytes) -> bytes:
    """A copy of a plan may be built in another working folder."""
    try:
        return os.path.join(os.getcwdb(), path)
    except FileNotFoundError:
        return path


def _macro(name: str, value: object) -> bytes:
    text = int(value) if isinstance(value, numbers.Integral) else value  # C has no `True`.
    return (name if value is None else f"{name}={text}").encode()


# Such as a word of a script's command line.
def _from_text(name: str, value: Any) -> Any:
    try:
        return Decimal(value) if isinstance(value, str) else value
    except InvalidOperation:
        raise UsageError(f"{name} must be a number, not {value!r}") from None
