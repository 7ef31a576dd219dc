import pickle
from collections import Counter

import pytest

from released_kernels import RELEASED
from support import ROOT
from ulpmap import InputError, catalogue
from ulpmap.catalogue import CATALOGUE


def test_it_has_every_kernel_of_the_first_release():
    kinds = Counter(CATALOGUE[name].kind for name in RELEASED)
    assert kinds == {"exact": 26, "approximate": 35, "integer": 12}


def test_each_name_finds_its_own_kernel():
    for kernel in CATALOGUE.values():
        assert {catalogue.find(name) for name in (kernel.name, *kernel.aliases)} == {kernel}


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("log", "ln"),
        ("RSQRT", "rsq"),
        ("arcsin", "asin"),
        ("sinf", "sin"),
        ("erff", "erf"),
        ("rint", "roundeven"),
        ("roundf", "roundaway"),
    ],
)
def test_c_and_numpy_names_are_aliases(alias, name):
    assert catalogue.find(alias).name == name


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean tanh"):
        catalogue.select(["tanhh"])


def test_a_kernel_is_pickled_by_name():
    assert all(pickle.loads(pickle.dumps(kernel)) is kernel for kernel in CATALOGUE.values())


def test_the_declarations_name_exactly_the_per_kernel_files_that_exist():
    folder = ROOT / "kernels" / "opencl"
    declared = {text for k in CATALOGUE.values() for text in (k.code.opencl, k.code.float64)}
    files = {path for form in ("standard", "search") for path in (folder / form).iterdir()}
    files -= {folder / "search" / name for name in ("float64.cl", "reference.cl", "spans.cl")}
    assert files == {folder / text for text in declared if text.endswith(".cl")}


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_kernel_declares_only_what_a_sweep_can_use(name):
    kernel = CATALOGUE[name]
    ways = kernel.formula, kernel.expression, kernel.is_staircase, kernel.repeats
    assert any(ways) == (kernel.arity == 1)
    assert not kernel.code.float64_side or (kernel.real.side and kernel.arity > 1)
