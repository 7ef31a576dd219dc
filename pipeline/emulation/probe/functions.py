"""Each kernel as a small function in C99, which the user may replace."""

import re
from dataclasses import dataclass

from ...backends.c.functions import signature
from ...catalogue import Kernel
from ...catalogue.defined import BUILT_IN, constant_value
from ...catalogue.expression import CONDITIONS, Expression, Step
from ...floats import F32
from ...floats.text import hex_text

#: The functions in kernels/probe/helpers, and what each calls in the maths library.
HELPERS = {
    "to_half": (),
    "from_half": (),
    "to_norm": ("isnan", "rintf"),
    "sin_of_half_turns": ("copysign", "fabs", "remainder", "sin"),
}

_TO_INTEGER = "volatile int32_t whole = (int32_t)a; /* Out of range, the device decides. */\n"
_COSPI = "sin_of_half_turns(0.5 - fabs(remainder(a, 2))) + 0.0"

#: Where C does not spell a kernel as OpenCL does with an `f`. Statements may precede the result.
_IN_C = {
    "signf": "a > 0.0f ? 1.0f : a < 0.0f ? -1.0f : 0.0f",
    "frexpmant": "int exponent;\nfrexpf(a, &exponent)",
    "frexpexp": "int exponent = 0;\nfrexpf(a, &exponent);\n(uint32_t)(int32_t)exponent",
    "ldexp": "ldexpf(a, (int)(b < -999 ? -999 : b > 999 ? 999 : b))",
    "cvti": f"{_TO_INTEGER}(float)whole",
    "cvtint": f"{_TO_INTEGER}(uint32_t)whole",
    "unpackunorm": "(float)(a & 0xffff) / 65535.0f",
    "unpacksnorm": "int32_t code = (int32_t)(a & 0x7fff) - (int32_t)(a & 0x8000);\n"
                   "code < -32767 ? -1.0f : (float)code / 32767.0f",
    "packunorm": "to_norm(a, 0.0f, 65535.0f) | to_norm(b, 0.0f, 65535.0f) << 16",
    "packsnorm": "to_norm(a, -1.0f, 32767.0f) | to_norm(b, -1.0f, 32767.0f) << 16",
}  # fmt: skip

#: C99 has no operator or function for these, so they say little of a device until it replaces them.
_STAND_INS = {
    "rcprelaxed": "1.0f / a",
    "sqrtrelaxed": "sqrtf(a)",
    "divrelaxed": "a / b",
    "rsq": "1.0f / sqrtf(a)",
    "exp10": "powf(10.0f, a)",
    "sinpi": "(float)sin_of_half_turns(a)",
    "cospi": f"(float)({_COSPI})",
    "tanpi": f"(float)(sin_of_half_turns(a) / ({_COSPI}))",
    "half": "from_half(to_half(a))",
    "unpackhalf": "from_half(a)",
    "packhalf": "to_half(a) | to_half(b) << 16",
    "bitcount": "uint32_t count = 0;\nfor (; a; a >>= 1) count += a & 1;\ncount",
    "bitreverse": "uint32_t reversed = 0, left = 32;\n"
                  "for (; left--; a >>= 1) reversed = reversed << 1 | (a & 1);\nreversed",
    "findmsb": "uint32_t position = 0xffffffff;\nfor (; a; a >>= 1) position++;\nposition",
    "findlsb": "uint32_t position = 32;\nfor (; a; a <<= 1) position--;\n"
               "position < 32 ? position : 0xffffffff",
}  # fmt: skip

_STEPS = {
    "neg": "-a", "if": "a ? b : c", "lt": "a < b", "le": "a <= b", "eq": "a == b",
    "and": "a && b", "or": "a || b", "not": "!a",
    "isnan": "isnan(a) != 0", "isinf": "isinf(a) != 0", "signbit": "signbit(a) && !isnan(a)",
}  # fmt: skip
_TYPES = {"f": "float", "u": "uint32_t", "i": "int32_t"}
_CALLED = re.compile(r"\b(\w+)\(|\b(INFINITY|NAN)\b")


@dataclass(frozen=True)
class Function:
    kernel: Kernel
    #: Its statements, of which the last returns.
    body: list[str]

    @property
    def name(self) -> str:
        """What follows `probe_`. A user's kernel has a prefix, as it may be named `run`."""
        return "user_" * self.kernel.is_users + self.kernel.name

    @property
    def is_stand_in(self) -> bool:
        return self.name in _STAND_INS

    @property
    def comment(self) -> str:
        text = f"{self.kernel.name}: {self.kernel.definition}."
        text += " A stand-in: put the device's own here." * self.is_stand_in
        return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)

    @property
    def helpers(self) -> list[str]:
        return [name for name in self._called if name in HELPERS]

    @property
    def libm(self) -> list[str]:
        """What it needs from <math.h>."""
        return sorted({name for called in self._called for name in HELPERS.get(called, [called])})

    @property
    def gives(self) -> str:
        return "float" if self.kernel.is_float or self.kernel.whole_float else "uint32_t"

    @property
    def parameters(self) -> str:
        return ", ".join(f"{kind} {name}" for kind, name in zip(self._takes, "abc", strict=False))

    @property
    def arguments_as_bits(self) -> str:
        return ", ".join(f"in[{position}]" for position in range(self.kernel.arity))

    @property
    def call(self) -> str:
        """The output's bits, from the operands' bits in the array `in`."""
        arguments = (
            f"PROBE_FLOAT(probe_words[{i}], in[{i}])" if kind == "float" else f"({kind})in[{i}]"
            for i, kind in enumerate(self._takes)
        )
        call = f"probe_{self.name}({', '.join(arguments)})"
        return (
            f"PROBE_BITS(probe_words[3], {call})" if self.gives == "float" else f"(uint32_t){call}"
        )

    @property
    def _takes(self) -> list[str]:
        return [_TYPES[letter] for letter in signature(self.kernel).partition("_")[0]]

    @property
    def _called(self) -> list[str]:
        return [call or constant for call, constant in _CALLED.findall("\n".join(self.body))]


def function_for(kernel: Kernel) -> Function:
    if kernel.expression:
        return Function(kernel, _as_defined(kernel.expression))
    *statements, result = _code(kernel).splitlines()
    return Function(kernel, [*statements, f"return {result};"])


def _code(kernel: Kernel) -> str:
    if own := _IN_C.get(kernel.name) or _STAND_INS.get(kernel.name):
        return own
    return re.sub(r"(\w)\(", r"\1f(", kernel.code.opencl.rpartition("\n")[2])


def _as_defined(expression: Expression) -> list[str]:
    """Statements that compute a definition as it is written, and round each step to float32."""
    lines: list[str] = []

    def apply(step: Step, arguments: list[str]) -> str:
        name = f"step{len(lines)}"
        if (constant := constant_value(step)) is not None:
            code = _literal(constant)
        else:
            given = dict(zip("abc", arguments, strict=False))
            code = _STEPS.get(step.function) or _code(BUILT_IN[step.function])
            code = re.sub(r"\b[abc]\b", lambda operand: given[operand[0]], code)
            code = re.sub(r"\bexponent\b", f"{name}_exponent", code)
        *statements, result = code.splitlines()
        kind = "int" if step.function in CONDITIONS else "volatile float"
        lines.extend([*statements, f"{kind} {name} = {result};"])
        return name

    result = expression.fold("abc", apply)
    unused = [f"(void){name};" for name in "ab"[: expression.arity - 1]]
    return [*lines, *unused, f"return {result};"]


def _literal(constant: float) -> str:
    text = hex_text(int(F32.round(constant)))
    return {"inf": "INFINITY", "nan": "NAN"}.get(text, f"{text}f")
