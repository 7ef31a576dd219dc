"""Building an OpenCL program from kernels' declarations and the files in kernels/opencl."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...catalogue import Kernel
from ...floats import F16
from .. import languages, sources
from ..contract import UserSource, Variant
from ..languages import Language, Type, call
from ..sources import USER_EXPRESSION, marked, with_macros

WIDTHS = (1, 2, 3, 4, 8, 16)

read = partial(sources.read, "opencl")


def _in_half(kernel: Kernel, native: bool) -> str | None:
    """Every built-in takes half, but for the `native_` ones."""
    code = None if native else sources.expression(kernel, "opencl")
    if code is None or sources.is_cast(kernel):
        return code
    return languages.with_literals_as("half", code).replace("floatN", "halfN")


OPENCL = Language(
    "opencl",
    word=Type("uintN", "(uintN){}"),
    integer=Type("intN", "as_intN({})"),
    single=Type("floatN", "as_floatN({})", "as_uintN({})", "intN"),
    narrow={F16: Type("halfN", "ulpmap_from_f16({})", "ulpmap_to_f16({})", "N(short)")},
    opening="{type} {name}({parameters})\n{{",
    parameter="{type} {name}",
    variable="{type} {name} = {value};",
    operators=languages.C_OPERATORS
    | {"isnan": "isnan({0})", "isinf": "isinf({0})", "signbit": "signbit({0}) && !isnan({0})"},
    narrow_expression=_in_half,
    cast_result=Type("floatN", to_word="ulpmap_to_half({})"),
)
has_form = OPENCL.has_form


class Harness(NamedTuple):
    """The code around the functions under test: `shared` comes once, and `entry` after each."""

    shared: str
    entry: str


class Calling(NamedTuple):
    """A guess at how a user's code is declared. Only the compiler can tell which is right."""

    #: Whether it takes only scalars.
    each_lane: bool = False
    #: Whether a cast returns 16 bits, such as a half, on a device that has that type.
    casts_to_half: bool = False


_USUAL = Calling()


def entry_point(kernel: Kernel) -> str:
    return f"ulpmap_run_{sources.identifier(kernel)}"


def needs_half(kernel: Kernel, variant: Variant, calling: Calling = _USUAL) -> bool:
    """Whether the device must have cl_khr_fp16. Our casts use vstore_half, which all have."""
    if sources.is_cast(kernel):
        return calling.casts_to_half
    return kernel.dtype == F16 and not variant.via_f32


def calling_modes(kernel: Kernel, variant: Variant) -> list[Calling]:
    """The guesses to try, in turn."""
    user = variant.user
    may_take_scalars = bool(user and user.entry and variant.width > 1)
    may_give_half = _may_give_bits(kernel, variant) and kernel.dtype == F16
    return [
        Calling(each_lane, casts_to_half)
        for casts_to_half in sorted({False, may_give_half}, reverse=True)
        for each_lane in sorted({False, may_take_scalars})
    ]


def program(
    kernels: Sequence[Kernel], variant: Variant, harness: Harness, calling: Calling = _USUAL
) -> str:
    """One program with an entry point for each kernel, because each build has a high fixed cost."""
    parts = [sources.vectors(variant.width), read("prelude.cl"), harness.shared]
    if any(needs_half(kernel, variant, calling) for kernel in kernels):
        parts.append(read("half.cl"))
    for dtype in dict.fromkeys(kernel.dtype for kernel in kernels if variant.via_f32):
        parts.append(languages.via_f32_in_c(dtype, "uintN", "as_uintN(convert_floatN(n))"))
    for kernel in kernels:
        macros = {
            "apply": f"ulpmap_apply_{sources.identifier(kernel)}",
            "ENTRY": entry_point(kernel),
            **sources.operand_macros(kernel),
        }
        if not variant.user:
            function = _declared_function(kernel, variant)
        elif sources.takes_words(kernel):
            parts += [marked("your source", variant.user.text)] if variant.user.entry else []
            function = _user_on_words(kernel, variant, variant.user, calling)
        else:
            parts.append(sources.user_function(kernel, variant.user, "floatN", "uintN"))
            function = _user_adapter(kernel, variant.user, calling.each_lane)
        parts.append(with_macros(macros, function + harness.entry))
    return "".join(parts)


def _declared_function(kernel: Kernel, variant: Variant) -> str:
    if not sources.is_plain(kernel):
        return marked(
            f"{variant.form}/{sources.identifier(kernel)}.cl", OPENCL.declared(kernel, variant)
        )
    code = sources.expression(kernel, "opencl", variant.native) or ""
    if code.endswith(".cl"):
        return read(code)
    takes, gives = sources.types(kernel, "floatN", "uintN")
    gives = "floatN" if kernel.whole_float else "intN" if kernel.code.opencl_signed else gives
    opening = f"{gives} apply({sources.parameters(kernel, takes + ' {}')})\n{{"
    return marked(f"{variant.form}/{kernel.name}.cl", sources.function(opening, code))


def _user_adapter(kernel: Kernel, user: UserSource, each_lane: bool) -> str:
    takes, gives = sources.types(kernel, "float", "uint")
    macros = {
        "FUNCTION": user.entry or USER_EXPRESSION,
        "TAKES": takes,
        "GIVES": gives,
        "GIVES_FLOAT": int(kernel.is_float),
        "EACH_LANE": int(each_lane),
    }
    return with_macros(macros, read("user.cl"))


def _may_give_bits(kernel: Kernel, variant: Variant) -> bool:
    return bool(variant.user) and sources.is_cast(kernel) and not variant.via_f32


def _user_on_words(kernel: Kernel, variant: Variant, user: UserSource, calling: Calling) -> str:
    """`apply` around the user's code. user.cl explains the check of the result's type."""
    takes, names = OPENCL.operand_types(kernel, variant), "xyz"[: kernel.arity]
    gives_bits = _may_give_bits(kernel, variant) and not calling.casts_to_half
    if gives_bits:
        gives = Type("uintN", to_word=f"{{}} & {2 * kernel.dtype.sign - 1}u")
    else:
        gives = OPENCL.result_type(kernel, variant)
    scalar = gives.name.removesuffix("N")
    if not user.entry:
        one = result = f"(\n{marked('your expression', user.text)})"
    elif calling.each_lane:
        lanes = [call(user.entry, [f"{n}.s{at:x}" for n in names]) for at in range(variant.width)]
        each = "as_half" if calling.casts_to_half else f"({scalar})"
        one, result = lanes[0], call(f"({gives.name})", [call(each, [lane]) for lane in lanes])
    else:
        one = result = call(user.entry, names)
    if gives_bits or calling.casts_to_half:  # `as_half` keeps a ushort's bits, and not its value.
        result = call("convert_uintN" if gives_bits else "N(as_half)", [result])
    wanted = f"sizeof({scalar if calling.each_lane else gives.name})"
    fits = f"sizeof(~{one}) <= {wanted}" if gives_bits else f"sizeof({one}) == {wanted}"
    text = (
        f"{OPENCL.opening_of('ulpmap_users', takes, gives, names)}\n"
        f"    typedef char your_function_must_return_{scalar}[{fits} ? 1 : -1];\n"
        f"    return {result};\n}}\n"
    )
    return marked("calling your code", text + OPENCL.on_words("ulpmap_users", takes, gives))
