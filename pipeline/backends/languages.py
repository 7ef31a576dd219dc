"""Writing the function under test in a device's language, for any format and any definition.

A float32 kernel's `apply` takes floats. Every other kernel has a typed function, and an `apply`
around it that takes and returns words: 32 bits, with a narrow format's in the low end.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..catalogue import Kernel
from ..catalogue.defined import BUILT_IN, constant_value
from ..catalogue.expression import CONDITIONS, Step
from ..catalogue.kernel import AS_DEFINED
from ..floats import F32, FloatFormat
from . import sources
from .contract import Variant

#: The steps of a definition that are not kernels, in C.
C_OPERATORS = {
    "neg": "-{0}", "if": "{0} ? {1} : {2}", "lt": "{0} < {1}", "le": "{0} <= {1}",
    "eq": "{0} == {1}", "and": "{0} && {1}", "or": "{0} || {1}", "not": "!{0}",
}  # fmt: skip


class Type(NamedTuple):
    name: str
    #: The code that turns a word, `{}`, into a value of this type, and the reverse.
    from_word: str = "{}"
    to_word: str = "{}"
    #: The type of a comparison of two such values.
    condition: str = ""


@dataclass(frozen=True)
class Language:
    #: As `sources.expression` knows it.
    name: str
    word: Type
    integer: Type
    single: Type
    #: The language's own types for narrow formats. A device need not have them.
    narrow: Mapping[FloatFormat, Type]
    #: Patterns for a function's text up to its `{`, one parameter, and one new variable.
    opening: str
    parameter: str
    variable: str
    operators: Mapping[str, str]
    #: `(kernel, native)`: a shipped kernel's expression in a type of `narrow`, if it has one.
    narrow_expression: Callable[[Kernel, bool], str | None]
    #: The result of a cast, if its expression gives a float32 that is still to be converted.
    cast_result: Type | None = None

    def has_form(self, kernel: Kernel, variant: Variant) -> bool:
        if sources.needs_own_type(kernel, variant) and kernel.dtype not in self.narrow:
            return False
        return bool(variant.user) or self.expressions(kernel, variant) is not None

    def expressions(self, kernel: Kernel, variant: Variant) -> dict[str, str] | None:
        """The code of each shipped kernel that this one calls, or None if one of them has none.

        With `--native`, a definition uses the fast forms that there are, and must use at least one.
        """
        dtype = F32 if variant.via_f32 else kernel.dtype

        def declared(each: Kernel, native: bool) -> str | None:
            if dtype == F32:
                return sources.expression(each, self.name, native)
            if not each.has_narrow_forms:
                return None
            return self.narrow_expression(each.in_format(dtype, kernel.operand_dtype), native)

        called = sources.called_by(kernel)
        fast = {each.name: declared(each, True) for each in called if variant.native}
        found = {each.name: fast.get(each.name) or declared(each, False) for each in called}
        if None in found.values() or (variant.native and not any(fast.values())):
            return None
        return {name: code for name, code in found.items() if code}

    def operand_types(self, kernel: Kernel, variant: Variant) -> list[Type]:
        floats = [self._type_of(kernel.operand_dtype, variant)] * kernel.float_operands
        return floats + [self.integer] * kernel.ends_with_integer

    def result_type(self, kernel: Kernel, variant: Variant) -> Type:
        if sources.is_cast(kernel) and self.cast_result and not (variant.user or variant.via_f32):
            return self.cast_result
        return self._type_of(kernel.dtype, variant)

    def declared(self, kernel: Kernel, variant: Variant) -> str:
        """`apply`, and what it calls, for a kernel that takes words or is computed as defined."""
        takes, gives = self.operand_types(kernel, variant), self.result_type(kernel, variant)
        name = f"ulpmap_typed_{sources.identifier(kernel)}"
        expressions = self.expressions(kernel, variant) or {}
        if kernel.code.opencl != AS_DEFINED:
            text = self.function(name, takes, gives, expressions[kernel.name])
        else:
            text = self._as_defined(name, kernel, variant, expressions)
        if sources.takes_words(kernel):
            return text + self.on_words(name, takes, gives)
        return text + self.function("apply", takes, gives, call(name, "abc"[: kernel.arity]))

    def on_words(
        self, function: str, takes: Sequence[Type], gives: Type, name: str = "apply"
    ) -> str:
        """A function that converts its words, calls `function`, and returns the result's bits."""
        operands = [each.from_word.format(word) for each, word in zip(takes, "abc", strict=False)]
        result = gives.to_word.format(call(function, operands))
        return self.function(name, [self.word] * len(takes), self.word, result)

    def function(self, name: str, takes: Sequence[Type], gives: Type, code: str) -> str:
        return sources.function(self.opening_of(name, takes, gives), code)

    def opening_of(self, name: str, takes: Sequence[Type], gives: Type, names: str = "abc") -> str:
        pairs = zip(takes, names, strict=False)
        parameters = ", ".join(self.parameter.format(type=t.name, name=n) for t, n in pairs)
        return self.opening.format(type=gives.name, name=name, parameters=parameters)

    def _type_of(self, dtype: FloatFormat, variant: Variant) -> Type:
        if dtype == F32:
            return self.single
        if not variant.via_f32:
            return self.narrow[dtype]
        names = via_f32_names(dtype)
        return self.single._replace(
            from_word=self.single.from_word.format(names["WIDENED"] + "({})"),
            to_word=f"{names['ROUNDED']}({self.single.to_word})",
        )

    def _as_defined(
        self, name: str, kernel: Kernel, variant: Variant, expressions: Mapping[str, str]
    ) -> str:
        """One statement for each step. None of the user's text is copied, only its numbers."""
        assert kernel.expression
        dtype = F32 if variant.via_f32 else kernel.dtype
        real, statements = self._type_of(dtype, variant), list[str]()
        helpers = {each: f"ulpmap_step_{each}_{sources.identifier(kernel)}" for each in expressions}

        def add(step: Step, arguments: list[str]) -> str:
            if (bits := _constant_bits(step, dtype)) is not None:
                value = real.from_word.format(self.word.from_word.format(f"{bits:#x}u"))
            elif step.function in helpers:
                value = call(helpers[step.function], arguments)
            else:
                value = self.operators[step.function].format(*arguments)
            kind = real.condition if step.function in CONDITIONS else real.name
            variable = f"v{len(statements)}"
            statements.append(self.variable.format(type=kind, name=variable, value=value))
            return variable

        result = kernel.expression.fold("abc", add)
        parts = [
            self.function(helpers[each], [real] * BUILT_IN[each].arity, real, code)
            for each, code in expressions.items()
        ]
        body = "\n".join([*statements, result])
        return "".join(parts) + self.function(name, [real] * kernel.arity, real, body)


def call(function: str, arguments: Sequence[str]) -> str:
    return f"{function}({', '.join(arguments)})"


def via_f32_names(dtype: FloatFormat) -> dict[str, str]:
    """What the `via_f32` files of kernels/ leave for the host to fill in."""
    fields = ("width", "fraction_width", "bias", "sign", "largest_bits", "top", "quiet_nan")
    return {
        "WIDENED": f"ulpmap_widened_{dtype.name}",
        "ROUNDED": f"ulpmap_rounded_{dtype.name}",
        **{f"NARROW_{name.upper()}": f"{getattr(dtype, name)}u" for name in fields},
    }


def via_f32_in_c(dtype: FloatFormat, word: str, whole_as_float_bits: str) -> str:
    macros = via_f32_names(dtype) | {"WORD": word}
    text = sources.with_macros(macros, sources.read("opencl", "via_f32.cl"))
    return (
        f"#define WHOLE_AS_FLOAT_BITS(n) {whole_as_float_bits}\n{text}#undef WHOLE_AS_FLOAT_BITS\n"
    )


def with_literals_as(kind: str, code: str) -> str:
    """Convert each float literal, such as `0.5f`, which would make a narrow result a float32."""
    return re.sub(r"\b\d+\.\d+f\b", rf"({kind})\g<0>", code)


def _constant_bits(step: Step, dtype: FloatFormat) -> int | None:
    if step.function == "number":
        return dtype.round_fraction(step.number)
    value = constant_value(step)
    return None if value is None else int(dtype.round(value))
