"""Lines that could not be read. They are counted and shown, never dropped in silence."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

_SHOWN = 5
_TEXT_SHOWN = 100


class Reject(NamedTuple):
    line: int
    text: str
    reason: str

    def __str__(self) -> str:
        text = self.text if len(self.text) <= _TEXT_SHOWN else self.text[:_TEXT_SHOWN] + "..."
        return f"line {self.line}: {self.reason}: {text!r}"


@dataclass
class Rejects:
    """How many lines of a file were set aside, and the first few."""

    count: int = 0
    first: list[Reject] = field(default_factory=list)

    def extend(self, rejects: Iterable[Reject]) -> None:
        for reject in rejects:
            self.count += 1
            if len(self.first) < _SHOWN:
                self.first.append(reject)

    def __str__(self) -> str:
        lines = [f"{self.count:,} line{'s' * (self.count != 1)} set aside", *map(str, self.first)]
        if self.count > len(self.first):
            lines.append(f"and {self.count - len(self.first):,} more")
        return "\n  ".join(lines)
