"""JAX's copies, which it stages itself."""

from collections.abc import Iterator

import jax
import numpy as np
from array_trips import trips


def copies() -> Iterator[tuple[float, int]]:
    gpu = jax.devices("gpu")[0]
    yield from trips(lambda array: np.asarray(jax.device_put(array, gpu)))
