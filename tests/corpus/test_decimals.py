"""Decimals are read only where they name one float32."""

import json

import numpy as np
import pytest

from support import INF, ONE, bits, read
from ulpmap import InputError

HEADER = "kernel,input,output\n"
X = np.random.default_rng(1).uniform(-8, 8, 300).astype(np.float32)
SINES = np.sin(X.astype(np.float64)).astype(np.float32)


def table(form, kernel="sin", inputs=X, outputs=SINES):
    rows = (f"{kernel},{form(x)},{form(y)}\n" for x, y in zip(inputs, outputs, strict=True))
    return HEADER + "".join(rows)


def lanes_of(kernel, inputs, outputs):
    return [(kernel, bits(x), bits(y)) for x, y in zip(inputs, outputs, strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "value",
    [
        "1.2840254124023842", "0.10000000000000", "1.000000000000000056e-01", "16777217.0",
        "1.0000000000000002", "1.0e-50", "0x1.921fb54442d18p+1", "0x1p-150",
    ],
)  # fmt: skip
@pytest.mark.parametrize("layout", [HEADER + "exp,1.0,{}\n", "OBS|gpu|exp|0|{}|1.0\n"])
def test_float64_data_is_refused_by_name_or_rounded_on_request(corpus, layout, value):
    path = corpus(layout.format(value))
    with pytest.raises(InputError, match=r"float64 data.*--round-float64"):
        read(path)
    number = float.fromhex(value) if "p" in value else float(value)
    (lane,) = read(path, round_float64=True)[1]
    assert sorted(lane[1:]) == sorted([ONE, bits(number)])


@pytest.mark.parametrize(
    ("value", "rounded"), [("0x3ff0000000000001", ONE), ("1.0e300", INF), ("0x1p+200", INF)]
)
def test_other_signs_of_float64_are_named_too(corpus, value, rounded):
    path = corpus(f"{HEADER}exp,0x0,{value}\n")
    _, lanes, (reject,) = read(path)
    assert (lanes, "--round-float64" in reject.reason) == ([], True)
    assert read(path, round_float64=True)[1:] == ([("exp", 0, rounded)], [])


@pytest.mark.parametrize(
    "value",
    [
        "0.1", "0.100000", "0.10000000149012", "0.10000000149011612", "1.000000014901161194e-01",
        "123456790.0", "1.0e20", "1.2621775e-29", "1.4e-45", "3.4028235e38", "-0.0",
    ],
)  # fmt: skip
def test_a_decimal_that_its_nearest_float32_agrees_with_is_read(corpus, value):
    lane = ("ftz", ONE, bits(float(value)))
    assert read(corpus(f"{HEADER}ftz,1.0,{value}\n"))[1:] == ([lane], [])


@pytest.mark.parametrize(
    "form", [str, "{:.9g}".format, "{:.14f}".format, "{:.18e}".format, lambda x: repr(float(x))]
)
def test_enough_digits_give_every_lane(corpus, form):
    assert read(corpus(table(form)))[1:] == (lanes_of("sin", X, SINES), [])


@pytest.mark.parametrize("form", ["{:g}", "{:f}", "{:e}", "{:.7g}", "{:.3f}", "{:.2f}"])
def test_too_few_digits_are_refused_or_taken_on_request(corpus, form):
    path = corpus(table(form.format))
    with pytest.raises(InputError, match=r"too few digits.*%\.9g.*--round-float64"):
        read(path)
    assert len(read(path, round_float64=True)[1]) == len(X)


@pytest.mark.parametrize("form", ["{:.8g}", "{:.8f}", "{:.9f}"])
def test_where_a_few_values_lack_digits_only_their_lanes_are_set_aside(corpus, form):
    inputs = np.append(
        X, np.linspace(0.1, 0.12, 30, dtype=np.float32) ** np.float32(1 + ("f" in form))
    )
    outputs = np.sin(inputs.astype(np.float64)).astype(np.float32)
    _, lanes, rejects = read(corpus(table(form.format, "sin", inputs, outputs)))
    assert set(lanes) < set(lanes_of("sin", inputs, outputs))
    assert len(lanes) > 250
    assert "too few digits" in rejects[0].reason


@pytest.mark.parametrize(
    ("kernel", "inputs", "function"),
    [
        ("sin", np.arange(1, 200) / 100, np.sin),
        ("absf", np.round(X.astype(np.float64), 5), np.abs),
        ("double", np.round(X.astype(np.float64), 3), lambda x: 2 * x),
        ("sqrt", np.linspace(65, 99, 40), lambda x: np.sqrt(x) * (1 + 2e-7)),
        ("sin", np.arange(1.0, 12), lambda x: x / 10),
    ],
)
def test_round_numbers_are_not_taken_for_lost_digits(corpus, kernel, inputs, function):
    inputs = inputs.astype(np.float32)
    outputs = function(inputs.astype(np.float64)).astype(np.float32)
    text = table(str, kernel, inputs, outputs)
    assert read(corpus(text))[1:] == (lanes_of(kernel, inputs, outputs), [])


@pytest.mark.parametrize(
    ("kernel", "operand", "output"),
    [("sin", "0.0000001235", "0.0000001235"), ("exp", "-30.0", "0.0"), ("ln", "0.0", "-27.631021")],
)
def test_the_small_values_that_pandas_loses_in_json_are_set_aside(corpus, kernel, operand, output):
    rows = [
        ("sin", "1.257302165", "0.9512618184"),
        ("sin", "0.0", "0.0"),
        (kernel, operand, output),
    ]
    text = "".join(f'{{"kernel":"{k}","input":{x},"output":{y}}}\n' for k, x, y in rows)
    _, lanes, (reject,) = read(corpus(text))
    assert lanes == [("sin", bits(1.257302165), bits(0.9512618184)), ("sin", 0, 0)]
    assert (reject.line, "to_json loses small values" in reject.reason) == (3, True)


def test_a_flushed_output_in_full_json_is_kept(corpus):
    inputs, outputs = np.float32([0.25, -0.5, -100]), np.float32([1.2840254, 0.60653067, 0])
    rows = zip(inputs.tolist(), outputs.tolist(), strict=True)
    text = "".join(json.dumps({"op": "exp", "x": x, "out": y}) + "\n" for x, y in rows)
    assert read(corpus(text))[1:] == (lanes_of("exp", inputs, outputs), [])


@pytest.mark.parametrize("last", ["sin,1.0,0.84147096", "sin,1.0,42", "sqrt,4,2", "double,0.1,0.2"])
def test_a_typed_table_needs_no_last_line_break(corpus, last):
    _, lanes, rejects = read(corpus(f"{HEADER}sin,0.5,0.47942555\n{last}"))
    assert (len(lanes), rejects) == (2, [])


@pytest.mark.parametrize(
    "last", ["sin,1.0,0.8414", "sin,1.0,0", "exp,-30.0,9.357623", "sin,1.0,0.841470956"]
)
def test_a_last_decimal_that_is_the_start_of_the_right_one_is_set_aside(corpus, last):
    first = "sin,0.5,0.4794255495071411\n"
    _, lanes, (reject,) = read(corpus(HEADER + first + last))
    assert (len(lanes), "cut short" in reject.reason) == (1, True)


def test_three_lanes_are_enough_to_show_printfs_six_digits(corpus):
    rows = "exp,0.25,1.28403\nexp,0.5,1.64872\nexp,1,2.71828\n"
    with pytest.raises(InputError, match="6 significant digits"):
        read(corpus(HEADER + rows))
