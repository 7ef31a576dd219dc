"""An op is one declaration, and nothing else in ulpmap needs to know its name."""

from dataclasses import replace

import numpy as np
import pytest

from made_up_candidates import admit
from ulpmap import InputError
from ulpmap.backends import Device
from ulpmap.ml.gates import tiers
from ulpmap.ml.ops import OPS
from ulpmap.ml.ops.cases import CaseMaker
from ulpmap.ml.ops.interface import row_interface
from ulpmap.ml.ops.key import Key
from ulpmap.ml.ops.op import Estimate, Op
from ulpmap.ml.ops.reference import reference

NEGATE = Op(
    row_interface("negate"), version=1, estimate=lambda context, x: Estimate(-x, 0.0, 0.0),
    recipes=lambda sizes: [],
)  # fmt: skip
ONES = {"x": np.ones((1, 2, 3))}


def test_an_unknown_op_is_never_treated_as_another():
    key = Key("numpy", "negate", "f32", "2x3", 1, "none")
    for use in (lambda: reference(key, ONES), lambda: CaseMaker(key, extremes=True)):
        with pytest.raises(InputError, match="found 'negate'"):
            use()


def test_an_uncertain_estimate_needs_a_precise_result(monkeypatch):
    uncertain = replace(NEGATE, estimate=lambda context, x: Estimate(-x, 1.0, 0.0))
    monkeypatch.setitem(OPS, "negate", uncertain)
    with pytest.raises(TypeError, match="needs `precise`"):
        reference(Key.of("numpy", "negate", "f32", "2x3", 1, None), ONES)


def test_an_op_without_shipped_kernels_gets_tier_4_even_beside_a_gpu(monkeypatch):
    monkeypatch.setitem(OPS, "negate", NEGATE)
    gpu = Device("cuda", "H100", "discrete", "", "cuda", "cuda-c")
    monkeypatch.setattr(tiers, "_hardware", lambda forced: [gpu])
    key = Key.of("numpy", "negate", "f32", "2x3", 1, None)
    plain = CaseMaker(key, extremes=True).cases().plain
    assert tiers.HardwareTier.best(key, plain, None) is None
    with pytest.raises(InputError, match="tier 2 has no kernel for negate"):
        tiers.HardwareTier.best(key, plain, 2)
    with pytest.raises(InputError, match="no shipped candidate"):
        admit((), op="negate")
