"""The BLAS that SciPy links, which in its wheels is OpenBLAS.

It is called directly. SciPy's Python wrappers copy and reorder arrays, and would be what is tested.
"""

from scipy.linalg import cython_blas

from ...exceptions import InputError, SystemFailure
from . import cblas
from .library import Library


def load() -> Library:
    try:
        return cblas.load(cython_blas.__file__, "scipy")
    except InputError as error:
        raise SystemFailure(
            f"SciPy's BLAS cannot be reached here: {error}. Give --library a BLAS's own path."
        ) from None
