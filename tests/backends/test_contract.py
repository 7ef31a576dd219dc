"""What every device must do. A GPU is tested too, where there is one."""

import numpy as np
import pytest

from support import column
from ulpmap import InputError, backends, oracle
from ulpmap.backends import Variant
from ulpmap.catalogue import CATALOGUE, Kind
from ulpmap.floats import distance
from ulpmap.floats.bits import is_nan, to_bits
from ulpmap.inputs import sample


@pytest.fixture(scope="module", params=["numpy", "pocl", "gpu"])
def session(request):
    if request.param == "gpu":
        gpus = [device for device in backends.list_devices() if device.type != "cpu"]
        if not gpus:
            pytest.skip("this machine has no GPU")
        return backends.connect(f"{gpus[0].backend}:{gpus[0].name}")
    return backends.connect(
        "numpy" if request.param == "numpy" else request.getfixturevalue("pocl")
    )


def assert_computes_the_catalogue(session, variant):
    """On ordinary operands, where no device has licence to differ by more than its accuracy."""
    random = np.random.default_rng(0)
    for kernel, program in session.compile(list(CATALOGUE.values()), variant).items():
        domains = [kernel.domain_of(row) for row in range(kernel.arity)]
        operands = to_bits([random.uniform(*domain, 1001) for domain in domains])
        out, right = program.run(operands), oracle.reference(kernel, operands)
        if kernel.is_float:
            steps = distance.ulp(out, right.bits)
            assert 0 <= steps.min() <= np.median(steps) <= 2, kernel.name
            limit = (
                16
                if kernel.kind is Kind.APPROXIMATE
                else 2 * (kernel.name[:6] in ("divf", "unpack"))
            )
            assert np.quantile(steps, 1 if kernel.kind is Kind.EXACT else 0.9) <= limit, kernel.name
        else:
            assert out.tolist() == right.bits.tolist(), kernel.name


def test_every_kernel_computes_what_the_catalogue_says(session):
    assert_computes_the_catalogue(session, Variant())


@pytest.mark.parametrize(
    "width", [3, *(pytest.param(width, marks=pytest.mark.slow) for width in (2, 4, 8, 16))]
)
def test_every_width_does_too(session, width):
    if session.device.backend == "numpy":
        with pytest.raises(InputError, match="one variant"):
            session.supports(CATALOGUE["sin"], Variant(width=width))
    else:
        assert_computes_the_catalogue(session, Variant(width=width))


def test_special_values_give_repeatable_bits(session):
    for kernel, program in session.compile(list(CATALOGUE.values()), Variant()).items():
        operands = next(sample(kernel, 2000, seed=0))
        first = program.run(operands)
        assert first.dtype == np.uint32
        assert first.tolist() == program.run(operands).tolist(), kernel.name


def test_one_lane_is_enough(session):
    (program,) = session.compile([CATALOGUE["sqrt"]], Variant()).values()
    assert is_nan(program.run(column(-1.0)[None])).tolist() == [True]
