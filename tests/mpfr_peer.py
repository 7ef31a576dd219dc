"""The catalogue's functions in MPFR, which shares no code with the oracle."""

import gmpy2


def _half_turns(function):
    """gmpy2 does not wrap MPFR's sinpi, so zeros and poles are left to the listed cases."""

    def evaluate(a):
        if (2 * float(a)).is_integer():
            return None
        with gmpy2.context(precision=1200):
            value = function(gmpy2.fmod(a, 2) * gmpy2.const_pi())
        with gmpy2.context(precision=1000):
            value = +value
        return value * 1

    return evaluate


def _rint(a):
    return gmpy2.rint(a) * 1  # Its own flag compares the result with `a`, not with the exact value.


def _ldexp(a, n):
    n = max(min(n, 1000), -1000)
    return gmpy2.mul_2exp(a, n) if n >= 0 else gmpy2.div_2exp(a, -n)


_SAME_NAME = (
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 "
    "log2 log10 log1p sqrt cbrt hypot erf erfc add sub mul fmod"
)
MPFR = {name: getattr(gmpy2, name) for name in _SAME_NAME.split()} | {
    "ln": gmpy2.log,
    "powf": pow,
    "fmaf": gmpy2.fma,
    "divf": gmpy2.div,
    "divrelaxed": gmpy2.div,
    "rcp": lambda a: 1 / a,
    "rcprelaxed": lambda a: 1 / a,
    "sqrtrelaxed": gmpy2.sqrt,
    "rsq": lambda a: 1 / a if a == 0 else gmpy2.rec_sqrt(a),  # MPFR has rsqrt(-0) = +inf.
    "double": lambda a: a * 2,
    "ftz": lambda a: a / 2,
    "absf": abs,
    "floor": gmpy2.rint_floor,
    "ceil": gmpy2.rint_ceil,
    "trunc": gmpy2.rint_trunc,
    "roundeven": _rint,
    "round": _rint,
    "roundaway": gmpy2.rint_round,
    "fract": lambda a: a - gmpy2.rint_floor(a),
    "fmin": gmpy2.minnum,
    "fmax": gmpy2.maxnum,
    "sinpi": _half_turns(gmpy2.sin),
    "cospi": _half_turns(gmpy2.cos),
    "tanpi": _half_turns(gmpy2.tan),
    "ldexp": lambda a, n: _ldexp(a, int(n)),
    "lgamma": lambda a: gmpy2.lgamma(a)[0],
    "tgamma": gmpy2.gamma,
}
#: These are evaluated as formulas, at a high precision.
ACTIVATIONS = {
    "sigmoid": "exp(x) / (1 + exp(x))",
    "silu": "x * exp(x) / (1 + exp(x))",
    "gelu": "x * erfc(-x * sqrt(0.5)) / 2",
    "gelu_tanh": "x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2",
    "softplus": "log1p(exp(x))",
}


def context_of(dtype):
    """MPFR's arithmetic in a format. In e4m3 it overflows only at 512, so see `bits_in`."""
    return gmpy2.context(
        precision=dtype.precision,
        emin=dtype.subnormal_exponent + 1,
        emax=dtype.max_exponent + 1,
        subnormalize=True,
    )


def bits_in(dtype, value):
    """The bits of a value that MPFR has rounded. In e4m3, an overflow gives the largest number."""
    return int(dtype.round(min(max(float(value), -dtype.overflow), dtype.overflow)))
