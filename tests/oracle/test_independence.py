"""The oracle's answers do not depend on the host's libm or floating-point mode."""

from dataclasses import replace

import numpy as np
import pytest

from support import reference_of
from ulpmap import SystemFailure, oracle
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.floats import mode
from ulpmap.oracle.estimate import estimator

REAL = [name for name, kernel in CATALOGUE.items() if kernel.real]


def with_libm(kernel, distort):
    return replace(kernel, evaluate=lambda *operands: distort(kernel.evaluate(*operands)))


def assert_same(found, expected):
    assert found.bits.tolist() == expected.bits.tolist()
    assert np.abs(found.residual - expected.residual).max() <= 2**-20 * 2**29
    at_power = np.isin(expected.bits % 2**31, np.arange(2, 255) << 23)
    assert (np.sign(found.residual) == np.sign(expected.residual))[at_power].all()


@pytest.mark.parametrize("name", REAL)
def test_this_hosts_libm_passes_the_audit(name):
    kernel = CATALOGUE[name]
    with mode.default_mode():
        assert estimator(kernel, kernel.real) is kernel.evaluate


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("factor", [1 + 2**-48, 1 - 2**-48])
def test_a_sloppy_libm_changes_nothing(name, factor, caplog):
    kernel = CATALOGUE[name]
    operands = next(sample(kernel, 2500, seed=1))
    sloppy = with_libm(kernel, lambda values: values * factor)
    assert_same(oracle.reference(sloppy, operands), oracle.reference(kernel, operands))
    assert not caplog.records


@pytest.mark.parametrize("name", REAL)
def test_a_broken_libm_is_noticed_and_not_used(name, caplog):
    kernel = CATALOGUE[name]
    operands = next(sample(kernel, 700, seed=1))
    broken = with_libm(kernel, lambda values: values * (1 + 2**-30))
    assert_same(oracle.reference(broken, operands), oracle.reference(kernel, operands))
    assert "not accurate enough" in caplog.text


@pytest.mark.parametrize("name", ["half", "ftz", "add", "exp", "ln", "packunorm", "frexpexp"])
def test_a_changed_mode_changes_nothing_and_is_put_back(name, changed_mode):
    kernel = CATALOGUE[name]
    operands = next(sample(kernel, 100_000, seed=1))
    expected = oracle.reference(kernel, operands)
    with changed_mode():
        found = oracle.reference(kernel, operands)
        assert not mode.is_default_mode()
    assert (found.bits == expected.bits).all()
    assert (found.residual == expected.residual).all()


def test_a_mode_that_cannot_be_reset_is_refused(changed_mode, monkeypatch):
    monkeypatch.setattr(mode, "is_default_mode", lambda: False)
    with changed_mode(), pytest.raises(SystemFailure, match="floating-point mode"):
        reference_of("half", 0x33C00000)
