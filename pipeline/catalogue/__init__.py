"""Every kernel, declared once. Inputs, device source, the oracle and the docs derive from this."""

import copyreg
import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

from ..exceptions import InputError
from ..floats import F32, FORMATS, FloatFormat, format_named
from . import casts, definitions
from .defined import ACTIVATIONS, BUILT_IN, users_kernel
from .definitions import Define, Definitions
from .kernel import Code, Kernel, Kind, RealFunction

__all__ = [
    "CATALOGUE", "Catalogue", "Code", "Define", "Kernel", "Kind", "RealFunction", "find", "select",
]  # fmt: skip

#: The shipped float32 kernels. A new one may go anywhere in this order, so never store a position.
CATALOGUE: dict[str, Kernel] = BUILT_IN | ACTIVATIONS

_CANONICAL_NAMES = {
    **{name: k.name for k in CATALOGUE.values() for name in (k.name, *k.aliases)},
    **{name: name for name in casts.NAMES},
    "roundf": "roundaway",  # C's function sends ties away from zero, and `round` does not.
}


@dataclass(frozen=True)
class Catalogue:
    """The kernels that a run may have: the shipped ones in one format, and the user's own."""

    dtype: FloatFormat = F32
    definitions: Definitions = ()

    @classmethod
    def of(cls, dtype: object = None, define: Define = None) -> Self:
        """From the options `--dtype` and `--define`."""
        return cls(F32 if dtype is None else format_named(dtype), definitions.read(define))

    @classmethod
    def holding(cls, kernels: Collection[Kernel]) -> Self:
        """The smallest one that has these kernels, which must all give the same format."""
        (dtype,) = {kernel.dtype for kernel in kernels} or {F32}
        return cls(dtype, tuple((k.name, k.definition) for k in kernels if k.is_users))

    @property
    def kernels(self) -> dict[str, Kernel]:
        names = (*CATALOGUE, *casts.NAMES, *dict(self.definitions))
        return {name: kernel for name in names if (kernel := self.get(name))}

    def get(self, name: str) -> Kernel | None:
        """The kernel with exactly this name."""
        if text := dict(self.definitions).get(name):
            return users_kernel(name, text).in_format(self.dtype)
        kernel = CATALOGUE.get(name)
        if self.dtype == F32:
            return kernel
        if kernel and kernel.is_float and kernel.operands == "float" and kernel.has_narrow_forms:
            return kernel.in_format(self.dtype)
        return casts.casts_to(self.dtype).get(name)

    def find(self, name: str) -> Kernel | None:
        """The kernel with this name or alias, in any letter case, with or without C's `f`."""
        word = name.strip().lower()
        return self.get(word if word in dict(self.definitions) else canonical_name(word) or "")

    def known(self, signatures: Iterable[tuple[str, int]]) -> dict[str, Kernel]:
        """The kernels here that have these names and arities.

        A run may have been stored before the catalogue gave its kernel's name to another function.
        """
        found = ((self.get(name), arity) for name, arity in signatures)
        return {kernel.name: kernel for kernel, arity in found if kernel and kernel.arity == arity}

    def select(self, names: Iterable[str] = ()) -> list[Kernel]:
        """The kernels to run, each once: those that are named, and those that the user defined.

        If some of the user's are named, the others are left out. With none of either, it is all
        the default ones.
        """
        chosen = [self.named(name) for name in ([names] if isinstance(names, str) else names)]
        if not any(kernel.is_users for kernel in chosen):
            chosen += (self.named(name) for name, _ in self.definitions)
        return list(dict.fromkeys(chosen)) or [k for k in self.kernels.values() if k.is_default]

    def named(self, name: str) -> Kernel:
        """`find`, with an error if there is no such kernel."""
        if kernel := self.find(name):
            return kernel
        if (shipped := canonical_name(name)) in casts.NAMES:
            narrow = ", ".join(each for each in FORMATS if each != F32.name)
            raise InputError(f"{shipped} goes from f32 to a narrow format: give --dtype {narrow}")
        if shipped:
            raise InputError(f"{shipped} is a kernel of f32 only, and not of {self.dtype.name}")
        names = [*_CANONICAL_NAMES, *dict(self.definitions)]
        near = difflib.get_close_matches(name.lower(), names, n=3)
        hint = f"did you mean {' or '.join(near)}? " if near else ""
        raise InputError(
            f"unknown kernel {name!r}: {hint}`ulpmap kernels` lists them all, and --define adds one"
        )


def canonical_name(name: str) -> str | None:
    """The shipped kernel, of any format, that a name or an alias means."""
    word = name.strip().lower()
    return _CANONICAL_NAMES.get(word) or _CANONICAL_NAMES.get(word.removesuffix("f"))


def shipped_version(name: str) -> int:
    """The `Kernel.version` of a shipped kernel, which is the same in every format, or else 0."""
    kernel = CATALOGUE.get(name) or casts.casts_to(FORMATS["f16"]).get(name)
    return kernel.version if kernel else 0


#: These look among the shipped float32 kernels.
find, select = Catalogue().find, Catalogue().select


def _restored(name: str, definition: str | None, dtype: str, operand_dtype: str) -> Kernel:
    if definition is None and name in casts.NAMES:
        return casts.casts_to(FORMATS[dtype])[name]
    kernel = CATALOGUE[name] if definition is None else users_kernel(name, definition)
    return kernel.in_format(FORMATS[dtype], FORMATS[operand_dtype])


# A kernel holds lambdas, which cannot be pickled, so it goes to other processes by what names it.
copyreg.pickle(
    Kernel,
    lambda k: (
        _restored,
        (k.name, k.definition if k.is_users else None, k.dtype.name, k.operand_dtype.name),
    ),
)
