"""`op`: making an `Op` from a reference that is written in NumPy."""

import ast
import inspect
import traceback
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ....exceptions import InputError
from ....floats import F32
from ..interface import EPS, Interface, Limit, Operand, Setting
from ..op import Context, Estimate, Op
from ..recipes import Chosen, Draw, Recipe
from ..sizes import BATCH, Sizes
from ..whole_numbers import separated
from . import identity
from .bounded import MASKED, MAY_BE_NAN, UNDEFINED, Bounded
from .recipes import recipes

#: The version of every op that is declared here. Raise it when a rule or a general case changes.
VERSION = 1
#: Float64's errors are 2^-29 of float32's. This allows for the reference's and for a kernel's.
FLOAT64_SHARE = 2.0**-26

Function = Callable[..., Any]
#: Gives some of a call's operands by name, or yields them for several calls.
CaseFunction = Callable[[Draw], Mapping[str, Any] | Iterable[Mapping[str, Any]]]


def op(
    *misplaced: object,
    out: str | None = None,
    shape: str | None = None,
    independent: str = "",
    constraints: str | Sequence[str] = (),
    cases: Sequence[CaseFunction] = (),
    strict: Limit | None = None,
    practical: Limit | None = None,
    **operands: str | Operand,
) -> Callable[[Function], Op]:
    """Declare an op by its reference. docs/reference/ops.md describes each argument."""

    def declare(function: Function) -> Op:
        name = function.__name__
        try:
            limits = {"strict": strict, "practical": practical}
            stated = {matrix: limit for matrix, limit in limits.items() if limit is not None}
            interface = _interface(function, operands, out, shape, independent, constraints, stated)
            if (function.__module__ or "").partition(".")[0] == "ulpmap":
                return derived(interface, function, cases)
            interface = _with_source_id(interface, function)
        except (ValueError, TypeError) as error:
            raise InputError(f"the op {name} cannot be used: {error}") from None
        return as_it_is_now(
            replace(derived(interface, function, cases), functions=(function, *cases))
        )

    if misplaced:
        raise InputError('expected the operands\' axes by name, as in @ops.op(x="batch, m, n")')
    return declare


def as_it_is_now(declared: Op) -> Op:
    """Hash the values that a user's op uses again, since they may have changed."""
    if not declared.functions:
        return declared
    interface, file = declared.interface, declared.functions[0].__code__.co_filename
    values = identity.values_id(declared.functions, file if interface.source_id else None)
    return replace(declared, interface=msgspec.structs.replace(interface, values_id=values))


def derived(interface: Interface, function: Function, cases: Sequence[CaseFunction] = ()) -> Op:
    def every_recipe(sizes: Sizes) -> Iterator[Recipe]:
        yield from recipes(interface, sizes)
        for number, case in enumerate(cases, 1):
            name = getattr(case, "__name__", "<").strip("_").replace("_", " ")
            name = f"case {number}" if name.startswith("<") else f"case: {name}"
            yield Recipe(name, sizes, partial(_calls_of, case, f"the {name} of {interface.name}"))

    return Op(
        interface, version=VERSION, estimate=partial(_estimate, interface, function),
        least_factor=FLOAT64_SHARE, recipes=every_recipe, reduces_lines=True,
    )  # fmt: skip


def _interface(
    function: Function,
    stated: Mapping[str, str | Operand],
    out: str | None,
    shape: str | None,
    independent: str,
    constraints: str | Sequence[str],
    limits: Mapping[str, Limit],
) -> Interface:
    parameters = inspect.signature(function, eval_str=True).parameters
    if not stated or stated.keys() - parameters.keys():
        raise ValueError(
            f"expected the axes of some of its parameters ({', '.join(parameters)}), as in "
            f'x="batch, m, n"; found {", ".join(stated) or "none"}'
        )
    operands = {name: _operand(name, stated[name]) for name in parameters if name in stated}
    out = next(iter(operands.values())).axes if out is None else out
    axes = (
        axis for text in (*(o.axes for o in operands.values()), out) for axis in separated(text)
    )
    nodes = (node for axis in axes for node in ast.walk(ast.parse(axis)))
    used = [n.id for n in nodes if isinstance(n, ast.Name) and n.id not in ("cdiv", "min", "max")]
    dimensions = [name for name in dict.fromkeys(used) if name != BATCH]
    if not dimensions or (shape and sorted(separated(shape)) != sorted(dimensions)):
        raise ValueError(
            f"expected `shape` to list each dimension but the batch, and one at least; "
            f"the operands and the output have {', '.join(dimensions) or 'none'}"
        )
    along = [BATCH] * (BATCH in separated(out)) + list(
        separated(independent) if independent else ()
    )
    settings = (_setting(each, each.name in operands) for each in parameters.values())
    interface = Interface(
        name=function.__name__, dimensions=separated(shape) if shape else tuple(dimensions),
        operands=operands, out=out, independent=tuple(dict.fromkeys(along)),
        settings=tuple(filter(None, settings)),
        constraints=(constraints,) if isinstance(constraints, str) else tuple(constraints),
        **limits,  # type: ignore[arg-type]
    )  # fmt: skip
    return Interface.from_text(interface.text)  # This checks each field's type and range.


def _operand(name: str, stated: str | Operand) -> Operand:
    operand = Operand(stated) if isinstance(stated, str) else stated
    if not isinstance(operand, Operand) or not isinstance(operand.axes, str):
        raise ValueError(f'expected the axes of {name} as text, such as "m, n"; found {stated!r}')
    low, high = (None if end in (np.inf, -np.inf) else end for end in (operand.low, operand.high))
    if operand.type not in ("float", "int32", "bool"):
        raise ValueError(f"expected {name} to be float, int32 or bool; found {operand.type!r}")
    if operand.type == "int32" and None in (low, high):
        raise ValueError(f"expected `low` and `high` for {name}, since it holds whole numbers")
    if isinstance(low, int | float) and isinstance(high, int | float) and not low <= high:
        raise ValueError(f"expected `low` to be at most `high` for {name}; found {low} and {high}")
    return Operand(", ".join(separated(operand.axes)), operand.type, low, high)


def _setting(parameter: inspect.Parameter, is_operand: bool) -> Setting | None:
    """Each other parameter is a setting. An operand whose default is None is optional."""
    name, default = parameter.name, parameter.default
    if is_operand:
        return Setting(name, False) if default is None else None
    if not isinstance(default, bool | int | float | str):
        raise ValueError(
            f"expected {name} to be an operand, with its axes, or a setting, with a default that "
            f"is a number, a word, True or False"
        )
    if name == "eps" and default:
        return msgspec.structs.replace(EPS, default=EPS.parse(str(default)))
    is_choice = typing.get_origin(parameter.annotation) is typing.Literal
    choices = {str(each): each for each in typing.get_args(parameter.annotation) if is_choice}
    default = float(default) if parameter.annotation is float else default
    text = str(default).lower() if isinstance(default, bool) else str(default)
    return Setting(name, Setting(name, default, choices).parse(text), choices)


def _with_source_id(interface: Interface, function: Function) -> Interface:
    from .. import OPS  # The shipped ops are declared through this module.

    if any(interface.name in (name, *shipped.aliases) for name, shipped in OPS.items()):
        raise ValueError("ulpmap ships an op of that name, so give yours another")
    path, source = Path(function.__code__.co_filename), None
    if function.__qualname__ == function.__name__ and path.suffix == ".py" and path.is_file():
        source = identity.source_id(path, function.__name__)
    return msgspec.structs.replace(interface, source_id=source)


def _estimate(
    interface: Interface, function: Function, context: Context, /, **arguments: Any
) -> Estimate:
    for name, operand in interface.operands.items():
        if name in arguments and operand.type == "float":
            arguments[name] = Bounded(arguments[name], context)
        elif name in arguments:  # A product of int32s could wrap, and the case must not change.
            arguments[name] = arguments[name].astype(bool if operand.type == "bool" else np.int64)
    with blamed_on(f"the reference of {interface.name}"):
        result = function(**arguments)
        if not isinstance(result, Bounded):
            raise InputError(
                f"expected it to return one array that depends on a float operand; "
                f"found {type(result).__name__}"
            )
    worst, typical, variance, flags = map(result.spread, result.errors)
    value, may_be_nan = result.value, flags & MAY_BE_NAN > 0
    is_masked = (flags & (MASKED | MAY_BE_NAN) == MASKED) & (value == 0)
    is_undefined = (flags & UNDEFINED > 0) | (np.isfinite(value) & ~(worst < F32.overflow**2))
    is_masked &= ~is_undefined
    return Estimate(
        np.where(is_masked, np.nan, value), 0.0, worst.astype(np.float64, copy=False), typical,
        may_be_nan=may_be_nan | ((flags & MASKED > 0) & ~is_masked), may_overflow=np.isinf(value),
        is_masked=is_masked, noise=None if result.errors.variance is None else np.sqrt(variance),
        is_undefined=is_undefined,
    )  # fmt: skip


def _calls_of(case: CaseFunction, title: str, draw: Draw) -> Iterator[Chosen]:
    with blamed_on(title):
        made = case(draw)
        for call in [made] if isinstance(made, Mapping) or made is None else made:
            if not isinstance(call, Mapping) or call.keys() - draw.shapes.keys():
                raise InputError(f"expected a dict with some of {', '.join(draw.shapes)}")
            yield {
                name: np.broadcast_to(np.asarray(values, np.float64), draw.shapes[name])
                for name, values in call.items()
            }


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Turn whatever a user's code raises into an InputError that gives its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        own = [
            f" ({Path(frame.f_code.co_filename).name}, line {line})"
            for frame, line in frames
            if frame.f_globals.get("__name__", "").partition(".")[0]
            not in ("ulpmap", "numpy", "contextlib", "importlib")
        ]
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{what} failed{''.join(own[-1:])}: {cause}") from None
