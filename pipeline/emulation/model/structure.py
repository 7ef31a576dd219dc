"""A whole model: a rule for each range of inputs, and the exceptions to those rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...catalogue import Kernel
from ...floats.text import decimal_text
from ...wording import plural
from .c_file import CFile, unsigned
from .evidence import Observed
from .reductions import Reduction
from .rules import Rule
from .tables import Corrections, Integers, Table

#: The code tests for this many exceptions one by one. Each counts as an input and an output.
_MOST_CASES, _CASE_BYTES = 16, 8


class Span(NamedTuple):
    inputs: range
    rule: Rule


@dataclass(frozen=True)
class Structure:
    kernel: Kernel
    #: In order. Together they hold every input.
    spans: Sequence[Span]
    exceptions: Observed
    reduction: Reduction | None

    @property
    def function(self) -> str:
        return f"model_{self.kernel.name}"

    @cached_property
    def tables(self) -> list[Table]:
        return list(dict.fromkeys(table for span in self.spans for table in span.rule.tables))

    @property
    def size(self) -> int:
        """The bytes of its tables, corrections and exceptions."""
        cases, others = self._exceptions
        return sum(table.size for table in self.tables) + _CASE_BYTES * len(cases) + others.size

    def findings(self) -> list[str]:
        """What was found, in sentences."""
        is_used = any(span.rule is self.reduction for span in self.spans)
        found = self.reduction.explanation() if self.reduction and is_used else []
        for number, table in enumerate(self.tables, 1):
            name = f"Table {number}" if len(self.tables) > 1 else "The table"
            found.append(f"{name}: {table}. It takes {plural(table.size, 'byte')}.")
        if self.exceptions:
            found.append(f"The rules have {plural(len(self.exceptions), 'exception')}.")
        return found

    def code(self) -> str:
        """The C, without its header."""
        c, dtype = CFile(f"{self.function}_"), self.kernel.operand_dtype
        c.define("#include <stdint.h>")
        c.define(f"uint32_t {self.function}(uint32_t bits);")
        cases, others = self._exceptions
        correction = f" + (uint32_t){others.call(c, 'bits')}" if len(others) else ""

        by_rule = ["(void)bits;" * (len(self.spans) == 1)]
        for inputs, rule in self.spans:
            condition = f"if (bits <= {unsigned(inputs[-1])}) " * (inputs.stop < 2 * dtype.sign)
            by_rule.append(f"{condition}return {rule.expression(c)};")
        c.function("The rule for each range.", "static uint32_t $by_rule(uint32_t bits)", by_rule)

        pairs = zip(cases.inputs.tolist(), cases.outputs.tolist(), strict=True)
        body = [
            f"bits &= {2 * dtype.sign - 1:#x}u;" * (dtype.width < 32),
            *(f"if (bits == {unsigned(bits)}) return {unsigned(out)};" for bits, out in pairs),
            f"return $by_rule(bits){correction};",
        ]
        signature = f"uint32_t {self.function}(uint32_t bits)"
        c.function("The bits of the device's output, given those of its input.", signature, body)
        return c.text()

    @cached_property
    def _exceptions(self) -> tuple[Observed, Corrections]:
        """The few that are farthest from their rule and would widen a list, and the rest."""
        inputs = self.exceptions.inputs
        amounts = (
            (self.exceptions.outputs - outputs_by_rule(self.spans, inputs))
            .astype(np.int32)
            .astype(np.int64)
        )
        is_case = np.zeros(len(inputs), bool)
        is_case[np.argsort(-np.abs(amounts), kind="stable")[:_MOST_CASES]] = True
        return self.exceptions[is_case], Corrections(inputs[~is_case], amounts[~is_case])


def outputs_by_rule(spans: Sequence[Span], inputs: Integers) -> Integers:
    outputs = np.zeros_like(inputs)
    for span, rule in spans:
        is_inside = (inputs >= span.start) & (inputs < span.stop)
        outputs[is_inside] = rule(inputs[is_inside])
    return outputs


def range_text(kernel: Kernel, inputs: range) -> str:
    """Such as `0x3f800000 to 0x3fffffff (1.0 to 1.9999999)`."""
    dtype, ends = kernel.operand_dtype, (inputs[0], inputs[-1])
    text = " to ".join(f"0x{bits:0{dtype.width // 4}x}" for bits in ends)
    if not kernel.float_operands or inputs[0] < dtype.sign <= inputs[-1]:
        return text
    return f"{text} ({' to '.join(decimal_text(bits, dtype) for bits in ends)})"
