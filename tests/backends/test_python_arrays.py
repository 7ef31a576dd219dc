"""The arrays that a Python function is given: their library, their format and their layouts."""

import ctypes
import sys
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ulpmap
from ulpmap import InputError, SystemFailure, backends, oracle
from ulpmap.backends import Variant
from ulpmap.backends.build import build
from ulpmap.backends.layouts import _odd_pieces
from ulpmap.catalogue import Catalogue
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import BF16, E4M3, E5M2, F16, F32
from ulpmap.floats.format import ARRAY_TYPE_NAMES

NARROW = [F16, BF16, E4M3, E5M2]


def named(value):
    return getattr(value, "name", None)


def computed(function, name, dtype=F32, operands=None, **variant):
    """The outputs, and the references."""
    kernel, asked = Catalogue(dtype).named(name), Variant(**variant)
    operands = next(sample(kernel, 2000, 0)) if operands is None else operands
    program = build(backends.connect(function, asked), [kernel], asked).programs[kernel]
    return program.run(operands), oracle.reference(kernel, operands).bits


@dataclass
class Spy:
    seen: list

    def __call__(self, x):
        self.seen.append(x)
        return x


@pytest.mark.slow
@pytest.mark.parametrize("arrays", [None, "numpy", "torch"])
@pytest.mark.parametrize("dtype", [F32, *NARROW], ids=named)
def test_a_function_gets_the_runs_format_and_every_bit_comes_back(torch, dtype, arrays, caplog):
    spy, operands = Spy([]), np.arange(0, 2**32, 65537, dtype=np.uint32) >> 32 - dtype.width
    out, _ = computed(spy, "absf", dtype, operands[None], arrays=arrays)
    assert (out.dtype, out.tolist()) == (np.uint32, operands.tolist())
    assert {type(x) for x in spy.seen} == {torch.Tensor if arrays == "torch" else np.ndarray}
    assert {str(x.dtype).removeprefix("torch.") for x in spy.seen} == {ARRAY_TYPE_NAMES[dtype]}
    assert caplog.text == ""


def test_tensors_are_tried_unless_numpy_is_asked_for(torch):
    out, right = computed(torch.floor, "floor", BF16)
    assert BF16.ulp(out, right).tolist() == [0] * 2**16
    with pytest.raises(SystemFailure, match="TypeError"):
        computed(torch.floor, "floor", BF16, arrays="numpy")


def test_without_ml_dtypes_bf16_needs_tensors(torch, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    computed(torch.floor, "floor", BF16)
    with pytest.raises(SystemFailure, match="needs the package ml_dtypes"):
        computed(np.floor, "floor", BF16, arrays="numpy")


@pytest.mark.parametrize("result", [np.float32, np.float64, np.float16, np.int16], ids=str)
def test_a_result_of_another_format_is_refused(result):
    with pytest.raises(InputError, match=f"return bfloat16; found {result.__name__}.*--via-f32"):
        computed(lambda x: np.zeros(len(x), result), "floor", BF16)


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
@pytest.mark.parametrize("dtype", NARROW, ids=named)
def test_via_f32_gives_float32_and_rounds_the_result(torch, dtype, arrays):
    out, _ = computed(lambda x: x * 3, "double", dtype, via_f32=True, arrays=arrays)
    operands = next(sample(Catalogue(dtype).named("double"), 1, 0))[0]
    assert out.tolist() == dtype.round(dtype.values(operands) * 3).tolist()
    out, right = computed(lambda x: x, "cast", dtype, via_f32=True, arrays=arrays)
    assert out.tolist() == right.tolist()


def test_a_cast_returns_its_format_or_its_bits():
    def cast(x):
        return x.astype(ml_dtypes.bfloat16)

    for function in (cast, lambda x: cast(x).view(np.uint16), lambda x: cast(x).view(np.int16)):
        assert not BF16.ulp(*computed(function, "cast", BF16)).any()
    with pytest.raises(InputError, match="16 bits of bf16"):
        computed(lambda x: x.view(np.uint32), "cast", BF16)


@pytest.mark.parametrize("dtype", [F32, F16], ids=named)
def test_ldexp_is_given_an_int32(dtype):
    assert not dtype.ulp(*computed(np.ldexp, "ldexp", dtype)).any()


def ignoring_strides(x):
    memory = (ctypes.c_float * len(x)).from_address(x.ctypes.data)
    return np.floor(np.frombuffer(memory, np.float32))


def test_a_function_that_ignores_strides_is_caught(caplog):
    operands = F32.cast([np.arange(1000) + 0.5])
    out, right = computed(ignoring_strides, "floor", operands=operands)
    assert (out != right).sum() == 1000
    assert "on strided arrays than on contiguous ones, in 999 of 1,000 lanes" in caplog.text
    assert "on reversed arrays" in caplog.text
    assert "odd-length" not in caplog.text


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
def test_a_wrong_tail_of_a_loop_is_caught(torch, caplog, arrays):
    def wrong_tail(x):
        result = abs(x)
        result[len(x) - len(x) % 2 :] = 7
        return result

    out, right = computed(wrong_tail, "absf", F16, F16.round([-np.ones(1000)]), arrays=arrays)
    assert set(F16.values(out[out != right])) == {7}
    assert f"odd-length arrays than on contiguous ones, in {(out != right).sum()} of" in caplog.text


@pytest.mark.parametrize(
    ("contiguous", "strided", "kept"),
    [(0, 1, 1), (1, 0, 1), (3, -2, 3), (2, -3, -3), (5, np.nan, np.nan), (np.nan, 5, np.nan),
     (0.0, -0.0, -0.0), (-0.0, 0.0, -0.0)],
)  # fmt: skip
def test_the_output_farthest_from_the_reference_is_kept(contiguous, strided, kept):
    def function(x):
        return np.full(len(x), strided if x.strides == (8,) else contiguous, np.float32)

    out, _ = computed(function, "floor", operands=F32.cast([[0.5] * 5]))
    assert out.tolist() == F32.cast([kept] * 5).tolist()


def test_a_function_may_refuse_a_layout_or_write_to_its_operand(caplog):
    def in_place(x):
        assert x.flags.c_contiguous, "contiguous only"
        return np.multiply(x, 2, out=x)

    assert not F32.ulp(*computed(in_place, "double")).any()
    assert "not tried on strided arrays: the function raised AssertionError" in caplog.text
    assert "other outputs" not in caplog.text


def test_the_odd_pieces_hold_every_lane_once():
    for count in range(1, 300):
        pieces = [range(count)[piece] for piece in _odd_pieces(count)]
        assert [lane for piece in pieces for lane in piece] == list(range(count))
        assert all(len(piece) % 2 for piece in pieces)


def test_runs_on_other_arrays_are_other_variants(torch):
    stated = [
        ulpmap.capture(device=abs, kernels=["absf"], lanes=8, arrays=arrays).provenance
        for arrays in (None, "numpy", "torch")
    ]
    assert [each.variant for each in stated] == ["python", "python, numpy", "python, torch"]
    assert [backends.arrays_for(s.backend, s.api) for s in stated] == [None, "numpy", "torch"]


def test_arrays_are_only_for_a_function(cli):
    result = cli("capture", "--device=numpy", "--kernel=sin", "--arrays=torch")
    assert (result.status, "goes with a Python function" in result.err) == (2, True)


@pytest.mark.slow
def test_the_command_line_passes_arrays_and_warnings_through_its_child(cli, torch):
    Path("mine.py").write_text("def f(x):\n    return x.abs() if x.is_contiguous() else x\n")
    asked = ("--device=python:mine:f", "--kernel=absf", "--dtype=bf16", "--arrays=torch")
    result = cli("run", *asked, "--format=json")
    assert (result.status, result.rows[0]["lanes"], "strided" in result.err) == (0, 2**16, True)
    assert result.rows[0]["max_ulp"] == 2 * BF16.infinity
