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


@pytest.mark.parametrize("command", ["capture", "sweep"])
def test_a_compile_error_shows_the_log(cli, pocl, warehouse, command):
    Path("fast.cl").write_text("float my_tanh(float x)\n{\n    return oops;\n}\n")
    result = tanh(cli, pocl, command, "--source=fast.cl", "--entry=my_tanh")
    assert (result.status, warehouse.exists()) == (2, False)
    assert "your source:3:12: use of undeclared identifier 'oops'" in result.err
