from collections import Counter

import pytest

from support import ROOT
from ulpmap import InputError, catalogue
from ulpmap.catalogue import CATALOGUE


def test_it_has_the_probes_kernels_and_the_further_ones():
    kinds = Counter(kernel.kind for kernel in CATALOGUE.values())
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


def test_each_kernel_has_opencl_source_and_no_source_is_orphaned():
    folder = ROOT / "kernels" / "opencl"
    for form in ("standard", "judge"):
        assert {path.stem for path in (folder / form).iterdir()} == set(CATALOGUE)
    assert {path.stem for path in (folder / "native").iterdir()} < set(CATALOGUE)
