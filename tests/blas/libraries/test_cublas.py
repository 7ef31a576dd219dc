"""The cuBLAS adapter: on a GPU if there is one, and everywhere against a stand-in."""

import ctypes
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import cython_blas

import ulpmap
from ulpmap import backends
from ulpmap.blas.cases import directed
from ulpmap.blas.libraries import cublas

# From cublas_api.h. A capital is an enum, i an int, f a pointer to a scalar on the host,
# d a pointer to the device, and h one to the host.
SIGNATURES = {
    "Isamax": "idih", "Scopy": "ididi", "Sswap": "ididi", "Sscal": "ifdi", "Sasum": "idih",
    "Snrm2": "idih", "Saxpy": "ifdidi", "Sdot": "ididih", "Srot": "ididiff", "Srotm": "ididih",
    "Sger": "iifdididi", "Ssyr": "Uifdidi", "Ssyr2": "Uifdididi", "Ssymv": "Uifdidifdi",
    "Strmv": "UTDididi", "Sgemv": "Tiifdidifdi", "Strsv": "UTDididi", "Sgemm": "TTiiifdidifdi",
    "Ssyrk": "UTiifdifdi", "Ssymm": "SUiifdidifdi", "Ssyr2k": "UTiifdidifdi",
    "Strmm": "SUTDiifdididi", "Strsm": "SUTDiifdidi",
}  # fmt: skip
AS_CBLAS = {"U": (122, 121), "T": (111, 112, 113), "D": (131, 132), "S": (141, 142)}


class StandIn:
    """cuBLAS's interface over OpenBLAS, and CuPy's over host memory."""

    def __init__(self):
        self.blas, self.allocations, self.status = ctypes.CDLL(cython_blas.__file__), [], 0

    def asarray(self, array):
        copy = array.copy()
        self.allocations.append(range(copy.ctypes.data, copy.ctypes.data + copy.nbytes))
        pointer = SimpleNamespace(ptr=copy.ctypes.data)
        return SimpleNamespace(data=pointer, get=lambda out: np.copyto(out, copy))

    def cublasCreate_v2(self, handle):
        return 0

    cublasDestroy_v2 = cublasCreate_v2

    def cublasGetVersion_v2(self, handle, version):
        version._obj.value = 130102

    def __getattr__(self, symbol):
        name = symbol.removeprefix("cublas").removesuffix("_v2")
        if name not in SIGNATURES:
            raise AttributeError(symbol)
        return lambda handle, *arguments: self.status or self.call(name, arguments)

    def call(self, name, arguments):
        passed = []
        for kind, argument in zip(SIGNATURES[name], arguments, strict=True):
            if kind in "dh":
                assert any(argument.value in place for place in self.allocations) == (kind == "d")
            enum = AS_CBLAS.get(kind)
            passed.append(
                argument.contents if kind == "f" else enum[argument.value] if enum else argument
            )
        self.allocations.clear()
        entry = getattr(self.blas, f"scipy_cblas_{name.lower()}")
        if name == "Sgemm" and passed[5].value == 0:
            passed[4] = 0  # With AVX-512, OpenBLAS reads A and B at alpha = 0, unless k is 0 too.
        if name == "Strmm":
            assert [a.value for a in passed[-2:]] == [a.value for a in passed[-4:-2]]
            del passed[-2:]
        if name in ("Isamax", "Sasum", "Snrm2", "Sdot"):
            entry.restype = ctypes.c_int if name == "Isamax" else ctypes.c_float
            result = entry.restype.from_address(passed.pop().value)
            result.value = entry(*passed) + (name == "Isamax" and passed[0].value > 0)
        else:
            entry(*[102] * (list(SIGNATURES).index(name) >= 10), *passed)
        return 0


@pytest.fixture
def stand_in(monkeypatch):
    fake = StandIn()
    cuda = SimpleNamespace(
        Device=lambda index: nullcontext(), runtime=SimpleNamespace(CUDARuntimeError=MemoryError)
    )
    gpu = backends.Device("cuda", "Stand-in", "discrete", "1.0", "cuda", "cuda-c")
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(asarray=fake.asarray, cuda=cuda))
    monkeypatch.setattr(backends, "connect", lambda wanted: SimpleNamespace(device=gpu))
    monkeypatch.setattr(cublas, "_shared_library", lambda: fake)
    return fake


def verdicts(done):
    return {row["routine"]: row["verdict"] for row in done.rows.to_pylist()}


@pytest.mark.slow
def test_each_call_has_the_signature_of_cublas(stand_in, monkeypatch):
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    # Small cases show the signatures, and what OpenBLAS does with NaN depends on the CPU.
    monkeypatch.setattr(directed, "large_cases", lambda *_: ())
    monkeypatch.setattr(directed, "non_finite_cases", lambda *_: ())
    done = ulpmap.fixtures(library="cublas", runs=10, store=False)
    assert verdicts(done) == {"sgemmtr": "missing"} | {name.lower(): "pass" for name in SIGNATURES}
    assert done.library_version == "cuBLAS 13.1.2"
    assert done.provenance.options == "NVIDIA_TF32_OVERRIDE=0"


def test_a_refused_call_fails(stand_in):
    stand_in.status = 7
    done = ulpmap.fixtures(library="cublas", routines="sscal", runs=1, store=False)
    assert not done.passed
    assert "status 7" in done.failures[0].detail


def test_the_real_library_meets_level_1(devices):
    if not any(device.backend == "cuda" for device in devices):
        pytest.skip("needs an NVIDIA GPU, CuPy and cuBLAS")
    routines = ["isamax", "scopy", "sswap", "sdot", "srot"]
    ulpmap.fixtures(library="cublas", routines=routines, store=False).require()
