"""Runs a CuPy function over a NumPy array, in batches whose copies overlap with the work."""

from typing import Any

import cupy
import numpy as np

import memstrat


def spectrum(images: Any) -> Any:
    return cupy.abs(cupy.fft.rfft2(images))


images = np.random.default_rng(0).standard_normal((256, 256, 256), dtype=np.float32)
spectra = memstrat.map(spectrum, images)

np.testing.assert_allclose(spectra, np.abs(np.fft.rfft2(images)), atol=0.01)
print(f"verified {len(spectra)} spectra")
