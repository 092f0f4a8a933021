"""A kernel as the user gives it."""

import os
from collections.abc import Mapping
from typing import NamedTuple, SupportsFloat


class Source(NamedTuple):
    path: bytes
    text: str | bytes | None  # None if it is to be read from the path; bytes once it has been.
    scalars: str


def source_of(
    kernel: str | os.PathLike[str], scalars: Mapping[str, SupportsFloat] | None
) -> Source:
    settings = ",".join(
        f"{name}={int(value) if isinstance(value, int) else float(value)}"
        for name, value in (scalars or {}).items()
    )
    if isinstance(kernel, str) and ("{" in kernel or not kernel.strip()):
        return Source(b"kernel.cu", kernel.removeprefix("\ufeff"), settings)
    return Source(os.fsencode(kernel), None, settings)
