"""The references, against MPFR and against values that are known."""

from dataclasses import replace

import gmpy2
import numpy as np
import pytest

from ulpmap.floats import F32
from ulpmap.ml import ops
from ulpmap.ml.ops.cases import CaseMaker
from ulpmap.ml.ops.dtypes import DTYPES
from ulpmap.ml.ops.key import Key
from ulpmap.ml.ops.operands import stored, values_of
from ulpmap.ml.ops.reference import reference

OPS = ["matmul", "softmax", "layer_norm", "rms_norm", "silu", "gelu", "gelu_tanh", "add"]


def key_of(op, dtype="f32", quant=None):
    return Key.of("numpy", op, dtype, "2x3x5" if op == "matmul" else "2x5", 1, quant)


def result(op, *rows, dtype="f32"):
    key = key_of(op, dtype)
    operands = {n: np.array([each], np.float64) for n, each in zip(key.operands, rows, strict=True)}
    return reference(key, operands).bits[0].tolist()


def by_mpfr(op, x, other=None):
    each = np.vectorize
    x, eps = each(gmpy2.mpfr, "O")(x), gmpy2.mpfr(float(np.float32(1e-5)))
    if op in ("silu", "gelu", "gelu_tanh"):  # The limit at -inf is -0.
        x = np.where(x == -np.inf, gmpy2.mpfr(-1e6), x)
    other = None if other is None else each(gmpy2.mpfr, "O")(other)
    exp, sqrt, count = each(gmpy2.exp, "O"), each(gmpy2.sqrt, "O"), x.shape[-1]
    match op:
        case "matmul":
            return x @ other
        case "add":
            return x + other
        case "softmax":
            powers = exp(x - x.max(-1, keepdims=True))
            return powers / powers.sum(-1, keepdims=True)
        case "silu":
            return x / (1 + exp(-x))
        case "gelu":
            return x * each(gmpy2.erfc, "O")(-x / gmpy2.sqrt(2)) / 2
        case "gelu_tanh":
            inner = gmpy2.sqrt(2 / gmpy2.const_pi()) * (x + gmpy2.mpfr("0.044715") * x**3)
            return x / (1 + exp(-2 * inner))
        case "layer_norm":
            x = x - x.sum(-1, keepdims=True) / count
    return x / sqrt((x * x).sum(-1, keepdims=True) / count + eps)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES.values(), ids=DTYPES)
@pytest.mark.parametrize("op", OPS)
def test_every_small_case_is_rounded_as_mpfr_rounds_it(op, dtype):
    key, top = key_of(op, dtype.name), dtype.max_exponent
    narrow = gmpy2.context(
        precision=dtype.fraction_width + 1, emax=top + 1, emin=2 - top - dtype.fraction_width,
        subnormalize=True,
    )  # fmt: skip
    cases = CaseMaker(key, extremes=True).cases()
    for case in (cases.plain, *(each for each in cases.directed if each.sizes.m < 100)):
        operands = values_of(key, case.operands)
        with gmpy2.context(precision=700), np.errstate(all="ignore"):
            exact = by_mpfr(op, *(array[0] for array in operands.values()))
        expected = dtype.round([[float(narrow.plus(value)) for value in row] for row in exact])
        assert not dtype.ulp(reference(key, operands).bits[0], expected).any(), case


def test_the_field_cases_have_their_right_values():
    normed = F32.round([[-1.34163542, -0.447211807, 0.447211807, 1.34163542]]).tolist()
    assert result("layer_norm", [[40000, 40001, 40002, 40003]]) == normed
    assert result("softmax", [[-np.inf] * 999 + [3]]) == [[0] * 999 + [0x3F800000]]
    assert F32.values(np.uint32(result("silu", [[-88]])[0][0])) == pytest.approx(
        -5.328e-37, 1e-4, 0
    )
    assert result("matmul", [[1024.5]], [[1]]) == [[F32.round(1024.5)]]


def test_a_sum_neither_cancels_nor_rounds_twice():
    assert result("matmul", [[2.0**100, 1, -(2.0**100)]], [[1], [1], [1]]) == [[0x3F800000]]
    assert result("matmul", [[1, 2.0**-24, 2.0**-100]], [[1], [1], [1]]) == [[0x3F800001]]
    assert result("matmul", [[1, 2.0**-8, 2.0**-100]], [[1], [1], [1]], dtype="bf16") == [[0x3F81]]


def test_a_changed_host_mode_changes_no_case_and_no_reference(changed_mode):
    def references():
        key = key_of("rms_norm")
        cases = CaseMaker(key, extremes=True).cases().directed
        return [reference(key, values_of(key, case.operands)).bits.tolist() for case in cases]

    with changed_mode():
        found = references()
    assert found == references()


def test_an_axis_turns_the_op():
    x = np.random.default_rng(0).standard_normal((3, 4)).astype(np.float32)
    assert result("softmax:axis=0", x) == np.transpose(result("softmax", x.T)).tolist()
    assert result("concat:axis=0", [[1]], [[2]]) == [[0x3F800000], [0x40000000]]


def test_weights_are_stored_as_the_docs_say():
    key = Key.of("numpy", "matmul", "f32", "1x1x3", 1, "int4:block=2")
    arrays = stored(key, {"a": np.ones((1, 1, 3)), "b": np.array([[[-8.0], [3], [-4]]])})
    assert arrays["b"].ravel().tolist() == [0xB0, 0x00]
    assert arrays["scales"].view(np.float16).ravel().tolist() == [1, 0.5]
    assert values_of(key, arrays)["b"].ravel().tolist() == [-8, 3, -4]


@pytest.mark.parametrize("op", OPS[1:-1])
def test_the_precise_path_alone_gives_the_same_bits(monkeypatch, op):
    key = key_of(op)
    x = np.random.default_rng(0).standard_normal((1, 3, 40)).astype(np.float32).astype(np.float64)
    x[0, 1] = np.round(x[0, 1]) + 4096
    expected, estimate = reference(key, {"x": x}).bits, key.declaration.estimate

    def useless(*given, **settings):
        return replace(estimate(*given, **settings), value=np.zeros_like(x), uncertainty=1.0)

    monkeypatch.setitem(ops.OPS, key.op_name, replace(key.declaration, estimate=useless))
    assert reference(key, {"x": x}).bits.tolist() == expected.tolist()
