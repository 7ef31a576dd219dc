"""The `inherited` expressions that are known to equal their kernels in exact arithmetic.

For such an expression, the allowed range is the kernel's exact result plus the errors of the steps,
and those errors can be bounded tightly over a wide segment. Any other expression has only the
bounds on its value over the segment, so more lanes are left to the host.
"""

import functools

from ....catalogue import CATALOGUE, Kernel
from ..profiles.clauses import shipped_name
from ..profiles.formulas import Call, Term, parse_term

#: Each holds wherever the kernel and every step have finite results.
IDENTITIES = {
    "sqrt": ("1 / rsq(x)", "x * rsq(x)"),
    "rsq": ("1 / sqrt(x)",),
    "rcp": ("1 / x",),
    "fract": ("x - floor(x)",),
    "tan": ("sin(x) / cos(x)", "sin(x) * (1 / cos(x))"),
    "sinpi": ("sin(x * pi)",),
    "cospi": ("cos(x * pi)",),
    "tanpi": ("tan(x * pi)",),
    "asin": ("atan2(x, sqrt(1 - x*x))", "atan2(x, sqrt((1 - x) * (1 + x)))"),
    "acos": ("atan2(sqrt(1 - x*x), x)", "atan2(sqrt((1 - x) * (1 + x)), x)"),
    "sinh": ("0.5 * (exp(x) - exp(-x))",),
    "cosh": ("0.5 * (exp(x) + exp(-x))",),
    "tanh": (
        "sinh(x) / cosh(x)",
        "(exp(2*x) - 1) / (exp(2*x) + 1)",
        "(exp(x) - exp(-x)) / (exp(x) + exp(-x))",
    ),
    "asinh": ("ln(x + sqrt(x*x + 1))",),
    "acosh": ("ln(x + sqrt(x*x - 1))", "ln(x + sqrt((x - 1) * (x + 1)))"),
    "atanh": ("0.5 * ln((1 + x) / (1 - x))", "0.5 * ln(1 / (1 - x) + x / (1 - x))"),
    "exp10": ("exp2(x * log2(10))",),
    "expm1": ("exp(x) - 1",),
    "log10": ("log2(x) * log10(2)",),
    "log1p": ("ln(x + 1)",),
}
_SAME_FUNCTION = {"divrelaxed": "divf", "rcprelaxed": "rcp", "sqrtrelaxed": "sqrt"}


def is_identity(kernel: Kernel, term: Term) -> bool:
    name = shipped_name(kernel)
    return _spelling(term) in _spellings(_SAME_FUNCTION.get(name, name))


@functools.cache
def _spellings(name: str) -> set[str]:
    texts = IDENTITIES.get(name, ())
    return {_spelling(parse_term(text, CATALOGUE[name].arity)) for text in texts}


def _spelling(term: Term) -> str:
    """One text for expressions that differ only in their fast forms, or in the order of a sum or a
    product."""
    if not isinstance(term, Call):
        return repr(term)
    name = _SAME_FUNCTION.get(term.kernel.name, term.kernel.name)
    arguments = [_spelling(argument) for argument in term.arguments]
    if name == "rcp":
        name, arguments = "divf", ["1.0", *arguments]
    return f"{name}({', '.join(sorted(arguments) if name in ('add', 'mul') else arguments)})"
