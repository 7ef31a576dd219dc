"""Lanes that have the reference's bits are counted by a shortcut, which must agree with `judge`."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from support import INF, NAN, ONE, SIGN
from ulpmap.analysis.check import SHIPPED, judge, load_profile
from ulpmap.analysis.check.judging.lane_verdicts import unjudged_if_right
from ulpmap.analysis.check.profiles import files
from ulpmap.catalogue import CATALOGUE
from ulpmap.lanes import Provenance
from ulpmap.oracle import Sample

VALUES = [0, SIGN | 1, ONE, SIGN | ONE, 0x3FC00000, 0x4F000000, INF - 1, INF, NAN, INF + 1]


@pytest.fixture(scope="module")
def samples():
    def right_lanes(kernel):
        operands = np.array([*itertools.product(VALUES, repeat=kernel.arity)], np.uint32).T
        sample = Sample.of(kernel, operands, operands[0])
        return replace(sample, out_bits=sample.right.bits)

    return [right_lanes(kernel) for kernel in CATALOGUE.values()]


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_the_same_lanes_are_unjudged(samples, name):
    # By its path, so that every section of the file is checked for mistakes too.
    profile = load_profile(files._FOLDER / f"{name}.toml", Provenance(options=""))
    for sample in samples:
        expected = judge(profile, sample).unjudged
        assert (unjudged_if_right(profile, sample) == expected).all(), sample.kernel.name
