"""`Bundle`: everything that decides what a candidate computes. It is both stored and run."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import PurePosixPath, PureWindowsPath
from typing import Self

import msgspec

#: A value for each tunable parameter.
Config = Mapping[str, int | float | str]

ARRAYS = ("numpy", "torch", "jax")


class Bundle(msgspec.Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    #: A kernel's name, or `module:function` for a callable.
    entry: str
    #: Each file's name and text. A kernel's files are joined in this order.
    files: list[list[str]]
    layouts: list[str]
    #: For a kernel: the compiler's options, its arguments in order, and its launch.
    options: str = ""
    arguments: list[str] = []
    grid: list[str] = []
    block: list[str] = []
    #: For a callable: which of `ARRAYS` it takes. None for a kernel.
    arrays: str | None = None
    #: For a callable: each library's version.
    libraries: dict[str, str] = {}
    #: Only ulpmap 0.1.0 filled this field. It stays because it is part of every candidate's id.
    environment: dict[str, str] = {}
    #: The constraints that name a size. They decide at which shapes the candidate is judged.
    size_constraints: list[str] = []
    #: For a callable: each file that is not text, in base64.
    binary_files: dict[str, str] = {}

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
        return msgspec.convert(json.loads(text), cls)

    @cached_property
    def text(self) -> str:
        stated = msgspec.structs.asdict(self)
        for name in ("size_constraints", "binary_files"):
            if not stated[name]:  # Leave out an empty field, to keep the ids that 0.1.0 gave.
                del stated[name]
        return json.dumps(stated, sort_keys=True)

    @cached_property
    def id(self) -> str:
        """The configs are not hashed, so a candidate that gains configs keeps its trials."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:20]

    def differences(self, other: Self) -> list[str]:
        names = {
            "files": "source",
            "binary_files": "binary files",
            "libraries": "library versions",
            "environment": "precision switches",
            "size_constraints": "constraints",
        }
        changed = (n for n in self.__struct_fields__ if getattr(self, n) != getattr(other, n))
        return [names.get(name, name) for name in changed]


def config_text(config: Config) -> str:
    return json.dumps(config, sort_keys=True, separators=(",", ":"))
