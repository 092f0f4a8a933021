"""Tells scikit-build-core what the wheel needs. That is NVRTC, the headers that kernels
include, and CUPTI, of the CUDA that builds it.
"""

import os
import re
import shutil
import subprocess


def dynamic_metadata(field: str, settings: object = None) -> list[str]:
    nvcc = os.environ.get("CUDACXX") or shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    if not shutil.which(nvcc):
        raise RuntimeError("building memstrat needs nvcc; put it on the PATH, or set CUDACXX")
    banner = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=True).stdout
    release = re.search(r"release (\d+)", banner)
    if not release:
        raise RuntimeError(f"{nvcc} did not say its version")
    major = int(release[1])
    parts = ("nvrtc", "runtime", "cccl", "cupti")
    if major == 12:  # Its crt/ headers, which mma.h includes, come in the wheel called nvcc.
        return ["numpy", *(f"nvidia-cuda-{part}-cu12" for part in (*parts, "nvcc"))]
    return ["numpy", *(f"nvidia-cuda-{part}=={major}.*" for part in (*parts, "crt"))]
