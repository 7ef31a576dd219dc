"""Writing a lane as text. Bits arrive as hex text, as `plain_rows` gives them."""

from collections.abc import Callable

from ...catalogue import CATALOGUE
from ...floats.text import decimal_text

#: Gives the text for a float's bits.
Show = Callable[[str], str]


def with_value(bits: str) -> str:
    """`0x3fc00000 1.5`."""
    return f"{bits} {decimal_text(int(bits, 16))}"


def lane_text(kernel: str, inputs: list[str], output: str, show: Show = with_value) -> str:
    return f"{call_text(kernel, inputs, show)} = {output_text(kernel, output, show)}"


def call_text(kernel: str, inputs: list[str], show: Show = with_value) -> str:
    return f"{kernel}({', '.join(operand_text(kernel, bits, show) for bits in inputs)})"


def operand_text(kernel: str, bits: str, show: Show = with_value) -> str:
    return show(bits) if CATALOGUE[kernel].operands == "float" else bits


def output_text(kernel: str, bits: str, show: Show = with_value) -> str:
    return show(bits) if CATALOGUE[kernel].is_float or CATALOGUE[kernel].whole_float else bits
