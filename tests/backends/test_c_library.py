"""C libraries and C source as devices. The contract suite runs on glibc's libm too."""

import hashlib
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import column
from ulpmap import InputError, backends
from ulpmap.backends import Variant
from ulpmap.backends.build import build
from ulpmap.backends.c import compiler, functions
from ulpmap.backends.processor import processor_features, processor_name
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.exceptions import SystemFailure
from ulpmap.floats import F32
from ulpmap.floats.mode import is_default_mode
from ulpmap.reporting import replay
from ulpmap.sweeps import checkpoint

pytestmark = pytest.mark.usefixtures("libm")

HEADERS = "#include <fenv.h>\n#include <math.h>\n#include <stdlib.h>\n"
SAME = "float mine(float x) { return x; }"
MINE = "c:./libmine.so:mine"
#: So many lanes that every worker has some.
MANY = np.arange(0x3F80_0000, 0x3F82_0000, dtype=np.uint32)[None]


def make_library(text, name="libmine.so", *options):
    Path("mine.c").write_text(HEADERS + text)
    flags = ["-shared", "-fPIC", "-fno-builtin", "-frounding-math"]
    subprocess.run(["cc", *flags, "mine.c", "-o", name, *options, "-lm"], check=True)


def program_of(device, name):
    kernel = CATALOGUE[name]
    return build(backends.connect(device), [kernel], Variant()).programs[kernel]


@pytest.fixture(params=["native loop", "no compiler"])
def lose_compiler(request, monkeypatch):
    """Call this once the test's library is built."""
    return lambda: request.param == "no compiler" and monkeypatch.setenv("CC", "no-such-compiler")


@pytest.mark.parametrize(
    ("kernel", "names"),
    [
        ("ln", "logf"), ("absf", "fabsf"), ("powf", "powf"), ("fmaf", "fmaf"), ("rsq", "rsqrtf"),
        ("round", "rintf"), ("roundaway", "roundf"), ("roundeven", "roundevenf rintf"),
        ("ldexp", "ldexpf"), ("frexpexp", "frexpf"), ("lgamma", "lgammaf"), ("tanpi", "tanpif"),
        ("sqrtrelaxed", ""), ("bitcount", ""), ("minf", ""), ("sigmoid", ""), ("fract", ""),
    ],
)  # fmt: skip
def test_a_kernel_has_its_standard_names(kernel, names):
    assert functions.standard_names(CATALOGUE[kernel]) == tuple(names.split())


def test_a_library_never_answers_with_the_functions_of_its_dependencies():
    make_library("float sinhf(float x) { return expf(x); }")
    session = backends.connect("c:./libmine.so")
    assert [name for name, k in CATALOGUE.items() if session.supports(k, Variant())] == ["sinh"]
    with pytest.raises(InputError, match=r"does not define expf: it only links to .*libm"):
        backends.connect("c:./libmine.so:expf")


def test_a_library_that_calls_a_standard_name_gets_its_own_function():
    make_library("float expf(float x) { return 7; } float sinhf(float x) { return expf(x); }")
    assert program_of("c:./libmine.so", "sinh").run(column(1.0)[None]) == column(7.0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("c:./missing.so", "cannot load the C library: .*missing.so"),
        ("c:libmine.so:mine", "write c:./libmine.so:mine"),
        ("c:./libmine.so", "no function with a standard name"),
        ("c:./libmine.so:other", "exports no symbol other"),
        ("c:./libmine.so:", "expected c:LIBRARY or"),
        ("c:./mine.c:mine", "--source ./mine.c --entry mine"),
        ("c:libm.so.6:exp", "of doubles"),
        (f"{MINE} --kernel=ln", "exactly one --kernel"),
        (f"{MINE} --options=-O2", "built already"),
        (f"{MINE} --width=4", "widths are 1"),
        (f"{MINE} --dtype=f16", "--via-f32"),
        ("c", "needs code to run"),
    ],
)
def test_bad_usage_is_explained(cli, words, message):
    make_library(SAME)
    result = cli("capture", "--kernel=exp", "--device", *words.split())
    assert result.status == 2
    assert re.search(message, " ".join(result.err.split())), result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("float mine(float x) { return x +; }", r"mine\.c:1:"),
        ("double mine(double x) { return x; }", "found double"),
        ("typedef double real; real mine(float x) { return x; }", "must return float"),
        ("typedef double real; float mine(real x) { return x; }", r"mine must take \(float\)"),
        ("float mine(float);", "mine"),
        ("float mine(float a, float b) { return a; }", "to take 1 operand, as exp does; found 2"),
        ("float mine(void) { return 1; }", "to take 1 operand, as exp does; found 0"),
        ("float other(float x) { return x; }", "to define mine; found other$"),
        ("#define TWO float a, float b\nfloat mine(TWO) { return a; }", "too few arguments"),
        ("float other(float); float mine(float x) { return other(x); }", "symbol: other"),
    ],
)
def test_source_that_cannot_be_used_shows_why(text, message):
    Path("mine.c").write_text(text)
    with pytest.raises(InputError, match=message):
        ulpmap.capture(device="c", kernels=["exp"], source="mine.c", entry="mine")


def test_source_gets_its_options_and_the_headers_beside_it():
    Path("src").mkdir()
    Path("src/half.h").write_text("#define HALF 0.5f\n")
    Path("src/mine.c").write_text('#include "half.h"\nstatic float f(float x) { return x * BY; }')
    options = "-O2 -std=c99 -Wall -Wextra -Werror -fvisibility=hidden -DBY=HALF"
    ran = ulpmap.run(device="c", kernels=["ftz"], source="src/mine.c", entry="f", options=options)
    assert ran.stats.rows["diverged"].to_list() == [0]
    stated = ran.run.provenance
    assert (stated.options, stated.compiler, stated.form) == (options, compiler.version(), "user")
    assert replay.device_options(stated)[:2] == ["--device", "c"]


def test_one_symbol_is_judged_against_a_definition(cli):
    make_library("float mine(float x) { return x == 3 ? 0 : x * x; }")
    asked = ("--device", MINE, "--define=square=x*x", "--format=json")
    (live,) = [r for r in cli("explain", "square", "3", *asked).rows if r["what"] == "live"]
    assert live["value"] == "0.0"
    (row,) = cli("run", *asked, "--every=2.999:3.001").rows
    assert row["diverged"] == 1


def test_every_bit_of_a_nan_reaches_the_function_and_comes_back(lose_compiler):
    make_library(SAME)
    lose_compiler()
    nans = column(0x7F80_0001, 0xFFA5_C3E1, 0x7FC1_2345, 0x8000_0000, 1)
    assert program_of(MINE, "absf").run(nans[None]).tolist() == nans.tolist()


def test_without_a_compiler_every_signature_gives_the_same_bits(libm, monkeypatch):
    kernels = [
        CATALOGUE[name] for name in ("exp", "powf", "fmaf", "ldexp", "frexpmant", "frexpexp")
    ]

    def outputs():
        programs = build(backends.connect(libm), kernels, Variant()).programs
        return [programs[k].run(next(sample(k, 2000, 0))).tolist() for k in kernels]

    native = outputs()
    monkeypatch.setenv("CC", "no-such-compiler")
    assert outputs() == native
    with pytest.raises(SystemFailure, match="no-such-compiler cannot be run"):
        backends.connect("c")


@pytest.mark.slow
def test_a_sweep_needs_neither_a_compiler_nor_opencl(libm, pocl, monkeypatch, caplog):
    def swept():
        (row,) = ulpmap.sweep(device=libm, kernels=["ln"], range="1.02:1.03").rows.to_pylist()
        return row.pop("judged_on"), row

    def no_devices():
        raise SystemFailure("none is installed")

    judged_on, row = swept()
    monkeypatch.setenv("CC", "no-such-compiler")
    assert (judged_on, row) == swept() == ("device", row)
    assert "each lane is called from Python" in caplog.text
    monkeypatch.setattr("ulpmap.backends.opencl.devices", no_devices)
    assert swept() == ("host", row)
    assert "ln is judged on the host" in caplog.text


@pytest.mark.slow
def test_backward_steps_ignore_the_lanes_outside_the_range(pocl):
    swept = ulpmap.sweep(
        device="c", kernels=["sqrt"], expr="x == 1.125f ? 0 : sqrtf(x)", range="1.1201:1.1301"
    )
    assert swept.rows["backward_steps"].to_pylist() == [1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("*(volatile int *)0 = 1", "SIGSEGV"), ("abort()", "SIGABRT"), ("exit(0)", "status 0")],
)
def test_a_crash_names_its_input(lose_compiler, fault, cause):
    make_library(f"float mine(float x) {{ if (x == 0x1.02p0f) {fault}; return x; }}")
    lose_compiler()
    program = program_of(MINE, "absf")
    with pytest.raises(SystemFailure, match=rf"mine\(0x1.02p\+0\), .* 0x3f810000: .*{cause}"):
        program.run(MANY)
    assert program.run(MANY[:, :9]).tolist() == MANY[0, :9].tolist()


def test_a_crash_in_a_sweep_fails_only_its_kernel_and_only_inside_the_range(cli, pocl):
    make_library(
        "float fabsf(float x) { if (x == 1.0625f) abort(); return x; }"
        "float floorf(float x) { if (x < 1.01f || x > 1.1f) abort(); return 1; }"
    )
    words = "--device=c:./libmine.so --kernel=absf --kernel=floor --range=1.01:1.09 --format=json"
    result = cli("sweep", *words.split())
    assert (result.status, result.by_kernel["floor"]["diverged"]) == (3, 0)
    assert "fabsf(0x1.1p+0), with input bits 0x3f880000" in result.err


def test_a_crash_of_two_operands_names_both_in_the_exception():
    with pytest.raises(SystemFailure, match=r"\(inf, -inf\), .* 0x7f800000, 0xff800000: .*SIG"):
        ulpmap.capture(
            device="c", kernels=["add"], expr="x == -y && x > 1e38 * 9 ? (__builtin_trap(), x) : x"
        )


@pytest.mark.slow
def test_a_hang_names_its_input(cli):
    make_library("float mine(float x) { while (*(volatile float *)&x == 1.5f); return x; }")
    result = cli("capture", "--device", MINE, "--kernel=absf", "--every=1.49:1.51", "--timeout=3")
    assert result.status == 3
    assert "0x3fc00000: it made no progress for 3 s" in result.err


def test_a_crash_while_loading_is_reported():
    make_library("__attribute__((constructor)) static void start(void) { abort(); }" + SAME)
    with pytest.raises(SystemFailure, match="loading the library failed: it crashed with SIGABRT"):
        backends.connect(MINE)


@pytest.mark.slow
def test_every_lane_has_the_mode_that_loading_left_and_the_judge_does_not(lose_compiler, pocl):
    make_library(
        "__attribute__((constructor)) static void start(void) { fesetround(FE_UPWARD); }"
        "float mine(float x) { return x + 0x1p-40f; }"
    )
    lose_compiler()
    (row,) = ulpmap.sweep(device=MINE, kernels=["absf"], range="1:1.02").rows.to_pylist()
    assert (row["diverged"], row["max_ulp"], row["judged_on"]) == (row["lanes"], 1, "device")
    assert is_default_mode()


@pytest.mark.slow
def test_a_mode_that_one_call_leaves_behind_reaches_no_other(lose_compiler, pocl):
    make_library(
        "float mine(float x) { if (x == 0x1.02p0f) fesetround(FE_UPWARD); return x + 0x1p-40f; }"
    )
    lose_compiler()
    assert np.flatnonzero(program_of(MINE, "absf").run(MANY) != MANY[0]).tolist() == [0x10000]
    swept = ulpmap.sweep(device=MINE, kernels=["absf"], range="1.001:1.02")
    assert swept.rows["diverged"].to_pylist() == [1]


def test_a_function_may_keep_its_state_in_globals():
    make_library("static volatile float kept; float mine(float x) { kept = x; return kept; }")
    operands = np.tile(MANY, 9)
    assert np.array_equal(program_of(MINE, "absf").run(operands), operands[0])


@pytest.mark.slow
def test_a_run_records_its_library_and_a_rebuilt_one_continues_its_timeline(monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-AVX2")
    Path("libmine.so").symlink_to("libmine.so.1.2")
    runs = []
    for text in (SAME, "float mine(float x) { return -x; }"):
        make_library(text, "libmine.so.1.2")
        runs.append(ulpmap.capture(device=MINE, kernels=["absf"], every="1:1.0001").provenance)
    path = Path("libmine.so").absolute()
    before, after, digest = *runs, hashlib.sha256(path.read_bytes()).hexdigest()
    assert after.device == before.device == f"libmine.so:mine on {processor_name()}"
    assert before.driver != after.driver == f"libmine 1.2, sha256 {digest[:12]}"
    assert dict(after.labels) == {
        "library": str(path), "library_sha256": digest, "cpu_features": processor_features(),
        "glibc_tunables": "glibc.cpu.hwcaps=-AVX2",
    }  # fmt: skip
    assert "GCC" in after.compiler or "clang" in after.compiler
    assert ulpmap.history("regressions")["driver"].to_list() == [after.driver]
    assert f"c:{path}:mine" in replay.device_options(after)


@pytest.mark.slow
@pytest.mark.parametrize("rebuilt", ["libmine.so", "libhelper.so"])
def test_a_sweep_resumes_but_never_across_a_rebuilt_library(rebuilt, monkeypatch, caplog):
    texts = {
        "libhelper.so": "float helper(float x) { return x; }",
        "libmine.so": "float helper(float); float mine(float x) { return helper(x); }",
    }

    def make(name, extra=""):
        needs = ["-L.", "-lhelper", "-Wl,-rpath,$ORIGIN"] * (name == "libmine.so")
        make_library(texts[name] + extra, name, *needs)

    def interrupt(*_):
        raise KeyboardInterrupt

    def resumes():
        caplog.clear()
        with pytest.raises(KeyboardInterrupt):
            ulpmap.sweep(device=MINE, kernels=["absf"], range="1:1.001")
        return "resuming absf" in caplog.text

    caplog.set_level("INFO", "ulpmap")
    monkeypatch.setattr(checkpoint, "_INTERVAL_S", 0)
    monkeypatch.setattr("ulpmap.warehouse.RunWriter.commit", interrupt)
    for name in texts:
        make(name)
    assert [resumes(), resumes()] == [False, True]
    make(rebuilt, "int more = 1;")
    assert not resumes()


@pytest.mark.parametrize(
    "asked",
    [
        {"kernels": ["powf"], "lanes": 1 << 17},
        {"kernels": ["fmaf"], "lanes": 1 << 17},
        {"kernels": ["ldexp"], "lanes": 1 << 17},
        {"kernels": ["fmaf"], "lanes": 1 << 17, "dtype": "bf16", "via_f32": True},
    ],
    ids=["powf", "fmaf", "ldexp", "bf16 fmaf"],
)
@pytest.mark.slow
def test_a_search_gives_the_function_the_operands_that_the_judge_has(libm, pocl, asked):
    (row,) = ulpmap.sweep(device=libm, **asked).rows.to_pylist()
    assert row["judged_on"] == "device"
    assert row["max_ulp"] <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "error", "at"),
    [
        ("ln", 0.81766, "0x1.060106p+0"),
        ("log2", 0.75176, "0x1.0057f8p+0"),
        ("sin", 0.56070, "0x1.0c05ccp-1"),
    ],
)
def test_sweeps_of_glibc_find_its_published_largest_errors(libm, pocl, kernel, error, at):
    """The errors are from Arm's optimized-routines, whose code glibc uses for these functions."""
    found = " ".join([*platform.libc_ver(), "on", platform.machine()])
    if found != "glibc 2.36 on x86_64":
        pytest.skip(f"the figures are for glibc 2.36 on x86_64; found {found}")
    session = backends.connect(libm)
    labels = dict(session.device.labels)
    if "glibc_tunables" in labels or not {"fma", "avx2"} <= {*labels["cpu_features"].split()}:
        pytest.skip("the figures are for glibc's code that uses FMA, which may not run here")
    (row,) = ulpmap.sweep(device=session, kernels=[kernel]).rows.to_pylist()
    assert (row["lanes"], row["max_ulp"], row["incomparable"]) == (2**32, 1, 0)
    assert row["max_error"] == pytest.approx(error, abs=1e-5)
    assert np.abs(F32.values(np.array(row["worst_inputs"]))).tolist() == [float.fromhex(at)]
