import numpy as np
import pytest

from ulpmap import InputError
from ulpmap.ml.ops.key import Key

USUAL = {
    "backend": "cuda",
    "op": "silu",
    "dtype": "f32",
    "shape": "7x93",
    "batch": 1,
    "quant": None,
}


@pytest.mark.parametrize(
    ("stated", "part", "spelt"),
    [
        ({"backend": " CUDA"}, "backend", "cuda"),
        ({"op": "LayerNorm"}, "op", "layer_norm(axis=-1,eps=1e-5)"),
        ({"op": "layer_norm:eps=0.00001, axis=1"}, "op", "layer_norm(axis=-1,eps=1e-5)"),
        ({"op": "rms_norm(eps=9.99999974e-06)"}, "op", "rms_norm(axis=-1,eps=1e-5)"),
        ({"op": "rms_norm(eps=1.5E-6)"}, "op", "rms_norm(axis=-1,eps=1.5e-6)"),
        ({"op": "softmax(axis=0)"}, "op", "softmax(axis=-2)"),
        ({"op": "gelu"}, "op", "gelu(form=erf)"),
        ({"op": "gelu_tanh"}, "op", "gelu(form=tanh)"),
        ({"dtype": np.float16}, "dtype", "f16"),
        ({"shape": (7, 93)}, "shape", "7x93"),
        ({"shape": "007 X 93"}, "shape", "7x93"),
        ({"shape": "93"}, "shape", "1x93"),
        ({"op": "concat", "shape": "7x93x93"}, "shape", "7x93"),
        ({"op": "concat:axis=0", "shape": "7x93x93"}, "shape", "7x93x93"),
        ({"op": "matmul", "shape": "1x2x3", "quant": "INT4"}, "quant", "int4(block=32)"),
        ({"op": "rms_norm(weight=false)"}, "op", "rms_norm(axis=-1,eps=1e-5)"),
        ({"op": "rms_norm:weight=True"}, "op", "rms_norm(axis=-1,eps=1e-5,weight=true)"),
        ({"op": "rope:base=5e5", "shape": "1x2x4"}, "op", "rope(base=500000,pairs=interleaved)"),
        ({"op": "rope", "shape": "d=4, m=1..9, heads=2"}, "shape", "1..9x2x4"),
        ({"shape": "1 .. 2048 x 4096"}, "shape", "1..2048x4096"),
        ({"shape": ("7..7", 93)}, "shape", "7x93"),
    ],
)
def test_each_part_has_one_spelling(stated, part, spelt):
    key = Key.of(**USUAL | stated)
    assert getattr(key, part) == spelt
    assert Key.of(*key) == key


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"backend": "opencl:H100"}, "--device"),
        ({"op": "conv"}, "one of matmul"),
        ({"op": "silu(eps=1)"}, "settings as in silu"),
        ({"op": "rms_norm(eps=1e-5,eps=1e-6)"}, "each once"),
        ({"op": "rms_norm(eps=nan)"}, "eps to be a number"),
        ({"op": "softmax(axis=2)"}, "axis to be"),
        ({"op": "matmul"}, "MxNxK"),
        ({"shape": "2x7x93"}, "in the batch"),
        ({"shape": "0x93"}, "1 or more"),
        ({"shape": "9..3x93"}, "a range such as"),
        ({"shape": "0..3x93"}, "1 or more"),
        ({"shape": "1...3x93"}, "a range such as"),
        ({"shape": "m=7"}, "one size for each of m, n"),
        ({"op": "rope", "shape": "1x2x5"}, "needs d % 2 == 0; found batch=1, m=1, heads=2, d=5"),
        ({"op": "attention", "shape": "1x2x3x2x8"}, "needs heads % kv_heads == 0"),
        ({"op": "attention:causal=true", "shape": "9..12x1..8x1x1x8"}, "no such sizes"),
        ({"op": "attention:causal=maybe"}, "causal to be true or false"),
        ({"op": "rope:base=0"}, "base to be a number of 1 or more"),
        ({"op": "attention", "shape": "1..2x1..2x2..4x1..2x8"}, "at most 3 ranges"),
        ({"batch": 0}, "batch of 1 or more"),
        ({"quant": "int8"}, "only matmul"),
        ({"op": "matmul", "shape": "1x2x3", "quant": "int8:block=0"}, "block to be"),
    ],
)
def test_a_bad_part_is_named(stated, message):
    with pytest.raises(InputError, match=message):
        Key.of(**USUAL | stated)
