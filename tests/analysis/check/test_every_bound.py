"""Every shipped profile and every kernel that it judges, against specifications.py."""

import numpy as np
import pytest

from specifications import SPECIFICATIONS, ordinary_operands, real, step
from support import column
from ulpmap import oracle
from ulpmap.analysis.check import SHIPPED, judge, load_profile
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.lanes import Provenance


def profile_of(spec):
    return load_profile(spec.profile, Provenance(**spec.variant))


def cases(spec, kernel):
    """Operands, the outputs that are just legal, and those that are just illegal."""
    if kernel in spec.outputs:
        yield from spec.outputs[kernel]
        return
    for operands in ordinary_operands(kernel):
        low, high = spec.allowed(kernel, *map(real, operands))
        yield operands, [float(low), float(high)], [float(step(low, -1)), float(step(high, 1))]


def test_every_shipped_profile_is_stated():
    assert {spec.profile for spec in SPECIFICATIONS.values()} == set(SHIPPED)


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECIFICATIONS)
def test_a_profile_judges_just_the_kernels_that_its_specification_bounds(name):
    profile, judged = profile_of(SPECIFICATIONS[name]), []
    for kernel in CATALOGUE.values():
        operands = np.hstack(list(sample(kernel, 100, 0)))
        lanes = oracle.Sample.of(kernel, operands, np.zeros_like(operands[0]))
        judged += [] if judge(profile, lanes).unjudged.all() else [kernel.name]
    assert sorted(judged) == SPECIFICATIONS[name].kernels


@pytest.mark.parametrize(
    ("name", "kernel"),
    [(name, kernel) for name, spec in SPECIFICATIONS.items() for kernel in spec.kernels],
)
def test_just_inside_passes_and_just_outside_fails(name, kernel):
    spec = SPECIFICATIONS[name]
    lanes = [
        (operands, output, output not in legal)
        for operands, legal, illegal in cases(spec, kernel)
        for output in (*legal, *illegal)
    ]
    operands, outputs, is_illegal = zip(*lanes, strict=True)
    assert set(is_illegal) == {True, False}
    operand_bits = np.array([column(*row) for row in zip(*operands, strict=True)])
    found = judge(
        profile_of(spec), oracle.Sample.of(CATALOGUE[kernel], operand_bits, column(*outputs))
    )
    assert not found.unjudged.any()
    assert [
        lane for lane, fails in zip(lanes, found.violates, strict=True) if fails != lane[2]
    ] == []
