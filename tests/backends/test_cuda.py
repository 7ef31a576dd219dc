"""What is particular to CUDA. Compiling needs only CuPy and NVRTC; the rest needs a GPU."""

import re
import subprocess

import numpy as np
import pytest

import ulpmap
from released_kernels import RELEASED
from support import column, command
from ulpmap import InputError, SystemFailure
from ulpmap.backends import UserSource, Variant
from ulpmap.backends.sweep_sources import Geometry, JudgeParts
from ulpmap.catalogue import CATALOGUE, Catalogue
from ulpmap.catalogue.inputs import blocks, sample
from ulpmap.exceptions import BuildError
from ulpmap.floats import BF16, E4M3, E5M2, F16, F32
from ulpmap.sweeps.plan import Plan

pytest.importorskip("cupy", reason="CuPy is not installed")

from ulpmap.backends.cuda import compiler, headers, source

GEOMETRY = Geometry(blocks=1)
NATIVE = {"sin", "cos", "tan", "exp", "exp10", "ln", "log2", "log10", "powf", "divf", "tanh"}
NARROW = pytest.mark.parametrize("dtype", [F16, BF16, E4M3, E5M2], ids=lambda dtype: dtype.name)
EVERY_STEP = (
    "mine=-x if isnan(x) or isinf(y) and not signbit(z) else inf if x <= y < z == 1 else pi"
)
CLASHING = """
#define N 3
typedef unsigned long uint;
float clamp(float x) { return fminf(x, 1.0f); }
__device__ float apply(float x) { float local = clamp(x), global = N; return local * global; }
"""


@pytest.fixture(scope="module")
def nvrtc():
    try:
        compiler.version()
    except RuntimeError as missing:
        pytest.skip(f"CuPy does not find NVRTC: {missing}")


def ptx(text, options=""):
    return compiler.build(text, "compute_80", options).decode()


def program(session, name, **variant):
    (built,) = session.compile([CATALOGUE[name]], Variant(**variant)).values()
    return built


def swept(name, **keywords):
    (row,) = ulpmap.sweep(device="cuda", kernels=[name], **keywords).rows.to_pylist()
    return row


def having(variant):
    return [kernel for kernel in CATALOGUE.values() if source.has_form(kernel, variant)]


def test_it_lacks_only_tanpi_and_has_the_intrinsics():
    assert RELEASED - {kernel.name for kernel in having(Variant())} == {"tanpi"}
    assert {kernel.name for kernel in having(Variant(native=True))} & RELEASED == NATIVE


@pytest.mark.parametrize("variant", [Variant(), Variant(native=True)], ids=lambda v: v.form)
def test_every_function_compiles(nvrtc, variant):
    assert_compiles([source.capture(kernel, variant) for kernel in having(variant)])


def assert_compiles(texts):
    images = compiler.build_each(texts, "sm_80")
    assert [image for image in images if isinstance(image, BuildError)] == []


@NARROW
def test_every_form_in_a_narrow_type_compiles(nvrtc, dtype):
    kernels = Catalogue.of(dtype, EVERY_STEP).kernels.values()
    standard, native = (
        {k.name: source.capture(k, variant) for k in kernels if source.has_form(k, variant)}
        for variant in (Variant(), Variant(native=True))
    )
    if dtype.width == 8:
        assert (set(standard), set(native)) == ({"cast", "cast_sat"}, set())
    else:
        assert {"cast", "cast_sat", "exp", "divf", "fmaf", "silu", "mine"} < standard.keys()
        assert (set(native), "erf" in standard) == ({"tanh"}, False)
    assert_compiles([*standard.values(), *native.values()])


@NARROW
def test_via_f32_compiles_with_no_header(nvrtc, dtype):
    kernels = Catalogue.of(dtype, EVERY_STEP).select(["cast_sat", "erf", "ldexp", "gelu"])
    texts = [source.capture(kernel, Variant(via_f32=True)) for kernel in kernels]
    assert not any("#include" in text for text in texts)
    assert_compiles(texts)


@NARROW
def test_a_narrow_sweep_compiles(nvrtc, dtype):
    kernels = Catalogue(dtype).select(["cast", "divf"])
    asked = [(k, v) for k in kernels for v in (Variant(), Variant(via_f32=True))]
    assert_compiles([source.subject(*each, GEOMETRY) for each in asked if source.has_form(*each)])


@pytest.mark.parametrize(
    ("dtype", "kernel", "expr", "is_taken"),
    [
        (F16, "exp", "hexp(x)", True),
        (F16, "exp", "expf(x)", False),
        (F16, "ldexp", "__float2half(ldexpf(x, y))", True),
        (BF16, "add", "x + y", True),
        (BF16, "add", "__half(x + y)", False),
        (BF16, "cast", "__float2bfloat16_rz(x)", True),
        (BF16, "cast", "__float_as_uint(x) >> 16", True),
        (BF16, "cast", "x", False),
        (E4M3, "exp", "__nv_fp8_e4m3(expf(float(x)))", True),
        (E4M3, "exp", "__nv_fp8_e5m2(expf(float(x)))", False),
        (E4M3, "exp", "x.__x", False),
        (F32, "ldexp", "ldexpf(x, y)", True),
        (F32, "ldexp", "ldexp((double)x, y)", False),
    ],
)
def test_your_code_must_return_the_narrow_type(nvrtc, dtype, kernel, expr, is_taken):
    text = source.capture(Catalogue(dtype).named(kernel), Variant(user=UserSource(expr)))
    (image,) = compiler.build_each([text], "sm_80")
    assert isinstance(image, bytes) if is_taken else "user_result.cu" in str(image)


def test_a_16_bit_function_uses_the_16_bit_instruction(nvrtc):
    assert "fma.rn.f16" in ptx(source.capture(Catalogue(F16).named("fmaf"), Variant()))
    native = source.capture(Catalogue(F16).named("tanh"), Variant(native=True))
    assert "tanh.approx.f16" in ptx(native)


def test_missing_headers_are_named(monkeypatch):
    monkeypatch.setattr(headers, "folder", lambda: None)
    with pytest.raises(SystemFailure, match=r"cuda_bf16\.h.*nvidia-cuda-runtime.*--via-f32"):
        source.capture(Catalogue(BF16).named("exp"), Variant())


@pytest.mark.parametrize(
    ("kernel", "result", "is_taken"),
    [
        ("floor", "float", True),
        ("floor", "double", False),
        ("cvtint", "int", True),
        ("cvtint", "unsigned", True),
        ("cvtint", "float", False),
    ],
)
def test_a_result_that_would_be_converted_does_not_compile(nvrtc, kernel, result, is_taken):
    user = UserSource(f"typedef {result} T; T f(float x) {{ return x; }}", "f")
    (image,) = compiler.build_each([source.capture(CATALOGUE[kernel], Variant(user=user))], "sm_80")
    assert isinstance(image, bytes) if is_taken else "your function must return" in str(image)


@pytest.mark.slow
def test_every_sweep_and_judge_compiles(nvrtc):
    subjects = [source.subject(kernel, Variant(), GEOMETRY) for kernel in having(Variant())]
    unary = [kernel for kernel in having(Variant()) if kernel.arity == 1]
    fused = [source.fused(k, Variant(), GEOMETRY, JudgeParts.fused_with(k, False)) for k in unary]
    for kernel in (CATALOGUE["exp"], CATALOGUE["tan"]):
        fused.append(source.fused(kernel, Variant(), GEOMETRY, JudgeParts.fused_with(kernel, True)))
    searches = [source.search(k, GEOMETRY) for k in CATALOGUE.values() if k.arity > 1]
    judge = source.judge(GEOMETRY, JudgeParts(is_fused=False, has_verdicts=False))
    images = compiler.build_each([*subjects, *fused, judge], "sm_80")
    images += compiler.build_each(searches, "sm_80", compiler.FLOAT64_OPTIONS)
    assert [image for image in images if isinstance(image, BuildError)] == []


def test_the_compiler_is_told_to_flush_only_when_asked(nvrtc):
    text = source.capture(CATALOGUE["ftz"], Variant())
    assert ".ftz" not in ptx(text)
    assert ".ftz" in ptx(text, "--ftz=true")


@pytest.mark.parametrize("target", ["compute_80", "sm_80"])
def test_code_built_with_other_options_is_never_reused(nvrtc, target):
    """NVRTC has a cache wherever there is a driver."""
    text = source.capture(CATALOGUE["sin"], Variant())
    assert compiler.build(text, target) != compiler.build(text, target, "--use_fast_math")


def test_a_search_keeps_each_float64_rounding(nvrtc):
    text = source.search(CATALOGUE["hypot"], GEOMETRY)
    assert "fma.rn.f64" in ptx(text)
    assert "fma.rn.f64" not in ptx(text, compiler.FLOAT64_OPTIONS)


@pytest.mark.slow
def test_the_judge_has_no_floating_point_instruction_for_an_option_to_change(nvrtc):
    text = source.judge(GEOMETRY, JudgeParts(is_fused=False, has_verdicts=False))
    assert ptx(text) == ptx(text, "--use_fast_math")
    assert not re.search(r"\.f(32|64)\b", ptx(text))


def test_a_gpu_newer_than_the_compiler_gets_ptx(nvrtc):
    assert compiler.target_for(80) == "sm_80"
    newest = compiler.target_for(990)
    assert newest.startswith("compute_")
    assert b".entry probe" in compiler.build(source.read("probe.cu"), newest)


@pytest.mark.parametrize("options", ["--bogus", "-DOPEN='quote", "-dlto"])
def test_bad_options_are_refused(nvrtc, options):
    with pytest.raises(InputError, match="options"):
        compiler.build(source.read("probe.cu"), "sm_80", options)


def test_the_log_names_the_line_of_your_source(nvrtc):
    user = UserSource("float f(float x)\n{\n    return no_such_name;\n}", "f")
    with pytest.raises(BuildError, match=r'your source\(3\).*"no_such_name" is undefined'):
        ptx(source.capture(CATALOGUE["tanh"], Variant(user=user)))


def test_your_names_do_not_clash_with_ulpmaps(nvrtc):
    variant = Variant(user=UserSource(CLASHING, "apply"))
    code = ptx(source.subject(CATALOGUE["tanh"], variant, GEOMETRY))
    assert "min.f32" in code
    assert "0f40400000" in code  # N is 3.


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [2, F32.sign | 2, 0x400000]),
        ("--ftz=true", [0, F32.sign, 0]),
        ("--use_fast_math", [0, F32.sign, 0]),
    ],
)
def test_subnormals_survive_unless_flushing_is_asked_for(cuda, options, expected):
    operands = np.array([[4, F32.sign | 4, 0x800000]], np.uint32)
    assert program(cuda, "ftz", options=options).run(operands).tolist() == expected


def test_in_a_sweep_the_options_reach_the_function_and_not_its_judge(cuda, caplog):
    assert swept("ftz")["diverged"] == 0
    # Every nonzero operand under 2^-125 but the least, whose half rounds to zero.
    assert swept("ftz", options="--use_fast_math")["diverged"] == 2 * (2**24 - 2)
    assert "judged on the host" not in caplog.text


@pytest.mark.parametrize("name", sorted(NATIVE))
def test_a_native_form_is_what_fast_math_uses(cuda, name):
    operands = next(sample(CATALOGUE[name], 4096, seed=0))

    def outputs(**variant):
        return program(cuda, name, **variant).run(operands).tolist()

    assert outputs(native=True, options="--ftz=true") == outputs(options="--use_fast_math")
    assert outputs(native=True) != outputs()


def test_your_expression_takes_its_operands_in_order(cuda):
    built = program(cuda, "fmaf", user=UserSource("x / y - z"))
    operands = np.array([column(8.0), column(2.0), column(1.0)])
    assert built.run(operands).tolist() == column(3.0).tolist()


def test_one_wrong_input_of_your_source_is_caught_and_named(cuda, tmp_path):
    path = tmp_path / "nearly.cu"
    path.write_text("float f(float x) { return __float_as_uint(x) == 0xbf8abcde ? x : fabsf(x); }")
    row = swept("absf", source=path, entry="f")
    assert (row["lanes"], row["diverged"], row["worst_inputs"]) == (2**32, 1, [0xBF8ABCDE])


def test_a_sweep_gives_the_bits_that_a_capture_does(cuda):
    kernel = CATALOGUE["powf"]
    (sweeper,) = cuda.compile_sweeps([kernel], Variant(), 1, has_verdicts=False).values()
    spec = Plan.of(kernel, None, 1 << 26, 1, 0).specs[:1]
    offsets = np.arange(spec["first"][0], spec["last"][0] + 1, dtype=np.uint32)
    expected = program(cuda, "powf").run(blocks.operands(spec, offsets, 2))
    assert np.array_equal(sweeper.outputs(spec)[0, offsets], expected)


def test_an_unwritten_output_is_a_failure(cuda, monkeypatch):
    read = source.read
    monkeypatch.setattr(source, "read", lambda path: read(path).replace("< count", "< count - 1"))
    with pytest.raises(SystemFailure, match="unwritten"):
        program(cuda, "floor").run(column(1.5, 2.5)[None])


@pytest.mark.parametrize("job", ["capture", "sweep"])
def test_a_kernel_that_faults_ends_the_command_with_no_traceback(cuda, job):
    """In a process of its own, since no CUDA call works afterwards."""
    asked = command(job, "--device=cuda", "--kernel=sin", "--expr=(__trap(), x)")
    done = subprocess.run(asked, capture_output=True, text=True)
    assert (done.returncode, done.stdout, "CUDA failed" in done.stderr) == (3, "", True)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("option", "message"),
    [("--width=4", "a width of 1"), ("--options=-bogus", "-bogus"), ("--expr=nope(x)", "nope")],
)
def test_a_bad_variant_is_refused(cuda, cli, option, message):
    result = cli("capture", "--device=cuda", "--kernel=sin", option)
    assert (result.status, message in result.err) == (2, True)


def test_a_run_records_its_compiler_and_launch_size(cuda):
    stated = ulpmap.capture(device="cuda", kernels=["sin"], lanes=8).provenance
    assert (stated.language, stated.launch_size) == ("cuda-c", 128)
    assert stated.compiler == "NVRTC {}.{} {}".format(*compiler.version(), cuda.target)
