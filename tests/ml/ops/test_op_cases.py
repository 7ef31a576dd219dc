"""What a key's cases cover, whatever the kernel."""

import numpy as np
import pytest

from ulpmap.ml.gates.golden import Allowance
from ulpmap.ml.ops import OPS
from ulpmap.ml.ops.cases import CaseMaker
from ulpmap.ml.ops.dtypes import DTYPES
from ulpmap.ml.ops.key import Key
from ulpmap.ml.ops.operands import values_of
from ulpmap.ml.ops.reference import reference
from ulpmap.ml.ops.tolerances import load_tolerances

ROW_OPS = [*sorted(OPS.keys() - {"rope", "attention"}), "layer_norm(weight=true,bias=true)"]


def cases_of(op, dtype, shape, fits=lambda sizes: True, quant=None, batch=1):
    key = Key.of("numpy", op, dtype, shape, batch, quant)
    return key, CaseMaker(key, extremes=False).cases(fits)


def is_seen(key, case, wrong_values):
    """For each element, whether the practical matrix rejects this value of it."""
    allowance = Allowance.of(key, load_tolerances("practical"))
    right = reference(key, values_of(key, case.operands), is_exact=case.is_exact)
    wrong = allowance.dtype.round(wrong_values)
    return ~allowance.holds(wrong, right.bits, right.value, right.bound)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("shape", ["1x7", "8x512", "300x300"])
def test_a_16_bit_activation_sees_every_input(dtype, shape):
    _, cases = cases_of("gelu", dtype, shape)
    seen = np.concatenate([case.operands["x"].ravel() for case in cases.directed])
    assert len(np.unique(seen)) == 65_536


@pytest.mark.slow
@pytest.mark.parametrize("quant", ["none", "int4", "int8:block=7"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("k", [1, 2, 301])
def test_every_term_of_every_matmul_sum_matters(dtype, quant, k):
    key, cases = cases_of("matmul", dtype, (3, 5, k), quant=quant)
    (case,) = (case for case in cases.directed if case.name == "whole numbers that cancel")
    a, b = values_of(key, case.operands).values()
    assert case.sizes == key.sizes
    for p in range(0, k, 1 if k < 10 else 10):
        term = a[:, :, p, None] * b[:, None, p]
        assert is_seen(key, case, a @ b - term).all()
        assert is_seen(key, case, a @ b + term).all()
    assert (np.abs(a) @ np.abs(b)).max() < 2**24
    assert (a * a).all() and (b * b).all()  # noqa: PT018


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", ["softmax", "rms_norm", "layer_norm"])
@pytest.mark.parametrize("change", [-1, 1], ids=["dropped", "doubled"])
def test_every_term_of_a_line_matters(op, dtype, change):
    key, cases = cases_of(op, dtype, "2x1500")
    matters = np.zeros(1500, bool)
    for case in (case for case in cases.directed if case.name == "few terms at a time"):
        assert case.sizes == key.sizes
        (x,) = values_of(key, case.operands).values()
        x = x - x.mean(-1, keepdims=True) * (op == "layer_norm")
        terms = np.exp(x) if op == "softmax" else x * x
        total = terms.sum(-1, keepdims=True) + change * terms.max(-1, keepdims=True)
        wrong = terms / total if op == "softmax" else x / np.sqrt(total / 1500 + 1e-5)
        is_largest = terms == terms.max(-1, keepdims=True)
        matters |= (is_largest & is_seen(key, case, wrong).any(-1, keepdims=True)).any((0, 1))
    assert matters.all()


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", [*ROW_OPS, "softmax:axis=0", "layer_norm:axis=0", "concat:axis=0"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (6, 1), (3, 8)], ids=str)
def test_every_op_sees_nan_and_infinities_at_any_size(op, dtype, shape):
    shape = (*shape, shape[1]) if op == "matmul" else shape
    key, cases = cases_of(op, dtype, shape, batch=2)
    at_its_shape = [case for case in cases.directed if case.sizes == key.sizes]
    firsts = (next(iter(values_of(key, case.operands).values())) for case in at_its_shape)
    seen = np.concatenate([first.ravel() for first in firsts])
    assert np.isnan(seen).any()
    assert {np.inf, -np.inf} <= set(seen)
    for case in [*cases.directed, *cases.shapes, *(each.case for each in cases.regroupings)]:
        shapes = {name: array.shape for name, array in case.operands.items()}
        assert shapes == key.operand_shapes(case.original or case.sizes)


@pytest.mark.parametrize("op", [*ROW_OPS, "rms_norm:axis=0"])
def test_cases_keep_to_a_candidates_sizes_and_none_is_dropped(op):
    def fits(sizes):
        return sizes.n % 8 == 0 and sizes.m <= 24 and sizes.batch == 1

    shape = "24x16x8" if op == "matmul" else "24x16"
    (_, free), (_, held) = cases_of(op, "f16", shape), cases_of(op, "f16", shape, fits)
    every = [*held.directed, *held.shapes, *(each.case for each in held.regroupings)]
    assert all(fits(case.sizes) for case in every)
    assert {case.name for case in held.directed} == {case.name for case in free.directed}
