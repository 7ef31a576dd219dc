"""The comment at the top of a model: where it came from, what was found, and what was checked."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...catalogue import Kernel
from ...wording import plural
from .c_file import commented
from .structure import Structure, range_text

_MOST_RANGES_LISTED = 32


@dataclass(frozen=True)
class Coverage:
    """The inputs on which a model is compared with the device."""

    kernel: Kernel
    #: In order, and none touches another.
    ranges: Sequence[range]
    #: How many more lie outside those.
    scattered: int
    #: How they are compared, as the end of a sentence.
    method: str
    #: Reasons to trust the model less, in sentences.
    doubts: Sequence[str] = ()

    @property
    def checked(self) -> int:
        return sum(map(len, self.ranges)) + self.scattered

    @property
    def unseen(self) -> int:
        return (1 << self.kernel.input_bits) - self.checked

    def paragraphs(self) -> list[str]:
        return [*self._extent(), *self.doubts]

    def _extent(self) -> list[str]:
        if not self.unseen:
            return [f"It equals the device on all {self.checked:,} inputs, {self.method}."]
        listed = self.ranges[:_MOST_RANGES_LISTED]
        others = self.checked - sum(map(len, listed))
        return [
            f"It equals the device on {plural(self.checked, 'input')}, {self.method}:",
            *(f"- every input from {range_text(self.kernel, inputs)}" for inputs in listed),
            *[f"- {plural(others, 'other input')}"] * bool(others),
            f"The other {self.unseen:,} inputs were NEVER SEEN. Whatever is said or computed for "
            "those is a guess, from the inputs that were seen and from the exact function.",
        ]


def header(structure: Structure, origins: Sequence[str], coverage: Coverage) -> str:
    kernel = structure.kernel
    formats = " to ".join(dict.fromkeys([kernel.operand_dtype.name, kernel.dtype.name]))
    return commented(
        [
            f"{structure.function} gives a device's bits for {kernel.name} in {formats}: "
            f"{kernel.definition}. It was written by `ulpmap model`, and uses only integers.",
            "",
            "The device",
            *(f"  {origin}" for origin in origins),
            "",
            "What was checked",
            *(f"  {paragraph}" for paragraph in coverage.paragraphs()),
            "",
            f"What was found, in {plural(structure.size, 'byte')} of data",
            *(f"  {finding}" for finding in structure.findings()),
            "",
            "The rule for each range of inputs",
            *(f"  - {range_text(kernel, inputs)}: {rule}" for inputs, rule in structure.spans),
        ]
    )
