"""Every gate passes only if everything that it was asked for was read and judged."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ulpmap
from support import INF, obs
from ulpmap import InputError
from ulpmap.catalogue import CATALOGUE

RIGHT = ("sqrt", 4.0, 2.0)
UNREADABLE = obs([RIGHT]) + "OBS|gpu|sqrt|1|0x41100000|0xZZ\n"
MISSPELT = obs([RIGHT, ("sqrtt", 9.0, 42.0)])

GATES = {
    "diff": lambda run: ["diff", run],
    "check": lambda run: ["check", run, "--profile=opencl-full"],
}


@pytest.fixture(params=GATES)
def gate(request, cli):
    return lambda run, *more: cli(*GATES[request.param](run), *more)


@pytest.fixture(params=["file", "stored"])
def as_run(request):
    return lambda path: path if request.param == "file" else ulpmap.ingest(path)[0].run.run_id


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "waiver", "other", "words"),
    [
        (UNREADABLE, "--allow-rejects", "--allow-unknown-kernels", "1 line that could not be read"),
        (MISSPELT, "--allow-unknown-kernels", "--allow-rejects", "an unknown kernel (sqrtt)"),
    ],
    ids=["unreadable", "misspelt"],
)
def test_what_was_not_read_stops_a_gate_until_waived(
    gate, as_run, corpus, text, waiver, other, words
):
    run = as_run(corpus(text))
    refused = gate(run, other)
    assert refused.status in (1, 2)
    assert words in refused.out + refused.err
    assert waiver in refused.out + refused.err
    assert not any(claim in refused.out for claim in ("0 differences", "PASSED"))
    waived = gate(run, waiver)
    assert (waived.status, words in waived.out) == (0, True)


def test_an_unknown_kernel_that_was_not_asked_for_stops_nothing(gate, corpus):
    assert gate(corpus(MISSPELT), "--kernel=sqrt").status == 0


def test_a_named_kernel_must_be_judged(gate, corpus):
    run = corpus([RIGHT, ("frexpexp", INF, 42)])
    assert gate(run).status == 0
    named = gate(run, "--kernel=sqrt", "--kernel=frexpexp")
    assert named.status in (1, 2)
    assert "nothing was judged of frexpexp" in named.out + named.err


def test_a_named_kernel_outside_the_profile_fails_check(cli, corpus):
    run = corpus([("floor", 4.0, 4.0), ("sin", 1.0, 42.0)])
    assert cli("check", run, "--profile=exact").status == 0
    named = cli("check", run, "--profile=exact", "--kernel=floor", "--kernel=sin", "--junit=o.xml")
    assert named.status == 1
    assert ElementTree.parse("o.xml").find(".//testcase[@name='sin']/failure") is not None


def test_rows_of_other_types_are_counted_and_stop_nothing(gate, as_run):
    Path("mixed.csv").write_text("kernel,dtype,input,output\nsqrt,f32,4.0,2.0\nsqrt,f64,4.0,2.5\n")
    result = gate(as_run(Path("mixed.csv")))
    assert (result.status, "1 row of type" in result.out) == (0, True)


@pytest.mark.slow
def test_no_differences_in_python_means_that_all_was_compared(corpus):
    clean, unreadable = corpus([RIGHT]), corpus(UNREADABLE)
    for sides in ([unreadable], [clean, unreadable], [unreadable, clean]):
        with pytest.raises(InputError, match="not complete"):
            ulpmap.diff(*sides)
        assert ulpmap.diff(*sides, allow_rejects=True).differences == 0
    assert ulpmap.diff(corpus(MISSPELT), corpus(MISSPELT)).compared == 2


def test_differences_are_shown_though_a_line_was_not_read(cli, corpus):
    result = cli("diff", corpus(UNREADABLE + obs([("sqrt", 9.0, 4.0)])))
    assert result.status == 1
    assert result.out.endswith("not compared: 1 line that could not be read\n")


def test_common_inputs_must_include_each_named_kernel(cli, corpus):
    sides = corpus([RIGHT, ("sin", 1.0, 42.0)]), corpus([RIGHT, ("sin", 2.0, 42.0)])
    named = "--kernel=sqrt", "--kernel=sin"
    assert cli("diff", *sides, "--common").status == 0
    assert cli("diff", *sides, "--common", *named).status == 2
    assert cli("diff", *sides, "--same-device", *named).status == 1


@pytest.mark.slow
def test_a_kernel_that_did_not_build_stops_diff_and_sweep(cli, pocl, plant_code):
    plant_code("floor", opencl="not OpenCL")
    run = ulpmap.capture(device=pocl, kernels=["ceil", "floor"], lanes=8).run_id
    result = cli("diff", run, run)
    assert (result.status, "did not run (floor)" in result.err) == (2, True)
    assert cli("diff", run, run, "--kernel=ceil").status == 0
    swept = ulpmap.sweep(device=pocl, kernels=["ceil", "floor"], range="1:1.001", profile="exact")
    assert swept.objections[0] == "failing kernels: floor"


@pytest.mark.parametrize(
    ("other", "span", "why"), [("sin", "1:1.001", "profile"), ("frexpmant", "inf:", "reference")]
)
def test_a_sweep_must_judge_each_named_kernel(cli, other, span, why):
    sweep = "sweep", "--device=numpy", "--profile=exact", f"--range={span}", "--kernel=floor"
    assert cli(*sweep).status == 0
    result = cli(*sweep, f"--kernel={other}")
    assert result.status == 1
    assert f"nothing was judged of {other}" in result.out
    assert why in result.out.splitlines()[-1]


@pytest.mark.slow
def test_a_sweep_must_not_skip_a_named_kernel_that_the_device_lacks(pocl):
    Path("any.toml").write_text(
        'format = 1\nname = "any"\nversion = 1\nsource = "a test"\nkernels."sin erf".ulp = 1e6'
    )
    asked = {"device": pocl, "native": True, "range": "1:1.001", "profile": "any.toml"}
    assert ulpmap.sweep(kernels=["sin"], **asked).objections == ()
    (objection,) = ulpmap.sweep(kernels=["sin", "erf"], **asked).objections
    assert objection.startswith("nothing was judged of erf")


def test_a_sweep_and_a_sample_do_not_agree_on_the_few_lanes_that_were_kept():
    asked = {"device": "numpy", "kernels": ["floor"]}
    swept, sample = ulpmap.sweep(range="1:1.001", **asked), ulpmap.capture(every="1:1.001", **asked)
    for sides in ([swept.run, sample], [sample, swept.run]):
        with pytest.raises(InputError, match="that the sweep did not keep"):
            ulpmap.diff(*sides, common=True)


def test_expected_lanes_that_could_not_be_read_may_be_the_missing_ones(corpus):
    asked = {"profile": "opencl-full", "expect": corpus(UNREADABLE)}
    assert not ulpmap.check(corpus([RIGHT]), **asked)
    assert ulpmap.check(corpus([RIGHT]), allow_rejects=True, **asked)


def test_a_check_that_reaches_no_verdict_leaves_no_earlier_junit_file(cli, corpus):
    def problems(run):
        cli("check", run, "--profile=opencl-full", "--junit=out.xml")
        suite = ElementTree.parse("out.xml").find("testsuite")
        return int(suite.get("failures")) + int(suite.get("errors"))

    assert [problems(corpus([RIGHT])), problems("missing.obs")] == [0, 1]


def test_skipping_another_device_claims_no_agreement(cli, corpus):
    sides = corpus([RIGHT], device="one"), corpus([RIGHT], device="another")
    result = cli("diff", *sides, "--same-device", "--skip-other-device")
    assert (result.status, result.out.splitlines()[-1][:8]) == (0, "SKIPPED:")


def test_one_named_kernel_is_that_of_a_table_with_no_column_for_it(gate):
    Path("table.csv").write_text("input,output\n4.0,2.0\n")
    assert [gate("table.csv", f"--kernel={name}").status for name in ("sqrt", "exp")] == [0, 1]


def test_a_misspelt_keyword_is_not_ignored(corpus):
    run = ulpmap.ingest(corpus([RIGHT]))[0].run
    with pytest.raises(TypeError, match="'kernel'"):
        ulpmap.diff(run, kernel="sin")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["out.obs", "out.csv", "out.parquet"])
def test_an_export_or_a_reference_does_not_hide_an_unreadable_line(gate, corpus, name):
    ulpmap.export(corpus(UNREADABLE), name)
    ulpmap.export(name, f"again-{name}")
    assert gate(f"again-{name}").status in (1, 2)
    assert gate(f"again-{name}", "--allow-rejects").status == 0
    ulpmap.ref(corpus(UNREADABLE), name)
    assert not ulpmap.check(corpus([RIGHT]), profile="opencl-full", expect=name)


def test_a_result_is_true_only_if_it_passed(corpus):
    asked = {"kernels": ["floor"], "range": "1:1.001", "profile": "exact"}
    assert ulpmap.sweep(device="numpy", **asked)
    assert ulpmap.verify()
    assert not ulpmap.sweep(device=lambda x: x, **asked)
    next(Path("warehouse/facts/data").glob("*.parquet")).unlink()
    assert not ulpmap.verify()
    with pytest.raises(TypeError, match="differences"):
        bool(ulpmap.diff(corpus([RIGHT])))


@pytest.mark.slow
def test_an_expression_cannot_spoil_the_output(cli, pocl):
    noisy = '--expr=(printf("noise\\n"), sqrt(x))'
    result = cli("run", "--device", pocl, "--kernel=sqrt", "--lanes=2", noisy, "--format=json")
    assert (result.status, result.by_kernel["sqrt"]["lanes"]) == (0, 2)
    assert "noise" in result.err


def test_a_stored_kernel_whose_name_now_has_another_arity_is_unknown(gate, corpus, monkeypatch):
    run = ulpmap.ingest(corpus([RIGHT, ("fresh", 1.0, 42.0)]))[0].run.run_id
    monkeypatch.setitem(CATALOGUE, "fresh", replace(CATALOGUE["add"], name="fresh"))
    refused = gate(run)
    assert refused.status in (1, 2)
    assert "1 lane of an unknown kernel (fresh)" in refused.out + refused.err
    assert gate(run, "--allow-unknown-kernels").status == 0
