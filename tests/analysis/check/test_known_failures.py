"""A known failure excuses the failure that it describes, and no other."""

from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import INF, NAN, ONE, SIGN
from ulpmap import InputError

RIGHT = ("sqrt", 4.0, 2.0)
KNOWN = [("tanh", INF, ONE - 1), ("tanh", SIGN | INF, SIGN | ONE - 1)]
NEW = [("tanh", 0.5, NAN), ("tanh", 1.0, 1e6)]


def known_file(*entries, kernel="tanh"):
    opening = f'[[failure]]\ndevice = "*"\nkernels = ["{kernel}"]\n'
    Path("known.toml").write_text("".join(f"{opening}{entry}\n" for entry in entries))
    return "known.toml"


def row_of(run, *entries, kernel="tanh"):
    known = known_file(*entries, kernel=kernel)
    rows = ulpmap.check(run, profile="opencl-full", known_failures=known).rows.to_dicts()
    return next(row for row in rows if row["kernel"] == kernel)


@pytest.mark.slow
@pytest.mark.parametrize(
    "entry",
    [
        'inputs = ["inf", "-inf"]',
        "inputs = [inf, -inf]",
        'inputs = [["0x7f800000"], ["0xff800000"]]',
        'inputs = ["10:", ":-10"]',
        "max_error = 1",
    ],
)
def test_an_entry_excuses_its_own_lanes_and_no_new_bug(corpus, entry):
    assert row_of(corpus([RIGHT, *KNOWN]), entry)["verdict"] == "known_failure"
    for new in NEW:
        row = row_of(corpus([RIGHT, *KNOWN, new]), entry)
        assert (row["verdict"], row["note"]) == (
            "fail",
            "no known failure covers 1 of its violations",
        )


def test_a_named_input_may_not_get_worse(corpus):
    entry = 'inputs = ["inf"]\nmax_error = 1'
    outputs = ONE - 1, ONE - 2, NAN
    verdicts = [row_of(corpus([("tanh", INF, out)]), entry)["verdict"] for out in outputs]
    assert verdicts == ["known_failure", "fail", "fail"]


def test_the_new_failure_is_shown_though_the_known_one_is_worse(corpus):
    row = row_of(corpus([("tanh", INF, NAN), ("tanh", 1.0, 0.75)]), 'inputs = ["inf"]')
    assert (row["verdict"], row["worst_inputs"]) == ("fail", [ONE])


def test_inputs_of_several_operands(corpus):
    run = corpus([("powf", 0xFFC00001, 0.0, NAN), ("powf", 2.0, 3.0, 7.0)])
    both = 'inputs = [["nan", 0], [2.0, "1:4"]]'
    assert row_of(run, both, kernel="powf")["verdict"] == "known_failure"
    assert row_of(run, both.replace('"nan", 0', '0, "nan"'), kernel="powf")["verdict"] == "fail"


def test_each_lane_goes_to_the_last_entry_that_covers_it(corpus):
    run = corpus([*KNOWN, NEW[0]])
    first, second = 'inputs = [inf, -inf]\nreason = "one"', 'inputs = [0.5]\nreason = "two"'
    assert row_of(run, first, second)["note"] == "two; one"
    assert row_of(run, "", "most_violations = 2")["verdict"] == "fail"


def test_an_entry_with_no_limits_shows_the_worst_lane_that_it_excused(cli, corpus):
    known = known_file("most_violations = 2")
    result = cli("check", corpus([RIGHT, *NEW]), "--profile=opencl-full", "--known-failures", known)
    assert result.status == 0
    assert "excused:\n  tanh(0x3f000000 0.5) = 0x7fc00000 nan" in result.out


@pytest.mark.slow
def test_a_limited_entry_does_not_excuse_a_kernel_that_did_not_run(pocl, plant_code):
    plant_code("tanh", opencl="not OpenCL")
    run = ulpmap.capture(device=pocl, kernels=["ceil", "tanh"], lanes=8)
    verdicts = [row_of(run, entry)["verdict"] for entry in ("", "most_violations = 2")]
    assert verdicts == ["known_failure", "fail"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last_wrong", "entry", "verdict"),
    [
        (1.0, "inputs = [1.0]", "known_failure"),
        (1.0005, "inputs = [1.0]", "fail"),
        (1.0005, "max_error = 200", "known_failure"),
        (1.0005, "max_error = 50", "fail"),
    ],
)
def test_a_sweep_is_excused_only_by_what_it_stored(last_wrong, entry, verdict):
    def device(x):
        steps = np.where(x == 1, 100, 20) * (x <= last_wrong)
        return (ulpmap.reference("tanh", x).view(np.uint32) + steps.astype(np.uint32)).view("f4")

    swept = ulpmap.sweep(device=device, kernels=["tanh"], range="1:1.001", profile="opencl-full")
    assert row_of(swept.run, entry)["verdict"] == verdict


@pytest.mark.parametrize(
    ("kernel", "entry", "words"),
    [
        ("tanh", "inputs = []", "empty list"),
        ("tanh", "inputs = [0x7f800000]", '"0x7f800000" in quotes'),
        ("tanh", 'inputs = ["one"]', "expected a decimal"),
        ("powf", "inputs = [1.0, 2.0]", "list of 2 operand"),
        ("tanh", "max_error = nan", "finite number"),
        ("tanh", 'max_error = "1"', "max_error, expected a number; found '1'"),
        ("bitcount", "max_error = 1", "have no error"),
    ],
)
def test_a_mistake_in_an_entry_is_refused(corpus, kernel, entry, words):
    with pytest.raises(InputError, match=words):
        row_of(corpus([RIGHT]), entry, kernel=kernel)


def test_an_entry_is_read_in_the_runs_format():
    def double(x):
        return np.where(x == np.float16(0.1), x, x + x)

    run = ulpmap.capture(device=double, kernels=["double"], dtype="f16")

    def verdict(entry):
        return row_of(run, entry, kernel="double")["verdict"]

    for entry in ('dtype = "f16"', 'inputs = ["0x3f800000", "0.1"]', 'inputs = ["0.09:0.11"]'):
        assert verdict(entry) == "known_failure"
    for entry in ('dtype = ["f32", "bf16"]', 'inputs = ["0x3dcccccd"]', 'inputs = ["0.1:0.11"]'):
        assert verdict(entry) == "fail"
    with pytest.raises(InputError, match="a bit pattern"):
        verdict('dtype = "f16"\ninputs = ["0x3dcccccd"]')


@pytest.mark.parametrize(
    ("exponent", "verdict"), [("-3", "known_failure"), ('"-4:-2"', "known_failure"), ("3", "fail")]
)
def test_the_exponent_of_ldexp_is_an_integer(corpus, exponent, verdict):
    run = corpus([("ldexp", 1.0, 2**32 - 3, 1.0)])
    assert row_of(run, f"inputs = [[1.0, {exponent}]]", kernel="ldexp")["verdict"] == verdict


def test_a_users_kernel_that_the_run_lacks_must_be_listed_as_defined(corpus):
    run, known = corpus([RIGHT]), Path(known_file("", kernel="mish"))
    with pytest.raises(InputError, match="unknown kernel 'mish'"):
        ulpmap.check(run, profile="opencl-full", known_failures=known)
    known.write_text(f'defined = ["mish"]\n{known.read_text()}')
    assert ulpmap.check(run, profile="opencl-full", known_failures=known).passed
