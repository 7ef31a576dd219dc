"""Conversions, packing and bit manipulation."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..floats import F16, F32, Bits, Doubles
from .kernel import Kernel, Kind

_HALF_LANDMARKS = (
    2.0**-25, 3 * 2.0**-25, 2.0**-24, 2.0**-14, 1 + 2.0**-11, 1 + 3 * 2.0**-11, 65504.0, 65520.0,
)  # fmt: skip
_HALF_NAN = 0x7E00

_integer = partial(Kernel, kind=Kind.INTEGER)
_on_bits = partial(Kernel, kind=Kind.INTEGER, operands="bits")
_unpacking = partial(Kernel, arity=1, kind=Kind.EXACT, operands="bits")


def _to_int32(a: Doubles) -> Bits:
    saturated = np.clip(np.nan_to_num(a, nan=0.0), -(2.0**31), 2.0**31 - 1)
    return saturated.astype(np.int32).view(np.uint32)


def _half_bits(a: Doubles) -> Bits:
    return np.where(np.isnan(a), _HALF_NAN, a.astype(np.float16).view(np.uint16)).astype(np.uint32)


def _normalised_bits(a: Doubles, lowest: float, scale: int) -> Bits:
    clamped = np.clip(np.nan_to_num(a, nan=0.0), lowest, 1.0).astype(np.float32)
    codes: Bits = np.rint(clamped * np.float32(scale)).astype(np.int32).view(np.uint32)
    return codes & 0xFFFF


def _pair(convert: Callable[[Doubles], Bits]) -> Callable[[Doubles, Doubles], Bits]:
    return lambda a, b: convert(a) | convert(b) << 16


def _highest_bit(a: Bits) -> Bits:
    exponent: Bits = (np.frexp(a.astype(np.float64))[1] - 1).view(np.uint32)
    return exponent


def _reverse(a: Bits) -> Bits:
    for shift, mask in ((1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0F0F_0F0F)):
        a = (a >> shift) & mask | (a & mask) << shift
    return a.byteswap()


KERNELS = (
    Kernel(
        "half",
        1,
        Kind.EXACT,
        "to float16 (ties to even) and back",
        lambda a: a.astype(np.float16).astype(np.float64),
        landmarks=_HALF_LANDMARKS,
    ),
    _unpacking(
        "unpackhalf",
        definition="the low 16 bits as a float16",
        evaluate=lambda a: a.astype(np.uint16).view(np.float16).astype(np.float64),
    ),
    _unpacking(
        "unpackunorm",
        definition="the low 16 bits, unsigned, / 65535",
        evaluate=lambda a: a.astype(np.uint16) / 65535.0,
        unrounded=lambda mp, a: a % 2**16 / 65535,
    ),
    _unpacking(
        "unpacksnorm",
        definition="the low 16 bits, signed, / 32767, clamped to -1",
        evaluate=lambda a: np.maximum(a.astype(np.int16) / 32767.0, -1.0),
        unrounded=lambda mp, a: max(((a + 2**15) % 2**16 - 2**15) / 32767, -1),
    ),
    _integer(
        "cvti",
        arity=1,
        definition="to int32 toward zero and back to float; saturates, and NaN gives 0",
        evaluate=lambda a: F32.cast(_to_int32(a).view(np.int32)),
        whole_float=True,
        domain=((-1000, 1000),),
        landmarks=(2.0**31, 2.0**32),
    ),
    _integer(
        "cvtint",
        arity=1,
        definition="to int32 toward zero, as the integer's bits; saturates, and NaN gives 0",
        evaluate=_to_int32,
        aliases=("f32_to_i32",),
        domain=((-1000, 1000),),
        landmarks=(2.0**31, 2.0**32),
    ),
    _integer(
        "frexpexp",
        arity=1,
        definition="frexp's exponent as an int32; no reference for inf and NaN",
        evaluate=lambda a: np.frexp(a)[1].view(np.uint32),
        defined=np.isfinite,
    ),
    _on_bits(
        "bitcount",
        arity=1,
        definition="the number of bits set",
        evaluate=np.bitwise_count,
        aliases=("popcount", "bitwise_count"),
    ),
    _on_bits("bitreverse", arity=1, definition="the bits in reverse order", evaluate=_reverse),
    _on_bits(
        "findmsb",
        arity=1,
        definition="position of the highest bit set; 0xffffffff for 0",
        evaluate=_highest_bit,
    ),
    _on_bits(
        "findlsb",
        arity=1,
        definition="position of the lowest bit set; 0xffffffff for 0",
        evaluate=lambda a: _highest_bit(a & -a),
    ),
    _on_bits("bfe", arity=1, definition="bits 8 to 15 of a", evaluate=lambda a: a >> 8 & 0xFF),
    _on_bits(
        "bfi",
        arity=2,
        definition="a with bits 8 to 15 replaced by the low byte of b",
        evaluate=lambda a, b: a & 0xFFFF_00FF | (b & 0xFF) << 8,
    ),
    _integer(
        "packunorm",
        arity=2,
        definition="a (low) and b, clamped to [0, 1], * 65535 in float32, ties to even; NaN is 0",
        evaluate=_pair(partial(_normalised_bits, lowest=0.0, scale=65535)),
        domain=((-0.125, 1.125),),
        landmarks=(0.5 / 65535, 1.5 / 65535),
    ),
    _integer(
        "packsnorm",
        arity=2,
        definition="a (low) and b, clamped to [-1, 1], * 32767 in float32, ties to even; NaN is 0",
        evaluate=_pair(partial(_normalised_bits, lowest=-1.0, scale=32767)),
        domain=((-1.125, 1.125),),
        landmarks=(0.5 / 32767, 1.5 / 32767),
    ),
    _integer(
        "packhalf",
        arity=2,
        definition="a (low) and b as float16, ties to even; NaN gives 0x7e00",
        evaluate=_pair(_half_bits),
        landmarks=_HALF_LANDMARKS,
    ),
)


def half_outputs(kernel: Kernel, out_bits: Bits) -> Doubles:
    """The float16 values in outputs of `half`, which holds one, or `packhalf`, which holds two.

    There is one row for each operand.
    """
    if kernel.arity == 1:
        return F32.values(out_bits)[None]
    return F16.values(np.array([out_bits, out_bits >> 16]))
