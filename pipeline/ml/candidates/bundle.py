"""All that decides what a candidate computes. It is what the cache stores, and what is run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import PurePosixPath, PureWindowsPath
from typing import Self

from .typed import from_json

#: A value for each tunable parameter.
Config = Mapping[str, int | float | str]

ARRAYS = ("numpy", "torch", "jax")


@dataclass(frozen=True)
class Bundle:
    #: A kernel's name, or `module:function` for a callable.
    entry: str
    #: Each file's name and text. A kernel's files are joined in this order.
    files: list[list[str]] = field(repr=False)
    layouts: list[str]
    #: For a kernel: the compiler's options, its arguments in order, and its launch.
    options: str = ""
    arguments: list[str] = field(default_factory=list)
    grid: list[str] = field(default_factory=list)
    block: list[str] = field(default_factory=list)
    #: For a callable: which of `ARRAYS` it takes. None for a kernel.
    arrays: str | None = None
    #: For a callable: each library's version.
    libraries: dict[str, str] = field(default_factory=dict)
    #: Only the first release filled it, and it is part of those candidates' ids.
    environment: dict[str, str] = field(default_factory=dict)
    #: Those constraints that name a size. They decide at which shapes it is judged.
    size_constraints: list[str] = field(default_factory=list)
    #: For a callable: those of its files that are not text, in base64 by name.
    binary_files: dict[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.arrays not in (None, *ARRAYS):
            raise ValueError(f"expected arrays of {', '.join(ARRAYS)}; found {self.arrays!r}")
        # A callable's files are written out again under these names.
        for name in (*(name for name, _ in self.files), *self.binary_files):
            paths = PurePosixPath(name), PureWindowsPath(name)
            if self.arrays and any(path.anchor or ".." in path.parts for path in paths):
                raise ValueError(f"expected files in or under the description's folder: {name}")

    @classmethod
    def from_text(cls, text: str) -> Self:
        return from_json(cls, json.loads(text))

    @cached_property
    def text(self) -> str:
        stated = asdict(self)
        for name in ("size_constraints", "binary_files"):
            if not stated[name]:  # So that the ids of candidates without any never change.
                del stated[name]
        return json.dumps(stated, sort_keys=True)

    @cached_property
    def id(self) -> str:
        """The space of configs is not in it, so a wider space keeps its trials."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:20]

    def differences(self, other: Self) -> list[str]:
        names = {
            "files": "source",
            "binary_files": "binary files",
            "libraries": "library versions",
            "environment": "precision switches",
            "size_constraints": "constraints",
        }
        theirs = asdict(other)
        return [names.get(n, n) for n, value in asdict(self).items() if value != theirs[n]]


def config_text(config: Config) -> str:
    return json.dumps(config, sort_keys=True, separators=(",", ":"))
