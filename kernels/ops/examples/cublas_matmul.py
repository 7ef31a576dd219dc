"""cuBLAS's GemmEx through CuPy, with float32 sums and no reduced-precision reductions."""

import cupy
import numpy as np
import torch
from cupy.cuda import cublas

_TYPES = {torch.float32: 0, torch.float16: 2, torch.bfloat16: 14}  # cudaDataType
_COMPUTE_32F, _DEFAULT_ALGORITHM, _NO_REDUCED_PRECISION_REDUCTION = 68, -1, 16
_ONE, _ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)


def matmul(a, b, out):
    handle, kind = cupy.cuda.device.get_cublas_handle(), _TYPES[a.dtype]
    cublas.setMathMode(handle, _NO_REDUCED_PRECISION_REDUCTION)
    (_, m, k), n = a.shape, b.shape[2]
    for left, right, result in zip(a, b, out, strict=True):
        # cuBLAS goes by columns, so it is asked for the transpose of the product.
        cublas.gemmEx(
            handle, 0, 0, n, m, k, _ONE.ctypes.data, right.data_ptr(), kind, n, left.data_ptr(),
            kind, k, _ZERO.ctypes.data, result.data_ptr(), kind, n, _COMPUTE_32F,
            _DEFAULT_ALGORITHM,
        )  # fmt: skip
