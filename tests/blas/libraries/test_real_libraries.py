"""Netlib's BLAS, OpenBLAS and BLIS, under the bounds that BLAS promises; and other platforms."""

import ctypes
import platform
from types import SimpleNamespace

import pytest

import ulpmap
from support import ROOT, rows
from ulpmap.blas.libraries import builtin, cblas, library, scipy_blas
from ulpmap.routines import BLAS

KNOWN = ROOT / "docs" / "blas-known-failures.toml"


@pytest.fixture
def same_kernels_on_any_cpu(monkeypatch):
    """OpenBLAS reads these as it is loaded, which is in a child process."""
    if platform.machine() != "x86_64":
        pytest.skip("OpenBLAS's faults are known only for x86-64")
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")


@pytest.mark.slow
def test_netlib_passes_every_case(debian):
    done = ulpmap.fixtures(library=debian("libblas3"), thresholds="blas", store=False)
    done.require()
    assert done.rows["verdict"].to_pylist().count("pass") >= 23


@pytest.mark.slow
@pytest.mark.usefixtures("same_kernels_on_any_cpu")
@pytest.mark.parametrize("package", ["scipy", "libopenblas0-pthread"])
def test_openblas_has_only_its_known_failures_and_none_is_over_a_bound(debian, package):
    path = package if package == "scipy" else debian(package)
    done = ulpmap.fixtures(library=path, thresholds="blas", known_failures=KNOWN, timeout=300)
    done.require()
    assert done.library_version.startswith("OpenBLAS")
    assert rows("FROM fixture_runs WHERE problem = 'over'") == []


def test_a_library_is_found_by_its_name(debian):
    debian("libopenblas0-pthread")
    options = {"routines": ["sdot"], "case": "n=3,values=integers", "store": False}
    done = ulpmap.fixtures(library="libopenblas.so.0", **options)
    assert (done.passed, done.library) == (True, "libopenblas.so.0")


@pytest.mark.slow
def test_netlib_is_over_the_default_threshold_and_within_its_bound(cli, debian):
    case = "m=28,n=36,k=5,values=wide"
    asked = ("fixtures", "--library", debian("libblas3"), "--routine=sgemm", "--case", case)
    if platform.machine() == "x86_64":  # Elsewhere Debian's build fuses, and rounds differently.
        assert cli(*asked).status == 1
    assert cli(*asked, "--thresholds=blas").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("package", ["libblas64-3", "libblis64-4-serial"])
def test_a_library_with_64_bit_integers_gets_them(debian, package):
    """Negative strides and the arguments on the stack are those that a 32-bit call garbles."""
    routines = ["isamax", "sswap", "strmv"]
    done = ulpmap.fixtures(library=debian(package), routines=routines, runs=20, store=False)
    assert done.rows["failed"].to_pylist() == [0, 0, 0]
    assert not done.crashes


@pytest.mark.parametrize(
    ("package", "is_wide"),
    [("libblas3", False), ("libblas64-3", True), ("libblis64-4-serial", True)],
)
def test_the_width_of_a_librarys_integers_is_found(debian, package, is_wide):
    assert cblas.has_wide_integers(ctypes.CDLL(debian(package))) == is_wide


@pytest.mark.parametrize("exported", [(), ("cblas_sgemm",)], ids=["Windows", "macOS"])
def test_scipy_is_reached_by_its_pointers_without_its_own_cblas(monkeypatch, exported):
    monkeypatch.setattr(ctypes, "CDLL", lambda path: SimpleNamespace(**dict.fromkeys(exported)))
    opened = scipy_blas.load()
    monkeypatch.undo()
    assert opened.choices["layout"] == ("col",)
    functions = {name: opened.function(routine) for name, routine in BLAS.items()}
    assert [name for name, function in functions.items() if function is None] == ["sgemmtr"]
    for name in filter(functions.get, functions):
        sizes = "".join(f"{s.name}=5," for s in BLAS[name].scalars if s.name in "mnk")
        asked = {"routines": name, "case": f"{sizes}values=exact", "store": False}
        ulpmap.fixtures(library=functions, **asked).require()


def test_the_host_is_named_by_its_processor(monkeypatch):
    monkeypatch.setattr(library, "processor_name", lambda: "Apple M3 Max")
    done = ulpmap.fixtures(library="scipy", routines="scopy", case="n=1", store=False)
    assert done.provenance.device == "Apple M3 Max"


@pytest.mark.slow
@pytest.mark.parametrize("alignment", [4096, 16384])
def test_sub_buffers_have_the_alignment_that_the_device_asks_for(opencl, monkeypatch, alignment):
    origins, part = [], builtin.cl.Buffer.get_sub_region
    monkeypatch.setattr(builtin.cl.Device, "mem_base_addr_align", 8 * alignment)
    monkeypatch.setattr(
        builtin.cl.Buffer, "get_sub_region", lambda b, at, n: origins.append(at) or part(b, at, n)
    )
    asked = {"routines": "saxpy", "case": "n=70,incx=2", "store": False}
    ulpmap.fixtures(device=opencl.device.selector, **asked).require()
    assert origins == [alignment] * 2


@pytest.mark.slow
def test_our_kernels_pass_on_rusticl(rusticl):
    """It has no float64, and ends a loop after 65,535 iterations. These have the longest loops."""
    routines = ["snrm2", "sgemv", "strsv"]
    ulpmap.fixtures(device=rusticl, routines=routines, runs=5, timeout=300, store=False).require()
