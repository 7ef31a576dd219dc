"""What each specification allows, stated a second time and worked out with mpmath.

Nothing here comes from ulpmap's profiles, oracle or catalogue. A bound is a function of a
specification, the exact result and the operands. It gives the lowest and highest legal value.
"""

import itertools
from dataclasses import dataclass, field

import mpmath
import numpy as np

mp = mpmath.MPContext()
mp.prec = 200

_IN_MPMATH = """sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp expm1 ln log10
                log1p sqrt cbrt hypot erf erfc sinpi cospi floor ceil"""
EXACT = {
    **{name: getattr(mp, name) for name in _IN_MPMATH.split()},
    "add": lambda x, y: x + y, "sub": lambda x, y: x - y, "mul": lambda x, y: x * y,
    "divf": lambda x, y: x / y, "rcp": lambda x: 1 / x, "rsq": lambda x: 1 / mp.sqrt(x),
    "divrelaxed": lambda x, y: x / y, "rcprelaxed": lambda x: 1 / x, "sqrtrelaxed": mp.sqrt,
    "fmaf": lambda x, y, z: x * y + z, "double": lambda x: 2 * x, "ftz": lambda x: x / 2,
    "exp2": lambda x: 2**x, "exp10": lambda x: 10**x, "log2": lambda x: mp.log(x, 2),
    "powf": mp.power, "tanpi": lambda x: mp.tan(mp.pi * x), "absf": abs, "signf": mp.sign,
    "trunc": lambda x: mp.mpf(int(x)), "fmod": lambda x, y: x - y * int(x / y),
    "round": mp.nint, "roundeven": mp.nint, "roundaway": mp.nint, "fract": mp.frac,
    "minf": min, "fmin": min, "maxf": max, "fmax": max, "frexpmant": lambda x: mp.frexp(x)[0],
    "ldexp": lambda x, n: x * 2**n, "tgamma": mp.gamma,
    "lgamma": lambda x: mp.log(abs(mp.gamma(x))),
    "unpackunorm": lambda code: code / 65535, "unpacksnorm": lambda code: code / 32767,
}  # fmt: skip


def _each(table):
    return {name: entry for names, entry in dict(table).items() for name in names.split()}


_OPERANDS = _each(
    {
        "add sub mul divf divrelaxed fmod hypot": [(2.7, 0.0013), (-0.37, 5.3), (7.1, -1.9)],
        "minf maxf fmin fmax": [(2.7, 0.0013), (-0.37, 5.3)],
        "ln log2 log10": [(1.3,), (7.7,), (0.11,)],
        "sqrt sqrtrelaxed rsq cbrt acosh": [(1.3,), (7.7,), (90.1,)],
        "exp exp2 exp10": [(0.3,), (10.37,), (-4.9,)],
        "floor ceil trunc round roundeven roundaway": [(2.3,), (-7.8,)],
        "sinh tanh atanh": [(0.3,), (-0.71,), (0.0007,), (0.0011,)],
        "unpackunorm unpacksnorm": [(12345,), (77,)],
        "atan2": [(2.7, 1.3), (0.37, -5.3), (-7.1, -1.9)],
        "powf": [(2.7, 1.3), (0.37, -5.3), (1.1, 9.7)],
        "fmaf": [(2.7, 1.3, -3.4), (-0.37, 5.3, 0.77)],
        "ldexp": [(2.7, 5), (-0.37, 0)],
        "fract": [(2.3,), (-0.013,)],
    }
)


def ordinary_operands(kernel):
    """A few lanes that lie inside every specification's domain. An int is a bit pattern."""
    return _OPERANDS.get(kernel, [(0.3,), (-0.71,), (0.043,)])


def real(operand):
    return mp.mpf(operand if isinstance(operand, int) else float(np.float32(operand)))


def gap(value):
    """The distance between the floats around a value. At a power of two, the smaller distance."""
    mantissa, exponent = mp.frexp(abs(value))
    return mp.ldexp(1, max(exponent - 24 - (mantissa == 0.5), -149) if value else -149)


def down(value):
    return mp.floor(value / gap(value)) * gap(value)


def up(value):
    return -down(-value)


def nearest(value):
    return mp.nint(value / gap(value)) * gap(value)


def step(value, count):
    """The float that is so many floats above a float."""
    for _ in range(abs(count)):
        value = up(value + gap(value) / 4) if count > 0 else down(value - gap(value) / 4)
    return value


@dataclass(frozen=True)
class Specification:
    profile: str
    #: What "correctly rounded" gives for an exact value: the lowest result and the highest.
    rounding: object
    bounds: dict
    #: For conversions and bit operations: operands, legal outputs, and illegal ones beside them.
    outputs: dict
    is_symmetric: bool = False
    variant: dict = field(default_factory=dict)

    @property
    def kernels(self):
        return sorted({*self.bounds, *self.outputs})

    def allowed(self, kernel, *operands):
        """The lowest legal float and the highest."""
        exact = EXACT[kernel](*operands)
        low, high = self.bounds[kernel](self, exact, *operands)
        return min(up(low), nearest(exact)), max(down(high), nearest(exact))

    def but(self, profile=None, *, bounds=(), outputs=(), without="", **changes):
        tables = {"bounds": self.bounds | _each(bounds), "outputs": self.outputs | _each(outputs)}
        for table in tables.values():
            for kernel in without.split():
                table.pop(kernel, None)
        return Specification(**vars(self) | tables | changes | {"profile": profile or self.profile})


@dataclass(frozen=True)
class Interval:
    """What part of an expression may be, with each step as wrong as the specification allows."""

    spec: Specification
    low: object
    high: object

    def apply(self, kernel, *operands):
        ends = [(o.low, o.high) if isinstance(o, Interval) else (down(o), up(o)) for o in operands]
        ranges = [self.spec.allowed(kernel, *corner) for corner in itertools.product(*ends)]
        return Interval(self.spec, min(low for low, _ in ranges), max(high for _, high in ranges))

    def __getattr__(self, kernel):
        return lambda *others: self.apply(kernel, self, *others)

    def __neg__(self):
        return Interval(self.spec, -self.high, -self.low)

    def __add__(self, other):
        return self.apply("add", self, other)

    def __sub__(self, other):
        return self.apply("sub", self, other)

    def __rsub__(self, other):
        return self.apply("sub", other, self)

    def __mul__(self, other):
        return self.apply("mul", self, other)

    def __truediv__(self, other):
        return self.apply("divf", self, other)

    def __rtruediv__(self, other):
        return self.apply("divf", other, self)


def rounded(spec, exact, *_):
    return spec.rounding(exact)


def _sized(limit, x):
    return limit(x) if callable(limit) else limit


def ulp(limit):
    def bound(_, exact, x, *__):
        return exact - _sized(limit, x) * gap(exact), exact + _sized(limit, x) * gap(exact)

    return bound


def steps(limit):
    return lambda _, exact, x, *__: [step(nearest(exact), s * _sized(limit, x)) for s in (-1, 1)]


def absolute(limit):
    return lambda _, exact, *__: (exact - limit, exact + limit)


def relative(limit):
    return lambda _, exact, *__: (exact - limit * abs(exact), exact + limit * abs(exact))


def inherited(*expressions):
    def bound(spec, exact, *operands):
        found = [each(*(Interval(spec, x, x) for x in operands)) for each in expressions]
        low, high = min(each.low for each in found), max(each.high for each in found)
        radius = max(exact - low, high - exact)
        return (exact - radius, exact + radius) if spec.is_symmetric else (low, high)

    return bound


def loosest(*bounds):
    def bound(*arguments):
        lows, highs = zip(*(each(*arguments) for each in bounds), strict=True)
        return min(lows), max(highs)

    return bound


def either(condition, inside, outside):
    return lambda spec, exact, x, *more: (inside if condition(x) else outside)(
        spec, exact, x, *more
    )


def logarithm(near_one, elsewhere):
    return either(lambda x: 0.5 <= x <= 2, absolute(near_one), elsewhere)


def derived(expression):
    """OpenCL's relaxed table: the expression, or any other method within 8192 ULP."""
    return loosest(ulp(8192), inherited(expression))


def derived_unless_small(expression):
    return either(lambda x: abs(x) <= 2**-10, ulp(8192), derived(expression))


def atan2_by_atan(y, x):
    angle = (y / x).atan()
    return angle if x.low > 0 else angle + mp.pi if y.low > 0 else angle - mp.pi


def to_nearest(exact):
    return nearest(exact), nearest(exact)


def to_nearest_or_zero(exact):
    return sorted([nearest(exact), down(exact) if exact > 0 else up(exact)])


def to_either_neighbour(exact):
    return down(exact), up(exact)


# 1.0007 lies between the float16 values 0x3c00 (1) and 0x3c01 (ABOVE_ONE), nearer the second.
ABOVE_ONE = 1 + 2.0**-10
_BITS = {
    "bitcount": [((0xF0F1,), [9], [8, 10])],
    "bitreverse": [((0x3,), [0xC000_0000], [0xBFFF_FFFF, 0xC000_0001])],
    "findmsb": [((0x130,), [8], [7, 9]), ((0,), [0xFFFF_FFFF], [0, 32])],
    "findlsb": [((0x130,), [4], [3, 5])],
    "bfe": [((0x1234_5678,), [0x56], [0x55, 0x57])],
    "bfi": [((0x1234_5678, 0x1AB), [0x1234_AB78], [0x1234_AB77, 0x1235_AB78])],
    "frexpexp": [((9.0,), [4], [3, 5])],
    "cvti": [((-7.9,), [-7.0], [-8.0, -6.0, -7.0000005])],
    "cvtint": [((-7.9,), [0xFFFF_FFF9], [0xFFFF_FFF8, 0xFFFF_FFFA])],
    "unpackhalf": [((0x3C01,), [ABOVE_ONE], [ABOVE_ONE - 2.0**-23, ABOVE_ONE + 2.0**-23])],
}
_HALF_TO_NEAREST = {
    "half": [((1.0007,), [ABOVE_ONE], [1.0, 1.0007, ABOVE_ONE + 2.0**-23])],
    "packhalf": [((1.0007, -2.0), [0xC000_3C01], [0xC000_3C00, 0xC000_3C02, 0xC001_3C01])],
}
_HALF_EITHER_WAY = {
    "half": [((1.0007,), [1.0, ABOVE_ONE], [1 - 2.0**-11, 1.0007, 1 + 2.0**-9])],
    "packhalf": [((1.0007, -2.0), [0xC000_3C00, 0xC000_3C01], [0xC000_3BFF, 0xC000_3C02])],
}


def _packing(unorm_ties, snorm_ties):
    """0.5 * 65535 is 32767.5, and -0.5 * 32767 is -16383.5: between 0xc000 and 0xc001."""

    def cases(tie, legal, codes, ordinary, code):
        illegal = [each for each in codes if each not in legal]
        shifted = [[each << 16 for each in group] for group in (legal, illegal)]
        return [
            ((tie, 0.0), legal, illegal),
            ((0.0, tie), *shifted),
            ((ordinary, 0.0), [code], [code - 1, code + 1, code + 0x10000]),
        ]

    return {
        "packunorm": cases(0.5, unorm_ties, range(0x7FFE, 0x8002), 0.25, 16384),
        "packsnorm": cases(-0.5, snorm_ties, range(0xBFFF, 0xC003), 0.25, 8192),
    }


_ANY_TIE = _packing([0x7FFF, 0x8000], [0xC000, 0xC001])
_BASIC = """add sub mul double ftz absf signf fract frexpmant floor ceil trunc round roundeven
            minf maxf fmin fmax ldexp"""
_NOTHING = Specification("", to_nearest, {}, {})

_exact = _NOTHING.but(
    "exact",
    bounds={f"{_BASIC} divf fmaf fmod roundaway unpackunorm unpacksnorm": rounded},
    outputs=_BITS | _HALF_EITHER_WAY | _ANY_TIE,
)
_UNBOUNDED_IN_C = """exp exp2 exp10 expm1 ln log2 log10 log1p rsq cbrt hypot powf sin cos tan asin
                     acos atan atan2 sinpi cospi tanpi sinh cosh tanh asinh acosh atanh erf erfc
                     lgamma tgamma"""
ANY_NUMBER_IN_C = {
    name: [(operands, [0.0, 42.0, -np.inf], [np.nan]) for operands in ordinary_operands(name)]
    for name in _UNBOUNDED_IN_C.split()
}
_c = _exact.but("c", bounds={"sqrt rcp": rounded}, outputs=_HALF_TO_NEAREST | ANY_NUMBER_IN_C)
_full = _exact.but(
    "opencl-full",
    bounds={
        "divf rcp unpackunorm unpacksnorm": ulp(2.5), "cbrt log1p rsq": ulp(2),
        "exp exp2 exp10 expm1 ln log2 log10 sqrt": ulp(3),
        "acos acosh asin asinh cos cosh cospi hypot sin sinh sinpi": ulp(4),
        "atan atanh tan tanh": ulp(5), "atan2 tanpi": ulp(6), "erf erfc powf tgamma": ulp(16),
    },
    outputs=_HALF_TO_NEAREST,
)  # fmt: skip
_EMBEDDED = {"divf rcp unpackunorm unpacksnorm": ulp(3), "rsq sqrt": ulp(4)}
_embedded = _full.but(
    "opencl-embedded",
    bounds=_EMBEDDED | {"cbrt exp exp2 exp10 expm1 ln log2 log10 log1p": ulp(4)},
    rounding=to_nearest_or_zero,
)
_relaxed = _full.but(
    "opencl-relaxed",
    bounds={
        "acos asin atan": ulp(4096),
        "cos cospi sin sinpi": absolute(2**-11),
        "exp exp2": ulp(lambda x: 3 + int(abs(2 * x))),
        "ln log2 log10": logarithm(2**-21, ulp(3)),
        "acosh": derived(lambda x: (x + (x * x - 1).sqrt()).ln()),
        "asinh": derived(lambda x: (x + (x * x + 1).sqrt()).ln()),
        "atanh": derived_unless_small(lambda x: ((x + 1) / (1 - x)).ln() * 0.5),
        "atan2": derived(atan2_by_atan),
        "cbrt": derived(lambda x: (x.absf().log2() / 3).exp2()),
        "cosh": derived(lambda x: (x.exp() + (-x).exp()) * 0.5),
        "exp10": derived(lambda x: (x * mp.log(10, 2)).exp2()),
        "expm1": derived(lambda x: x.exp() - 1),
        "log1p": derived(lambda x: (x + 1).ln()),
        "powf": derived(lambda x, y: (y * x.log2()).exp2()),
        "sinh": derived_unless_small(lambda x: (x.exp() - (-x).exp()) * 0.5),
        "tan": derived(lambda x: x.sin() * (1 / x.cos())),
        "tanh": derived_unless_small(lambda x: (x.exp() - (-x).exp()) / (x.exp() + (-x).exp())),
        "tanpi": derived(lambda x: (x * mp.pi).tan()),
    },
)
_embedded_relaxed = _relaxed.but(
    "opencl-embedded-relaxed",
    bounds={
        **_EMBEDDED,
        "exp exp2": ulp(lambda x: 4 + int(abs(2 * x))),
        "ln log2 log10": logarithm(2**-21, ulp(4)),
    },
    rounding=to_nearest_or_zero,
)


def _asin(x):
    return x.atan2((1 - x * x).sqrt())


def _acos(x):
    return (1 - x * x).sqrt().atan2(x)


def _acosh(x):
    return (x + (x * x - 1).sqrt()).ln()


def _atanh(x):
    return ((x + 1) / (1 - x)).ln() * 0.5


_BY_EXP_AND_LOG = {
    "sinh": inherited(lambda x: (x.exp() - (-x).exp()) * 0.5),
    "cosh": inherited(lambda x: (x.exp() + (-x).exp()) * 0.5),
    "asinh": inherited(lambda x: (x + (x * x + 1).sqrt()).ln()),
    "acosh": inherited(_acosh),
    "atanh": inherited(_atanh),
    "powf": inherited(lambda x, y: (y * x.log2()).exp2()),
}
_wgsl = _NOTHING.but(
    "wgsl",
    bounds={
        _BASIC: rounded,
        **_BY_EXP_AND_LOG,
        "divf rcp": ulp(2.5),
        "rsq": ulp(2),
        "atan atan2": ulp(4096),
        "unpackunorm unpacksnorm": ulp(3),
        "sin cos": absolute(2**-11),
        "exp exp2": ulp(lambda x: 3 + 2 * abs(x)),
        "ln log2": logarithm(2**-21, ulp(3)),
        "asin": loosest(absolute(6.81e-5), inherited(_asin)),
        "acos": loosest(absolute(6.77e-5), inherited(_acos)),
        "tanh": loosest(absolute(1e-5), inherited(lambda x: x.sinh() / x.cosh())),
        "tan": inherited(lambda x: x.sin() / x.cos()),
        "sqrt": inherited(lambda x: 1 / x.rsq()),
        "fmaf": inherited(lambda x, y, z: x * y + z),
        "fmod": inherited(lambda x, y: x - y * (x / y).trunc()),
        "fract": inherited(lambda x: x - x.floor()),
    },
    outputs={
        **_BITS,
        **_HALF_EITHER_WAY,
        **_packing([0x8000], [0xC001]),
        "cvti": [*_BITS["cvti"], ((1e20,), [2147483520.0], [2.0**31, 2147483392.0, -(2.0**31)])],
        "cvtint": [*_BITS["cvtint"], ((1e20,), [0x7FFF_FF80], [0x7FFF_FF7F, 0x7FFF_FFFF])],
    },
    rounding=to_either_neighbour,
)
_vulkan = _wgsl.but(
    "vulkan",
    bounds={
        "fract": rounded,
        "unpackunorm unpacksnorm": ulp(2.5),
        "tanh": inherited(lambda x: x.sinh() / x.cosh()),
        "asin": inherited(_asin, lambda x: x.atan2(((1 - x) * (x + 1)).sqrt())),
        "acos": inherited(_acos, lambda x: ((1 - x) * (x + 1)).sqrt().atan2(x)),
        "acosh": inherited(_acosh, lambda x: (x + ((x - 1) * (x + 1)).sqrt()).ln()),
        "atanh": inherited(_atanh, lambda x: (1 / (1 - x) + x / (1 - x)).ln() * 0.5),
    },
    outputs={
        **_BITS,
        **_ANY_TIE,
        "half": [((1.0007,), [1.0, 1.0007, ABOVE_ONE], [1 - 2.0**-11, 1.0006, 1 + 2.0**-9])],
    },
    is_symmetric=True,
)

_cuda = _exact.but(
    "cuda",
    bounds={
        "rcp sqrt": rounded,
        "cbrt cospi expm1 ln log1p log2 sinpi sqrtrelaxed": steps(1),
        "acos asin atan cos cosh erf exp exp10 exp2 log10 rsq sin tanh": steps(2),
        "divrelaxed rcprelaxed": steps(2),
        "asinh atan2 atanh hypot sinh": steps(3),
        "acosh erfc powf tan": steps(4),
        "tgamma": steps(5),
        "lgamma": steps(6),
    },
    outputs=_HALF_TO_NEAREST,
)
_INTRINSICS = {
    "divf": steps(2),
    "exp": steps(lambda x: 2 + int(abs(1.173 * x))),
    "exp10": steps(lambda x: 2 + int(abs(2.97 * x))),
    "ln": logarithm(2**-21.41, steps(3)),
    "log2": logarithm(2**-22, steps(2)),
    "log10": logarithm(2**-24, steps(3)),
    "sin": absolute(2**-21.41),
    "cos": absolute(2**-21.19),
    "tan": inherited(lambda x: x.sin() * (1 / x.cos())),
    "powf": inherited(lambda x, y: (y * x.log2()).exp2()),
    "tanh": relative(2**-11),
}
_IMPRECISE = {"divf unpackunorm unpacksnorm": steps(2), "rcp sqrt": steps(1)}

_metal_precise = _exact.but(
    "metal-precise",
    bounds={
        "rcp rsq sqrt": rounded,
        "acos acosh asin asinh cos cosh cospi exp exp2 exp10 ln log2 log10 sin sinh sinpi": ulp(4),
        "atan atanh tanh": ulp(5), "atan2 tan tanpi": ulp(6), "powf": ulp(16),
        "unpackunorm unpacksnorm": ulp(1.5),
    },
    outputs=_HALF_TO_NEAREST | _packing([0x8000], [0xC000]),
    rounding=to_nearest_or_zero,
)  # fmt: skip
_metal = _metal_precise.but(
    "metal",
    bounds={
        **_BY_EXP_AND_LOG,
        "rcp rcprelaxed": ulp(1),
        "divf divrelaxed": ulp(2.5),
        "rsq": ulp(2),
        "acos asin": ulp(5),
        "cos cospi sin sinpi": absolute(2**-13),
        "exp exp2": ulp(lambda x: 3 + int(abs(2 * x))),
        "ln": logarithm(2**-21, ulp(3)),
        "log2": logarithm(2**-22, ulp(2)),
        "atan2": inherited(atan2_by_atan),
        "exp10": inherited(lambda x: (x * mp.log(10, 2)).exp2()),
        "log10": inherited(lambda x: x.log2() * mp.log10(2)),
        "sqrt sqrtrelaxed": inherited(lambda x: x * x.rsq()),
        "tan": inherited(lambda x: x.sin() * (1 / x.cos())),
        "tanh": inherited(lambda x: ((x * 2).exp() - 1) / ((x * 2).exp() + 1)),
        "tanpi": inherited(lambda x: (x * mp.pi).tan()),
    },
    without="fmod",
)

_PLAIN = (
    _exact, _full, _embedded, _relaxed, _embedded_relaxed, _vulkan, _wgsl, _cuda, _metal,
    _metal_precise, _c,
)  # fmt: skip

#: By profile, for a run with no options; and under other names, for the variants that differ.
SPECIFICATIONS = {spec.profile: spec for spec in _PLAIN} | {
    "opencl-full, exact division": _full.but(
        bounds={"divf rcp sqrt unpackunorm unpacksnorm": rounded},
        variant={"options": "-cl-fp32-correctly-rounded-divide-sqrt"},
    ),
    "cuda, native": _cuda.but(bounds=_INTRINSICS, variant={"form": "native"}),
    "cuda, imprecise": _cuda.but(
        bounds=_IMPRECISE, variant={"options": "--prec-div=false --prec-sqrt=false"}
    ),
    "cuda, fast math": _cuda.but(
        bounds=_IMPRECISE | _INTRINSICS, variant={"options": "--use_fast_math"}
    ),
    "metal-precise, fast operators": _metal_precise.but(
        bounds={"divf": ulp(2.5), "rcp": ulp(1)},
        variant={"options": "-fmetal-math-fp32-functions=precise"},
    ),
}
