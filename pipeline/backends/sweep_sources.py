"""The source of a sweep's programs: the function, the judge, and a search's references."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..catalogue import Kernel
from ..catalogue.inputs.blocks import BLOCK_LANES, MOST_EXPONENT
from ..floats import F32, FloatFormat
from . import sources, sweep_protocol, sweep_spans, verdict_protocol
from .sources import marked, read, with_macros

#: The judge's files that C and WGSL share, but for the verdicts. Each uses only those before it.
_BEFORE_VERDICTS = ("table", "rotation", "exact", "lane")
_AFTER_VERDICTS = ("ordinary", "steps", "totals", "screen", "reports")


@dataclass(frozen=True)
class Geometry:
    """How a device's work is divided. The defaults suit a GPU."""

    #: The most blocks whose outputs fit in the device's memory at once.
    blocks: int
    #: The judge's own vector width, 1 or 8, which has nothing to do with the variant's.
    judge_width: int = 1
    #: Work-items in a group.
    group: int = 128
    #: Vectors that each work-item of the function under test evaluates, if it is not fused.
    turns: int = 32


@dataclass(frozen=True)
class JudgeParts:
    """What one program of the judge needs. Leaving out the rest saves registers and time."""

    #: Whether it calls the function under test itself, or reads that function's outputs.
    is_fused: bool
    has_verdicts: bool
    has_rotations: bool = True
    has_tangents: bool = True
    #: Whether it screens at all. The audit and the gathering of picks are never fused.
    has_screen: bool = True
    #: The format of the outputs.
    dtype: FloatFormat = F32

    @classmethod
    def fused_with(cls, kernel: Kernel, has_verdicts: bool) -> "JudgeParts":
        periodic = sweep_protocol.PERIODIC.fullmatch(kernel.formula or "")
        return cls(True, has_verdicts, bool(periodic), bool(periodic and periodic[1] == "tan"))

    def constants(self, geometry: Geometry) -> dict[str, str]:
        """The constants of the judge's source, as both C and WGSL write them."""
        numbers = sweep_protocol.constants() | {"GROUP": geometry.group}
        numbers |= verdict_protocol.constants() if self.has_verdicts else {}
        numbers |= _format_constants("OUT", self.dtype)
        flags = {name: str(is_set).lower() for name, is_set in self.flags.items()}
        return {name: f"{number}u" for name, number in numbers.items()} | flags

    @property
    def flags(self) -> dict[str, bool]:
        return {name.upper(): is_set for name, is_set in vars(self).items() if name != "dtype"}

    @property
    def shared_files(self) -> list[str]:
        verdicts = ("allowed", "verdict") if self.has_verdicts else ("no_verdict",)
        return [f"{name}.cl" for name in (*_BEFORE_VERDICTS, *verdicts, *_AFTER_VERDICTS)]


def blocks_source() -> str:
    """The code that makes a sweep's operands on the device."""
    text = _opencl_files(["sweep/arguments", "sweep/blocks"])
    return F32.c_defines() + with_macros({"MOST_EXPONENT": f"{MOST_EXPONENT}u"}, text)


def subject_source(geometry: Geometry, blocks_per_vector: int) -> str:
    """The entry point that writes a function's outputs. `blocks_source` must come before it."""
    macros = {
        "BLOCK_LANES": BLOCK_LANES,
        "SPEC_WORDS": sweep_protocol.words(sweep_protocol.BLOCK_SPEC),
        "GROUP": geometry.group,
        "TURNS": geometry.turns,
        "SET_SIZE": blocks_per_vector,
    }
    return with_macros(macros, _opencl_files(["sweep/subject"]))


def judge_source(geometry: Geometry, parts: JudgeParts) -> str:
    """The judge in C. The vector types must come before it and, if it is fused, so must `apply`."""
    constants = parts.constants(geometry)
    # The preprocessor needs numbers where WGSL needs `true` and `false`.
    constants |= {name: str(int(is_set)) for name, is_set in parts.flags.items()}
    files = ["primitives.cl", *parts.shared_files, "entries.cl"]
    text = _opencl_files(["sweep/arguments"]) + "".join(read("judge", name) for name in files)
    return F32.c_defines() + with_macros(constants, text)


def search_source(kernel: Kernel, geometry: Geometry) -> str:
    """The program that computes a search's references in float64."""
    macros = sweep_protocol.constants() | {
        "ARITY": kernel.arity,
        "INTEGER": int(not kernel.is_float),
        "FLOAT_OPERANDS": int(kernel.operands == "float"),
        "ENDS_WITH_INTEGER": int(kernel.ends_with_integer),
        "GROUP": geometry.group,
        "TURNS": geometry.turns,
        **_format_constants("IN", kernel.operand_dtype),
        **_format_constants("OUT", kernel.dtype),
    }
    code, side = kernel.code.float64 or "", kernel.code.float64_side
    if kernel.expression:
        own = sweep_spans.exact_function(kernel)
    elif code.endswith(".cl"):
        own = read("opencl", code)
    else:
        takes = "doubleN" if kernel.operands == "float" else "uintN"
        gives = "doubleN" if kernel.is_float else "uintN"
        opening = f"{gives} exact({sources.parameters(kernel, takes + ' {}')})\n{{"
        expression = sources.expression(kernel, "float64") or ""
        own = marked(f"{kernel.name} in float64", sources.function(opening, expression))
    own += f"#define SIDE(power, a, b) ({side})\n" if side else ""
    helpers = blocks_source() + _opencl_files(["search/float64"])
    text = helpers + own + _opencl_files(["search/reference"])
    unsigned = {name: f"{number}u" if number > 8 else number for name, number in macros.items()}
    overflow = {"OUT_OVERFLOW": kernel.dtype.overflow.hex()}
    return sources.vectors(geometry.judge_width) + with_macros(unsigned | overflow, text)


def why_no_float64(kernel: Kernel) -> str | None:
    """Why no device can compute the references of a kernel that has no table, if that is so."""
    if kernel.expression and (names := sweep_spans.host_only_functions(kernel)):
        return f"a device's float64 {names[0]} is not accurate enough for a reference"
    if kernel.operand_dtype.width == 8:
        return "it has too few inputs to be worth a program"
    return None


def _format_constants(prefix: str, dtype: FloatFormat) -> dict[str, int]:
    names = (
        "sign", "magnitude_mask", "fraction_mask", "smallest_normal_bits", "infinity", "top",
        "quiet_nan", "width", "fraction_width", "bias",
    )  # fmt: skip
    return {f"{prefix}_{name.upper()}": getattr(dtype, name) for name in names}


def _opencl_files(names: Iterable[str]) -> str:
    return "".join(read("opencl", f"{name}.cl") for name in names)
