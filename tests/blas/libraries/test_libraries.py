"""Our kernels and OpenBLAS, as they are and with faults planted."""

import shlex

import numpy as np
import pytest
from scipy.linalg import cython_blas

import ulpmap
from support import rows
from ulpmap.blas.libraries import builtin, open_library
from ulpmap.routines import BLAS


def stated(failure):
    return dict(item.split("=") for item in failure.case.split(","))


def plant(monkeypatch, *changes):
    text = builtin.source()
    for right, wrong in changes:
        assert text.count(right) == 1
        text = text.replace(right, wrong)
    monkeypatch.setattr(builtin, "source", lambda: text)


@pytest.mark.slow
def test_all_24_kernels_pass_and_are_compiled_once(opencl, monkeypatch):
    builds, build = [], builtin.build
    monkeypatch.setattr(builtin, "build", lambda *given: builds.append(1) or build(*given))
    done = ulpmap.fixtures(device=opencl.device.selector, store=False)
    done.require()
    assert [(row["verdict"], row["runs"]) for row in done.rows.to_pylist()] == [("pass", 100)] * 24
    assert len(builds) == 1


def test_a_shared_library_is_found_by_its_path():
    ulpmap.fixtures(
        library=cython_blas.__file__, routines="strsm", case="m=9,n=5", store=False
    ).require()


# The routine, the right text and the wrong, the problem, and what the shrunk case must state.
FAULTS = {
    "an ignored stride": (
        "sdot", "sum += x[at(i, n, incx)] * y[at(i, n, incy)]", "sum += x[i] * y[at(i, n, incy)]",
        "nan", {"n": "2", "incx": "2", "incy": "1"},
    ),
    "a dropped last element": (
        "scopy", "if (i < n) y[at(i, n, incy)] = x", "if (i < n - 1) y[at(i, n, incy)] = x",
        "unwritten", {"n": "1", "incx": "1", "incy": "1"},
    ),
    "a dropped tail of a later work-group": (
        "sswap", "if (i >= n) return;\n    float old_x",
        "if (i >= n || (n > 64 && i >= n / 64 * 64)) return;\n    float old_x", "over", {"n": "65"},
    ),
    "a write into a gap": (
        "sscal", "if (i < n) x[i * incx] *= alpha", "if (i <= (n - 1) * incx && n) x[i] *= alpha",
        "touched", {"n": "2", "incx": "2"},
    ),
    "the wrong triangle": (
        "ssyr", "(uplo, i, j) || alpha == 0) return;\n    a[", "('U', i, j) || !alpha) return; a[",
        "touched", {"n": "2", "uplo": "L", "lda": "2"},
    ),
    "C read at beta = 0": (
        "sgemm", "*out = beta == 0 ? alpha * sum : ", "*out = ",
        "nan", {"m": "1", "n": "1", "k": "1", "alpha": "1", "beta": "0"},
    ),
    "the last index on a tie": ("isamax", "? min(i, j)", "? max(i, j)", "over", {"n": "2"}),
    "operands rounded to 10 bits": (
        "saxpy", "+= alpha * x[at(i, n, incx)];",
        "+= alpha * as_float((as_uint(x[at(i, n, incx)]) + 0x1000) & 0xffffe000);",
        "over", {"n": "1", "alpha": "1", "incx": "1"},
    ),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught_shrunk_and_replayed(fault, cli, opencl, monkeypatch):
    routine, _, _, problem, smallest = FAULTS[fault]
    # All at once, so that the driver's cache serves each of these tests.
    plant(monkeypatch, *(changes[1:3] for changes in FAULTS.values()))
    done = ulpmap.fixtures(device=opencl.device.selector, routines=routine, store=False)
    assert not done.passed
    failure = next(f for f in done.failures if f.problem == problem)
    assert failure.origin.startswith("random")
    assert failure.confirmed
    assert smallest.items() <= stated(failure).items()
    replayed = cli(*shlex.split(failure.replay)[1:])
    assert replayed.status == 1
    assert failure.detail in replayed.out


@pytest.mark.slow
@pytest.mark.parametrize(("fused", "cancelled"), [(True, 2.0**-24), (False, 0)])
def test_fused_and_unfused_saxpy_both_pass(fused, cancelled):
    def saxpy(alpha, x, incx, y, incy, **_):
        if alpha:
            wide = np.float64 if fused else np.float32
            y[::incy] = wide(alpha) * x[::incx].astype(wide) + y[::incy]

    ulpmap.fixtures(library={"saxpy": saxpy}, runs=300).require()
    ((bits,),) = rows("SELECT output_bits['y'] FROM fixture_runs WHERE name = 'cancellation'")
    assert np.array(bits, np.uint32).view(np.float32) == cancelled


@pytest.mark.slow
def test_only_the_identity_probe_sees_tf32_that_is_used_at_large_sizes_alone():
    right = open_library("scipy", None, "").function(BLAS["ssymm"])

    def ssymm(**given):
        if min(given["m"], given["n"]) > 200:
            given["b"] = (given["b"].view(np.uint32) & 0xFFFFE000).view(np.float32)
        right(**given)

    done = ulpmap.fixtures(library={"ssymm": ssymm}, runs=10, store=False)
    (failure,) = done.failures
    assert failure.origin == "the directed case 'identity of order 256'"
    assert (stated(failure)["m"], stated(failure)["n"]) == ("201", "201")


def with_sizes(test):
    return lambda given: all(test(given[size]) for size in "mnk")


# The routine, when its fault shows, and what it then takes its arguments to be.
RARE_FAULTS = {
    "a long vector's tail": ("isamax", lambda g: g["n"] > 64, lambda g: {"n": g["n"] // 4 * 4}),
    "a sum cut short": ("sdot", lambda g: g["n"] > 4096, lambda g: {"n": 4096}),
    "whole tiles": ("sgemm", with_sizes(lambda n: n and n % 16 == 0), lambda g: {"alpha": 1}),
    "one combination of choices": (
        "sgemm", with_sizes(lambda n: n > 64),
        lambda g: {"alpha": 1} if g["transa"] == g["transb"] == "T" else {},
    ),
    "C read for an empty sum": (
        "sgemm", lambda g: g["k"] == g["beta"] == 0, lambda g: {"beta": np.float32(1e-45)},
    ),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("fault", RARE_FAULTS)
def test_directed_cases_catch_what_random_ones_seldom_reach(fault, opencl):
    name, shows, mistaken = RARE_FAULTS[fault]
    right = open_library("builtin", opencl.device.selector, "")

    def wrong(**given):
        return right.function(BLAS[name])(**given | (mistaken(given) if shows(given) else {}))

    done = ulpmap.fixtures(library={name: wrong}, routines=name, runs=1, store=False)
    assert done.rows["directed_failed"][0].as_py() > 0


@pytest.mark.slow
def test_flushing_shows_only_when_subnormals_are_asked_for(pocl):
    asked = {"device": pocl, "routines": ["saxpy", "sgemv"], "runs": 40, "store": False}
    ulpmap.fixtures(subnormals=True, **asked).require()
    ulpmap.fixtures(options="-cl-denorms-are-zero", **asked).require()
    flushing = ulpmap.fixtures(options="-cl-denorms-are-zero", subnormals=True, **asked)
    assert flushing.rows["verdict"].to_pylist() == ["fail", "fail"]
