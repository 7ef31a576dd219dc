"""A table's values, as the device computes them, beside the oracle's and mpmath's."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest

from ulpmap import oracle
from ulpmap.backends import Variant
from ulpmap.backends.sweep_device import MOST_AUDITED_LANES
from ulpmap.backends.sweep_protocol import TABLE_VALUE, Kind
from ulpmap.catalogue import CATALOGUE
from ulpmap.floats import F32, distance
from ulpmap.floats.rounding import RESIDUAL_UNITS
from ulpmap.sweeps.tables import cache, cutting, polynomials, tables_for

UNARY = [name for name, kernel in CATALOGUE.items() if kernel.arity == 1]
QUICK = ["tan", "exp", "fract", "half", "findlsb"]
EVERY_BINADE = np.arange(512)


@pytest.fixture(scope="module")
def values_on_device(opencl):
    (sweeper,) = opencl.compile_sweeps([CATALOGUE["absf"]], Variant(), 1, False).values()

    def values(table, operands):
        judge = sweeper.judge(table.for_width(sweeper.judge_width), None)
        parts = np.array_split(operands, -(-len(operands) // MOST_AUDITED_LANES))
        return np.vstack([judge.evaluate(part[None])() for part in parts]).view(TABLE_VALUE)[:, 0]

    return values


def whole_table(kernel):
    return tables_for({kernel: EVERY_BINADE})[kernel]


def lanes_of_every_piece(table, each):
    """Both ends of each piece, where a series is at its worst, and random lanes between."""
    lasts = table.pieces["last"].astype(np.int64)
    firsts = np.append(0, lasts[:-1] + 1)
    between = np.random.default_rng(0).integers(firsts, lasts + 1, (each, len(lasts)))
    return np.concatenate([firsts, lasts, between.ravel()]).astype(np.uint32)


def slow_unless_quick(names):
    return [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.slow
@pytest.mark.parametrize("name", slow_unless_quick(UNARY))
def test_a_table_covers_every_input_and_gives_the_oracles_references(name, values_on_device):
    kernel = CATALOGUE[name]
    table = whole_table(kernel)
    anywhere = np.random.default_rng(1).integers(2**32, size=200_000, dtype=np.uint32)
    holes = table.pieces["last"][table.pieces["kind"] == Kind.UNKNOWN]
    if name in ("lgamma", "tgamma"):  # Each has a pole at every whole number from 0 down.
        holes = holes[holes != F32.sign + 0x7FFF]  # The smallest negative subnormals.
        among_poles = F32.round(-0.5), F32.round(-(2.0**23))
        assert ((among_poles[0] <= holes) & (holes <= among_poles[1])).all()
        anywhere = anywhere[(anywhere < among_poles[0]) | (anywhere > among_poles[1])]
    else:
        assert not len(holes)
    operands = np.concatenate([lanes_of_every_piece(table, 4), anywhere])
    found, right = values_on_device(table, operands), oracle.reference(kernel, operands[None])
    is_sure = (found["flags"] & 1 == 1) & right.defined
    assert is_sure[-len(anywhere) :].sum() >= right.defined[-len(anywhere) :].sum() - 2
    assert (found["ref"] == right.bits)[is_sure].all()
    allowed = found["margin"] + (512 if kernel.expression else 128)
    assert (np.abs(found["residual"] - right.residual) <= allowed)[is_sure].all()


@pytest.mark.parametrize(
    "name", slow_unless_quick(n for n in UNARY if CATALOGUE[n].formula and CATALOGUE[n].real)
)
def test_no_value_is_further_from_the_exact_one_than_its_margin(name, values_on_device):
    kernel, random = CATALOGUE[name], np.random.default_rng(2)
    table = whole_table(kernel)
    operands = lanes_of_every_piece(table, 8)
    kinds = table.pieces["kind"][np.searchsorted(table.pieces["last"], operands)]
    operands = random.permutation(operands[np.isin(kinds, (Kind.POLYNOMIAL, Kind.ROTATION))])[:3000]
    found = values_on_device(table, operands)
    gaps = distance.gap_around(F32, found["ref"], found["residual"])
    used = []
    with mpmath.workprec(200):
        for x, ref, gap, lane in zip(
            F32.values(operands), F32.values(found["ref"]), gaps, found, strict=True
        ):
            if lane["flags"] == 3:
                exact = abs(kernel.real.precise(mpmath.mp, float(x)))
                residual = (exact - abs(ref)) / gap * RESIDUAL_UNITS
                used.append(float(abs(residual - int(lane["residual"]))) / lane["margin"])
    assert len(used) > len(operands) / 2
    assert 0.1 < max(used) <= 1


def with_formula(formula, evaluate):
    return replace(CATALOGUE["double"], name="made_up", formula=formula, evaluate=evaluate)


def test_a_narrow_dip_in_a_flat_function_is_seen(values_on_device):
    """It is about 2,000 inputs wide, and no round number of steps into its binade."""
    offset = "(x * 8192 - 11111)"
    kernel = with_formula(
        f"3 - exp(-{offset} * {offset} * 9)", lambda x: 3 - np.exp(-9 * (x * 8192 - 11111) ** 2)
    )
    operands = F32.cast(11111 / 8192) + np.arange(-4000, 4000).astype(np.uint32)
    table = cutting.build(kernel, np.array([127]))
    found = values_on_device(table, operands)
    assert (found["flags"] & 1).mean() > 0.99
    assert F32.values(found["ref"]).min() == 2
    assert (found["ref"] == oracle.reference(kernel, operands[None]).bits)[
        found["flags"] == 3
    ].all()


def test_what_cannot_be_proven_in_time_is_left_to_the_host(monkeypatch):
    monkeypatch.setattr(polynomials, "_MOST_ATTEMPTS", 50)
    kernel = with_formula("sin(x * 100000)", lambda x: np.sin(x * 100000))
    assert set(cutting.build(kernel, np.array([127])).pieces["kind"]) == {Kind.UNKNOWN}


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """The names of the kernels whose tables are built, starting from an empty cache."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    names, build = [], cache._built
    monkeypatch.setattr(
        cache, "_built", lambda k, binades: names.append(k.name) or build(k, binades)
    )
    return names


def test_a_table_is_built_once_and_again_if_its_formula_changes(builds, monkeypatch):
    kernel = CATALOGUE["double"]
    first = whole_table(kernel)
    assert np.array_equal(whole_table(kernel).words, first.words)
    assert builds == ["double"]
    monkeypatch.setitem(vars(kernel), "formula", "x * 4")
    assert not np.array_equal(whole_table(kernel).words, first.words)


def test_a_cache_that_cannot_be_written_costs_only_time(builds, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert np.array_equal(
        whole_table(CATALOGUE["signf"]).words, whole_table(CATALOGUE["signf"]).words
    )
    assert builds == ["signf", "signf"]
