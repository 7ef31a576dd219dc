"""Conversions, packing and bit manipulation."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..floats import F16, F32, Bits, Doubles
from .kernel import Code, Kernel, Kind, repeats_in_binades

EXACT, INTEGER = Kind.EXACT, Kind.INTEGER
_HALF_THRESHOLDS = (
    2.0**-25, 3 * 2.0**-25, 2.0**-24, 2.0**-14, 1 + 2.0**-11, 1 + 3 * 2.0**-11, 65504.0, 65520.0,
)  # fmt: skip
_UNSATURATED = "// Not saturated, so that out-of-range lanes show what the device does.\n"
_SATURATED = "// WGSL's conversion saturates, so out-of-range lanes show the compiler's clamp.\n"


def _repeats_first_slice(firsts: Bits) -> NDArray[np.int64]:
    """For a kernel to which the high 16 bits add only a constant."""
    return np.zeros(len(firsts), np.int64)


def _repeats_by_lowest_bit(firsts: Bits) -> NDArray[np.int64]:
    return (firsts & -firsts).astype(np.int64)


def _half_repeats(firsts: Bits) -> NDArray[np.int64]:
    """From 2^-16 up, rounding to float16 drops at most 15 bits. One slice holds the overflow."""
    overflows = firsts & F32.magnitude_mask >= F32.cast(65280.0)
    return np.where(overflows, firsts, repeats_in_binades(-16, -14)(firsts))


_on_bits = partial(Kernel, operands="bits", repeats=_repeats_first_slice)
_to_integer = partial(
    Kernel, domain=((-1000, 1000),), thresholds=(2.0**31, 2.0**32),
    is_staircase=True, repeats=repeats_in_binades(8, 30),
)  # fmt: skip


def _to_int32(a: Doubles) -> Bits:
    saturated = np.clip(np.nan_to_num(a, nan=0.0), -(2.0**31), 2.0**31 - 1)
    return saturated.astype(np.int32).view(np.uint32)


def _half_bits(a: Doubles) -> Bits:
    bits = a.astype(np.float16).view(np.uint16)
    return np.where(np.isnan(a), F16.quiet_nan, bits).astype(np.uint32)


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


def _packing(name: str, lowest: int, scale: int) -> Kernel:
    """The kernel that packs two floats in [lowest, 1] as 16-bit normalised integers."""
    arguments = f"{lowest}.0f, {scale}.0f"
    return Kernel(
        f"pack{name}", 2, INTEGER,
        f"a (low) and b, clamped to [{lowest}, 1], * {scale} in float32, ties to even; NaN is 0",
        _pair(partial(_normalised_bits, lowest=lowest, scale=scale)),
        Code(f"ulpmap_to_norm(a, {arguments}) | (ulpmap_to_norm(b, {arguments}) << 16)",
             cuda=f"to_norm(a, {arguments}) | (to_norm(b, {arguments}) << 16)",
             wgsl=f"pack2x16{name}(vec2(a, b))",
             float64=f"norm_code(a, {lowest}.0, {scale}.0) + "
                   f"norm_code(b, {lowest}.0, {scale}.0) * 65536u"),
        domain=((lowest - 0.125, 1.125),), thresholds=(0.5 / scale, 1.5 / scale),
    )  # fmt: skip


KERNELS = (
    Kernel("half", 1, EXACT, "to float16 (ties to even) and back",
           lambda a: a.astype(np.float16).astype(np.float64),
           Code("ulpmap_from_half(ulpmap_to_half(a))", cuda="from_half(to_half(a))",
                wgsl="// Not quantizeToF16, which on Vulkan must flush float16's subnormals.\n"
                     "unpack2x16float(pack2x16float(vec2(a, 0.0))).x"),
           thresholds=_HALF_THRESHOLDS, is_staircase=True, repeats=_half_repeats,
           has_narrow_forms=False),
    _on_bits("unpackhalf", 1, EXACT, "the low 16 bits as a float16",
             lambda a: a.astype(np.uint16).view(np.float16).astype(np.float64),
             Code("ulpmap_from_half(a)", cuda="from_half(a)", wgsl="unpack2x16float(a).x")),
    _on_bits("unpackunorm", 1, EXACT, "the low 16 bits, unsigned, / 65535",
             lambda a: a.astype(np.uint16) / 65535.0,
             Code("convert_floatN(a & 0xffffu) / 65535.0f", cuda="(a & 0xffffu) / 65535.0f",
                  wgsl="unpack2x16unorm(a).x"),
             unrounded=lambda mp, a: a % 2**16 / 65535),
    _on_bits("unpacksnorm", 1, EXACT, "the low 16 bits, signed, / 32767, clamped to -1",
             lambda a: np.maximum(a.astype(np.int16) / 32767.0, -1.0),
             Code("fmax(convert_floatN(as_intN(a << 16) >> 16) / 32767.0f, -1.0f)",
                  cuda="fmaxf((short)a / 32767.0f, -1.0f)", wgsl="unpack2x16snorm(a).x"),
             unrounded=lambda mp, a: max(((a + 2**15) % 2**16 - 2**15) / 32767, -1)),
    _to_integer("cvti", 1, INTEGER,
                "to int32 toward zero and back to float; saturates, and NaN gives 0",
                lambda a: F32.cast(_to_int32(a).view(np.int32)),
                Code(_UNSATURATED + "convert_floatN(convert_intN(a))",
                     cuda="// Not casts: they are undefined out of range, so the compiler may make "
                          "truncf of the pair.\n__int2float_rn(__float2int_rz(a))",
                     wgsl=_SATURATED + "bitcast<u32N>(f32N(i32N(a)))", numpy_in_float64=True),
                whole_float=True),
    _to_integer("cvtint", 1, INTEGER,
                "to int32 toward zero, as the integer's bits; saturates, and NaN gives 0",
                _to_int32,
                Code(_UNSATURATED + "convert_intN(a)", opencl_signed=True,
                     cuda="// Not a cast, which is undefined out of range.\n__float2int_rz(a)",
                     wgsl=_SATURATED + "bitcast<u32N>(i32N(a))", numpy_in_float64=True),
                aliases=("f32_to_i32",)),
    Kernel("frexpexp", 1, INTEGER, "frexp's exponent as an int32; no reference for inf and NaN",
           lambda a: np.frexp(a)[1].view(np.uint32),
           Code("intN exponent;\nfrexp(a, &exponent);\nexponent", opencl_signed=True,
                cuda="int exponent;\nfrexpf(a, &exponent);\nexponent",
                wgsl="bitcast<u32N>(frexp(a).exp)"),
           defined=np.isfinite, is_staircase=True),
    _on_bits("bitcount", 1, INTEGER, "the number of bits set", np.bitwise_count,
             Code("popcount(a)", cuda="__popc(a)", wgsl="countOneBits(a)"),
             aliases=("popcount", "bitwise_count")),
    _on_bits("bitreverse", 1, INTEGER, "the bits in reverse order", _reverse,
             Code("standard/bitreverse.cl", cuda="__brev(a)", wgsl="reverseBits(a)")),
    _on_bits("findmsb", 1, INTEGER, "position of the highest bit set; 0xffffffff for 0",
             _highest_bit,
             Code("31u - clz(a)", cuda="31 - __clz(a)", wgsl="firstLeadingBit(a)"),
             is_staircase=True, repeats=None),
    _on_bits("findlsb", 1, INTEGER, "position of the lowest bit set; 0xffffffff for 0",
             lambda a: _highest_bit(a & -a),
             Code("31u - clz(a & -a)", cuda="__ffs(a) - 1", wgsl="firstTrailingBit(a)"),
             repeats=_repeats_by_lowest_bit),
    _on_bits("bfe", 1, INTEGER, "bits 8 to 15 of a", lambda a: a >> 8 & 0xFF,
             Code("(a >> 8) & 0xffu", wgsl="extractBits(a, 8u, 8u)")),
    Kernel("bfi", 2, INTEGER, "a with bits 8 to 15 replaced by the low byte of b",
           lambda a, b: a & 0xFFFF_00FF | (b & 0xFF) << 8,
           Code("(a & 0xffff00ffu) | ((b & 0xffu) << 8)", wgsl="insertBits(a, b, 8u, 8u)",
                float64="a ^ ((a ^ (b << 8)) & 0xff00u)"), operands="bits"),
    _packing("unorm", lowest=0, scale=65535),
    _packing("snorm", lowest=-1, scale=32767),
    Kernel("packhalf", 2, INTEGER, "a (low) and b as float16, ties to even; NaN gives 0x7e00",
           _pair(_half_bits),
           Code("ulpmap_to_half(a) | (ulpmap_to_half(b) << 16)",
                cuda="to_half(a) | (to_half(b) << 16)", wgsl="pack2x16float(vec2(a, b))",
                float64="half_code(a) + half_code(b) * 65536u"),
           thresholds=_HALF_THRESHOLDS),
)  # fmt: skip


def half_outputs(kernel: Kernel, out_bits: Bits) -> Doubles:
    """The float16 values in the outputs of `half` or `packhalf`, with one row for each operand."""
    if kernel.arity == 1:
        return F32.values(out_bits)[None]
    return F16.values(np.array([out_bits, out_bits >> 16]))
