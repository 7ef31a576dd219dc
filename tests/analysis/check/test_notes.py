"""The note on a kernel of which nothing was judged."""

import re
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import INF, NAN, obs
from ulpmap import oracle
from ulpmap.analysis.check import SHIPPED, judge, load_profile, unjudged_note
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.lanes import Provenance

NATIVE = Provenance(options="", form="native")


def suggested(note):
    return re.search(r"try --profile (.*)", note)[1].split(" or ")


@pytest.mark.parametrize("name", [name for name, k in CATALOGUE.items() if k.code.opencl_native])
def test_an_opencl_native_form_is_pointed_to_profiles_that_judge_it(name):
    note = unjudged_note(load_profile("opencl-full", NATIVE), name)
    assert "OpenCL leaves the accuracy of native_ functions to the implementation" in note
    operands = np.hstack(list(sample(CATALOGUE[name], 100, 0)))
    lanes = oracle.Sample.of(CATALOGUE[name], operands, np.full_like(operands[0], NAN))
    # A kernel that no profile names has no suggestion.
    is_bounded = any(name in load_profile(other, NATIVE).clauses for other in SHIPPED)
    for other in suggested(note) if is_bounded else ():
        assert judge(load_profile(other, NATIVE), lanes).violates.any(), other


def test_a_cuda_intrinsic_outside_its_domain_is_pointed_to_a_bound_for_every_operand():
    note = unjudged_note(load_profile("cuda", NATIVE), "sin")
    assert "only where abs(x) <= pi" in note
    assert suggested(note) == ["metal-precise"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("profile", "lane", "reason"),
    [
        ("exact", ("sin", 1.0, 42.0), "exact has no bound for sin; for a bound, try --profile"),
        ("vulkan", ("rcprelaxed", 3.0, 0.33), "RelaxedPrecision"),
        ("vulkan", ("atan2", 0.0, 0.0, NAN), "GLSL leaves atan(0, 0) undefined"),
        ("vulkan", ("exp", INF, 0.0), "NaNs and infinities are not judged"),
        ("vulkan", ("tanh", 100.0, NAN), "every step of its expression must stay finite"),
        ("wgsl", ("exp", 0x42B17217, 0.0), "may overflow"),
        ("opencl-full", ("fmin", 0x7F800001, 1.0, NAN), "signalling NaNs"),
        ("opencl-full", ("rcprelaxed", 3.0, 0.33), "native_ functions"),
        ("exact", ("mystery", 1.0, 1.0), "an unknown kernel"),
    ],
)
def test_check_says_why_a_kernel_is_unjudged(profile, lane, reason):
    Path("lanes.obs").write_text(obs([lane]))
    (row,) = ulpmap.check("lanes.obs", profile=profile).rows.to_dicts()
    assert row["verdict"] == "unjudged"
    assert reason in row["note"]
