from pathlib import Path

import pytest

import ulpmap

PADE = "x*(27+x*x)/(27+9*x*x)"
SCALAR = f"float my_tanh(float x) {{ if (x > 3) return 1; return {PADE}; }}"
VECTOR = f"floatN my_tanh(floatN x) {{ return {PADE}; }}"


def tanh(cli, pocl, command, *arguments):
    return cli(command, f"--device={pocl}", "--kernel=tanh", "--format=json", *arguments)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "sweep"])
def test_an_expression_and_a_function_of_either_kind_agree(cli, pocl, command):
    asked = (command, "--width=4", "--range=1:1.1")
    expected = tanh(cli, pocl, *asked, "--expr", PADE).rows
    assert 250_000 < expected[0]["max_ulp"] < 350_000
    for text, encoding in ((SCALAR, "utf-16"), (VECTOR, "utf-8")):
        Path("fast.cl").write_text(text, encoding)
        assert tanh(cli, pocl, *asked, "--source=fast.cl", "--entry=my_tanh").rows == expected
    stored = ulpmap.sql("SELECT form, source, source_hash FROM runs")
    assert stored["form"].to_list() == ["user"] * 3
    assert stored["source"].to_list() == [
        PADE,
        *(f"// entry: my_tanh\n{t}" for t in (SCALAR, VECTOR)),
    ]
    assert stored["source_hash"].n_unique() == 3


@pytest.mark.slow
def test_several_operands_are_x_y_and_z(pocl):
    unfused = ulpmap.run(device=pocl, kernels=["fmaf"], expr="(float)((double)x * y) + z")
    assert unfused.stats.rows["diverged"][0] > 0
    assert (
        ulpmap.run(device=pocl, kernels=["fmaf"], expr="fma(x, y, z)").stats.rows["diverged"][0]
        == 0
    )


@pytest.mark.slow
@pytest.mark.parametrize("command", ["capture", "sweep"])
def test_a_compile_error_shows_the_log(cli, pocl, warehouse, command):
    Path("fast.cl").write_text("float my_tanh(float x)\n{\n    return oops;\n}\n")
    result = tanh(cli, pocl, command, "--source=fast.cl", "--entry=my_tanh")
    assert (result.status, warehouse.exists()) == (2, False)
    assert "your source:3:12: use of undeclared identifier 'oops'" in result.err


@pytest.mark.parametrize("command", ["capture", "sweep"])
@pytest.mark.parametrize(
    "text",
    [
        "double f(double x) { return tanh(x); }",
        "static inline double\nf (float x) /* wide */\n{ return tanh(x); }",
        "float f(const double x) { return tanh(x); }",
        "doubleN f(doubleN x) { return tanh(x); }",
        "fn f(x: f32) -> f16 { return f16(x); }",
    ],
)
def test_a_function_of_another_float_type_is_refused(pocl, warehouse, command, text):
    Path("wide.cl").write_text(text)
    with pytest.raises(ulpmap.InputError, match=r"take and return float32; found (double|f16)"):
        getattr(ulpmap, command)(device=pocl, kernels=["tanh"], source="wide.cl", entry="f")
    assert not warehouse.exists()


@pytest.mark.slow
@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize(
    ("kernel", "text"),
    [
        ("tanh", "typedef double real; real f(real x) { return tanh(x); }"),
        ("cvtint", "float f(float x) { return trunc(x); }"),
    ],
)
def test_a_result_that_would_be_converted_is_refused(pocl, kernel, text, width):
    Path("wide.cl").write_text(text)
    with pytest.raises(ulpmap.InputError, match="does not return float32"):
        ulpmap.capture(device=pocl, kernels=[kernel], source="wide.cl", entry="f", width=width)


@pytest.mark.parametrize(
    ("kernel", "text"),
    [
        ("sqrt", "double g(double x) { return sqrt(x); } float f(float x /* double */) {"
                 " return g(x); }"),
        ("cvtint", "int f(float x) { return convert_int_sat(x); }"),
    ],
)  # fmt: skip
def test_a_function_may_compute_in_any_type(pocl, kernel, text):
    Path("mine.cl").write_text(text)
    asked = {"kernels": [kernel], "source": "mine.cl", "entry": "f", "every": "1:1.001"}
    run = ulpmap.capture(device=pocl, width=4, **asked)
    assert (run.lanes, ulpmap.diff(run).differences) == (8390, 0)


@pytest.mark.slow
def test_source_that_prints_or_crashes_does_so_in_a_child(cli, pocl):
    Path("wild.cl").write_text(
        'float talks(float x) { printf("chatter"); return tanh(x); }\n'
        "float crashes(float x) { return *(volatile global float *)(size_t)(x != 1234.5f); }\n"
    )
    asked = ("capture", "--lanes=8", "--source=wild.cl")
    talks = tanh(cli, pocl, *asked, "--entry=talks")
    assert (talks.status, talks.rows[0]["lanes"], "chatter" in talks.err) == (0, 8, True)
    crashes = tanh(cli, pocl, *asked, "--entry=crashes")
    assert (crashes.status, crashes.out, "SIGSEGV" in crashes.err) == (3, "", True)
