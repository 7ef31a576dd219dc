"""Writing a lane as text. Bits arrive as hex text, as `plain_rows` gives them."""

from collections.abc import Callable

from ...catalogue import Kernel
from ...floats import FloatFormat
from ...floats.text import decimal_text

#: Gives the text for the bits of a float of some format.
Show = Callable[[str, FloatFormat], str]


def with_value(bits: str, dtype: FloatFormat) -> str:
    """`0x3fc00000 1.5`, with as many hex digits as the format has."""
    pattern = int(bits, 16)
    return f"0x{pattern:0{dtype.width // 4}x} {decimal_text(pattern, dtype)}"


def lane_text(kernel: Kernel, inputs: list[str], output: str, show: Show = with_value) -> str:
    return f"{call_text(kernel, inputs, show)} = {output_text(kernel, output, show)}"


def call_text(kernel: Kernel, inputs: list[str], show: Show = with_value) -> str:
    return f"{kernel.name}({', '.join(operand_texts(kernel, inputs, show))})"


def operand_texts(kernel: Kernel, inputs: list[str], show: Show = with_value) -> list[str]:
    floats, others = inputs[: kernel.float_operands], inputs[kernel.float_operands :]
    if kernel.ends_with_integer:
        others = [f"{bits} {int(bits, 16) - (int(bits, 16) >> 31 << 32)}" for bits in others]
    return [*(show(bits, kernel.operand_dtype) for bits in floats), *others]


def output_text(kernel: Kernel, bits: str, show: Show = with_value) -> str:
    return show(bits, kernel.dtype) if kernel.is_float or kernel.whole_float else bits
