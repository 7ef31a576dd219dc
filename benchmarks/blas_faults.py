"""A right BLAS in NumPy, and rules that each put one seeded fault into one of its routines.

The library shares no code with ulpmap's references. A fault may show in every call, or only on one
path of the library: beyond some size, for one value of a choice, or for unit strides.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ulpmap.routines import BLAS, Choice, Matrix, Size, Symmetric, Triangular, Vector

CHOICES = dict.fromkeys(("trans", "transa", "transb"), ("N", "T", "C"))

_SUMS = {"sasum", "snrm2", "sdot", "ssymv", "strmv", "sgemv", "sgemm", "sgemmtr", "ssyrk"}
_SUMS |= {"ssymm", "ssyr2k", "strmm"}


@dataclass
class Fault:
    """The points at which a rule can change a call. Each does nothing unless it is replaced."""

    #: Changes the arguments, by name, in place.
    arguments: Callable = lambda given: None
    #: From an operand's name and its values, the values that are used.
    loaded: Callable = lambda name, values: values
    #: From the length of a sum, how many times each term counts.
    weights: Callable | None = None
    #: Rounds a running sum after each panel of terms.
    accumulated: Callable | None = None
    #: From an output's new values and its old ones, those that are stored.
    stored: Callable = lambda new, old: new
    #: An operand that is read even when a scalar of 0 multiplies it.
    always_read: str | None = None
    #: Whether a term with a factor of 0 is left out, even if the other factor is NaN.
    skips_zeros: bool = False
    #: Changes what is returned, given the magnitudes that isamax searched.
    index: Callable = lambda sizes: int(sizes.argmax())
    #: Runs last, on the arguments.
    afterwards: Callable = lambda given: None


def right(name: str) -> Callable:
    return partial(_run, name, Fault())


def _run(name: str, fault: Fault, **given):
    fault.arguments(given)
    routine = BLAS[name]
    if name == "sgemv" and 0 in (given["m"], given["n"]):
        return None
    views = {o.name: _view(o, given) for o in routine.operands if isinstance(o, Vector | Matrix)}
    values = {
        o.name: _loaded(o, views[o.name], given, fault) for o in routine.operands if o.name in views
    }
    result = _computed(name, given | values, fault)
    if routine.returns:
        return result if name == "isamax" else np.float32(fault.stored(np.array(result), 0))
    for operand in routine.operands:
        if operand.role != "in":
            view, new = views[operand.name], result[operand.name]
            new = np.asarray(fault.stored(new, view), np.float32)
            np.copyto(view, new, where=operand.stored(given))
    fault.afterwards(given)
    return None


def _view(operand, given):
    flat, shape = given[operand.name], operand.shape(given)
    if isinstance(operand, Vector):
        step = given[f"inc{operand.name}"]
        return flat[:: abs(step)][: shape[0]][:: 1 if step > 0 else -1]
    steps = (4 * given[f"ld{operand.name}"], 4)
    return as_strided(flat, shape, steps if given["layout"] == "row" else steps[::-1])


def _loaded(operand, view, given, fault):
    if not (operand.is_read(given) or operand.name == fault.always_read):
        return np.zeros(view.shape)
    values = fault.loaded(operand.name, view.astype(np.float64))
    if isinstance(operand, Symmetric):
        return np.where(operand.stored(given), values, values.T)
    if isinstance(operand, Triangular):
        return np.where(operand.stored(given), values, np.eye(len(values)))
    return values


def _product(left, right, fault):
    if fault.weights:
        left = left * fault.weights(len(right))
    if fault.skips_zeros:
        return np.where(_product(left != 0, right != 0, Fault()), _product(left, right, Fault()), 0)
    if fault.accumulated is None:
        return left @ right
    total = left[..., :0] @ right[:0]
    for start in range(0, len(right), 128):
        total = fault.accumulated(
            total + left[..., start : start + 128] @ right[start : start + 128]
        )
    return total


def _solved(a, b):
    x, is_upper = np.array(b, order="C"), np.triu(a, 1).any()
    for i in reversed(range(len(a))) if is_upper else range(len(a)):
        known = slice(i + 1, None) if is_upper else slice(i)
        x[i] = (x[i] - a[i, known] @ x[known]) / a[i, i]
    return x


def _computed(name, v, fault):
    """In float64, so that only a fault can put it outside a threshold."""
    x, y, a, b, c = (v.get(operand) for operand in "xyabc")
    alpha, beta = float(v.get("alpha", 1)), float(v.get("beta", 0))
    times = partial(_product, fault=fault)
    if v.get("trans", v.get("transa", "N")) != "N":
        a = a.T
    if v.get("transb", v.get("trans", "N")) != "N" and b is not None:
        b = b.T
    match name:
        case "isamax":
            return fault.index(abs(x)) if len(x) else 0
        case "scopy":
            return {"y": x}
        case "sswap":
            return {"x": y, "y": x}
        case "sscal":
            return {"x": np.zeros_like(x) if fault.skips_zeros and alpha == 0 else alpha * x}
        case "sasum":
            return times(abs(x), np.ones(len(x)))
        case "snrm2":
            return np.sqrt(times(x, x))
        case "saxpy":
            return {"y": alpha * x + y}
        case "sdot":
            return times(x, y)
        case "srot":
            return {"x": c * x + v["s"] * y, "y": c * y - v["s"] * x}
        case "srotm":
            flag, *h = map(float, v["param"])
            h11, h21, h12, h22 = {0: (1, h[1], h[2], 1), 1: (h[0], -1, 1, h[3])}.get(flag, h)
            return (
                {"x": x, "y": y} if flag == -2 else {"x": h11 * x + h12 * y, "y": h21 * x + h22 * y}
            )
        case "sger" | "ssyr":
            return {"a": alpha * np.outer(x, x if y is None else y) + a}
        case "ssyr2":
            return {"a": alpha * (np.outer(x, y) + np.outer(y, x)) + a}
        case "ssymv" | "sgemv":
            return {"y": alpha * times(a, x) + beta * y}
        case "strmv":
            return {"x": times(a, x)}
        case "strsv":
            return {"x": _solved(a, x)}
        case "sgemm" | "sgemmtr":
            return {"c": alpha * times(a, b) + beta * c}
        case "ssyrk":
            return {"c": alpha * times(a, a.T) + beta * c}
        case "ssymm":
            return {"c": alpha * (times(a, b) if v["side"] == "L" else times(b, a)) + beta * c}
        case "ssyr2k":
            return {"c": alpha * (times(a, b.T) + times(b, a.T)) + beta * c}
        case "strmm":
            return {"b": alpha * (times(a, b) if v["side"] == "L" else times(b, a))}
        case "strsm" if alpha == 0 and fault.always_read is None:
            return {"b": b}
        case "strsm":
            return {"b": _solved(a, alpha * b) if v["side"] == "L" else _solved(a.T, alpha * b.T).T}


@dataclass
class Rule:
    #: From a routine and a generator: a fault, or None if the rule does not apply to the routine.
    make: Callable
    #: The kinds of path that it may be confined to.
    paths: tuple[str, ...] = field(default=("always", "large", "large choice", "large unit"))


RULES: dict[str, Rule] = {}


def _rule(*paths: str):
    def register(make):
        RULES[make.__name__] = Rule(make, paths) if paths else Rule(make)
        return make

    return register


def _bits_kept(values, count, rounding=np.rint):
    fractions, exponents = np.frexp(values)
    return np.ldexp(rounding(fractions * 2.0**count), exponents - count)


def _operands(routine, *roles):
    return [o for o in routine.operands if isinstance(o, Vector | Matrix) and o.role in roles]


def _weighted(routine, change):
    def weights(length):
        counts = np.ones(length)
        if length:
            change(counts)
        return counts

    return Fault(weights=weights) if routine.name in _SUMS else None


@_rule()
def dropped_term(routine, rng):
    share = rng.random()
    return _weighted(routine, lambda counts: counts.put(int(share * len(counts)), 0))


@_rule()
def repeated_term(routine, rng):
    share = rng.choice([0, rng.random(), 1 - 1e-9])
    return _weighted(routine, lambda counts: counts.put(int(share * len(counts)), 2))


@_rule()
def dropped_tail_of_sum(routine, rng):
    width = rng.choice([2, 4, 8, 16, 32])
    return _weighted(routine, lambda counts: counts[len(counts) // width * width :].fill(0))


@_rule("always", "choice")
def lost_panel(routine, rng):
    panel = rng.choice([128, 256, 384, 512, 768, 1024])
    return _weighted(routine, lambda counts: counts[: (len(counts) - 1) // panel * panel].fill(0))


@_rule()
def narrow_accumulator(routine, rng):
    narrow = partial(_bits_kept, count=rng.choice([8, 11]))
    return Fault(accumulated=narrow) if routine.name in _SUMS else None


@_rule()
def narrow_operands(routine, rng):
    count, rounding = rng.choice([8, 11]), rng.choice([np.rint, np.trunc])
    return Fault(loaded=lambda name, values: _bits_kept(values, count, rounding))


@_rule()
def truncated_output(routine, rng):
    count = rng.choice([8, 11])
    fault = Fault(stored=lambda new, old: _bits_kept(new, count, np.trunc))
    return None if routine.name == "isamax" else fault


@_rule()
def unwritten_edge(routine, rng):
    width, axis = rng.choice([2, 4, 8, 16, 64]), rng.choice([0, -1])

    def stored(new, old):
        inside = np.indices(new.shape)[axis] < new.shape[axis] // width * width
        return np.where(inside, new, old)

    return None if routine.returns else Fault(stored=stored)


@_rule()
def one_wrong_output(routine, rng):
    share = rng.random()

    def stored(new, old):
        new = new.copy()
        if new.size:  # On the diagonal, which both triangles have.
            new[tuple(int(share * side) for side in new.shape)] += 1
        return new

    return None if routine.name == "isamax" else Fault(stored=stored)


@_rule()
def one_element_not_loaded(routine, rng):
    target, share = rng.choice(_operands(routine, "in", "inout")), rng.random()

    def loaded(name, values):
        if name == target.name and values.size:
            row = int(share * len(values))
            if isinstance(target, Triangular):  # A diagonal of 1 is not loaded in any case.
                values[row, row - 1] = values[row - 1, row] = 0
            else:
                values[tuple(int(share * side) for side in values.shape)] = 0
        return values

    return None if routine.name == "isamax" else Fault(loaded=loaded)


@_rule("always", "large", "large choice")
def wrong_stride(routine, rng):
    vectors = [o for o in routine.operands if isinstance(o, Vector)]
    if not vectors:
        return None
    vector = rng.choice(vectors)
    change = rng.choice([abs, np.sign]) if vector.negative_stride else np.sign
    name = f"inc{vector.name}"
    return Fault(arguments=lambda given: given.update({name: int(change(given[name]))}))


@_rule()
def padding_ignored(routine, rng):
    matrices = [o for o in routine.operands if isinstance(o, Matrix)]
    if not matrices:
        return None
    (leading,) = rng.choice(matrices).implied_scalars
    return Fault(arguments=lambda given: given.update({leading.name: leading.simplest(given)}))


@_rule("always", "large")
def choice_mistaken(routine, rng):
    """A lost transpose is only for square matrices, whose shape stays the same."""
    options = [("diag", "N", "U"), ("diag", "U", "N"), ("uplo", "L", "U")]
    if any(isinstance(o, Triangular) for o in routine.operands):
        options += [("trans", "T", "N"), ("transa", "T", "N")]
    return _mistaking(routine, rng, options)


@_rule("always", "choice")
def conjugate_is_no_transpose(routine, rng):
    return _mistaking(routine, rng, [(name, "C", "N") for name in CHOICES])


def _mistaking(routine, rng, options):
    options = [option for option in options if option[0] in {s.name for s in routine.scalars}]
    if not options:
        return None
    name, value, taken = rng.choice(options)

    def arguments(given):
        if given[name] == value:
            given[name] = taken
            for operand in _operands(routine, "in"):  # Room for the shape that it now expects.
                needed = operand.extent(given) + math.prod(operand.shape(given))
                given[operand.name] = np.resize(given[operand.name], needed + 10**4)

    return Fault(arguments=arguments)


@_rule()
def scalar_ignored(routine, rng):
    names = [s.name for s in routine.scalars if s.name in ("alpha", "beta")]
    name = rng.choice(names) if names else None
    return name and Fault(arguments=lambda given: given.update({name: given[name] and 1}))


@_rule()
def swallowed_nan(routine, rng):
    target = rng.choice(_operands(routine, "in", "inout")).name

    def loaded(name, values):
        return np.where(np.isnan(values), 0, values) if name == target else values

    return None if routine.name == "isamax" else Fault(loaded=loaded)


@_rule()
def saturated_infinity(routine, rng):
    largest = np.finfo(np.float32).max
    fault = Fault(stored=lambda new, old: np.clip(new, -largest, largest))
    return None if routine.name == "isamax" else fault


@_rule("always", "choice")
def nan_scalar_is_zero(routine, rng):
    names = [s.name for s in routine.scalars if s.name in ("alpha", "beta", "c", "s")]
    name = rng.choice(names) if names else None
    return name and Fault(arguments=lambda g: g.update({name: 0} if np.isnan(g[name]) else {}))


@_rule("always", "choice")
def zero_times_nan_is_zero(routine, rng):
    return Fault(skips_zeros=True) if routine.name in ("sscal", "sdot", "sgemv", "sgemm") else None


@_rule()
def reads_what_zero_multiplies(routine, rng):
    names = [o.name for o in routine.operands if o.times]
    return Fault(always_read=rng.choice(names)) if names else None


@_rule()
def writes_past_the_end(routine, rng):
    if routine.returns:
        return None
    name, beyond = rng.choice(_operands(routine, "out", "inout")).name, rng.choice([1, 3, 15])

    def afterwards(given):  # Into the guard that ulpmap puts after every array.
        as_strided(given[name], (len(given[name]) + beyond,), (4,))[-1] = 0

    return Fault(afterwards=afterwards)


@_rule("always", "large", "large unit")
def wrong_maximum(routine, rng):
    width = rng.choice([2, 8, 64])
    searches = [
        lambda sizes: len(sizes) - 1 - int(sizes[::-1].argmax()),
        lambda sizes: int(sizes[: max(1, len(sizes) // width * width)].argmax()),
        lambda sizes: int(sizes.argmax()) % 2**16,
    ]
    return Fault(index=rng.choice(searches)) if routine.name == "isamax" else None


@dataclass
class Mutant:
    routine: str
    rule: str
    #: The calls in which it shows, in words and as a test of the arguments.
    path: str
    shows: Callable
    fault: Fault

    def __str__(self) -> str:
        return f"{self.routine}: {self.rule}, {self.path}"

    def __call__(self, **given):
        return _run(self.routine, self.fault if self.shows(given) else Fault(), **given)


def mutant(name: str, rule: str, seed: int) -> Mutant | None:
    """None if the rule does not apply to the routine."""
    routine, rng = BLAS[name], random.Random(f"{name} {rule} {seed}")
    fault = RULES[rule].make(routine, rng)
    if not fault:
        return None
    kinds, tests = rng.choice(RULES[rule].paths), {}
    if "large" in kinds:
        size = rng.choice([s.name for s in routine.scalars if isinstance(s, Size)])
        has_matrix = any(isinstance(o, Matrix) for o in routine.operands)
        most = 4096 if name in ("sgemm", "sgemv", "sger") else 1024 if has_matrix else 131_072
        least = round(math.exp(rng.uniform(math.log(32), math.log(most))))
        tests[f"{size} > {least}"] = lambda given: given[size] > least
    named = [s for s in routine.scalars if type(s) is Choice and s.passed]
    named = [s for s in named if rule != "conjugate_is_no_transpose" or s.name not in CHOICES]
    if "choice" in kinds and named:
        choice = rng.choice(named)
        value = rng.choice(choice.values)
        tests[f"{choice.name} = {value}"] = lambda given: given[choice.name] == value
    strides = [f"inc{o.name}" for o in routine.operands if isinstance(o, Vector)]
    if "unit" in kinds and strides:
        tests["unit strides"] = lambda given: all(given[stride] == 1 for stride in strides)
    path = "when " + " and ".join(tests) if tests else "in every call"
    return Mutant(name, rule, path, lambda given: all(t(given) for t in tests.values()), fault)
