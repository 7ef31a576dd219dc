"""`run` and `stats` put the worst first, fold what is exact, and end with the answer."""

import os
import re
import shlex
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import ulpmap
from support import NAN, SAMPLES, SIGN
from ulpmap.cli.next_steps import print_next_steps
from ulpmap.warehouse import sweep_facts

# 1/3 is 0.33 of a step under 0x3eaaaaab, and sqrt(2) is 0.2 of a step over 0x3fb504f3.
TIED = [("rcp", 3.0, 0x3EAAAAAA), ("sqrt", 2.0, 0x3FB504F2)]
EXACT = [("absf", -1.0, 1.0), ("floor", 1.5, 1.0)]


def first_words(text):
    return [line.split()[0] for line in text.splitlines() if line[:1].strip()]


def next_commands(text):
    lines = (shlex.split(line, comments=True) for line in text.split("Next:")[1].splitlines())
    return [words[words.index("ulpmap") + 1 :] for words in lines if words]


@pytest.fixture
def opencl_run(cli, pocl):
    return lambda *more: cli("run", "--device", pocl, "--lanes=300", *more)


@pytest.mark.slow
@pytest.mark.parametrize("split", [[], ["--by=binade"], ["--by=class"]], ids=str)
def test_a_tie_in_distance_is_ranked_by_error(cli, corpus, split):
    rows = cli("stats", corpus(TIED), "--format=json", *split).rows
    assert [(row["kernel"], row["max_ulp"]) for row in rows] == [("sqrt", 1), ("rcp", 1)]


def test_the_operand_of_a_nan_has_a_line_of_its_own(cli, corpus):
    shown = cli("stats", corpus([("sqrt", 4.0, 0x40000001), ("sqrt", 9.0, 0x7FC00000)])).out
    assert ["0x41100000", "9.0", "!"] in [line.split() for line in shown.splitlines()]


def test_a_sweeps_tie_in_distance_is_ranked_by_error():
    names = ["kernel", *(n for n, _ in (*sweep_facts.BINADE, *sweep_facts.MEASURES))]
    blank = dict.fromkeys([*names, "coverage", "judged_on", *(n for n, _ in sweep_facts.STEPS)])
    tied = blank | {"max_ulp": 1, "diverged": 1, "incomparable": 0}
    rows = [tied | {"kernel": "acos", "max_error": 0.6}, tied | {"kernel": "sin", "max_error": 1.4}]
    assert sweep_facts.ranked(pa.Table.from_pylist(rows))["kernel"].to_pylist() == ["sin", "acos"]


@pytest.mark.slow
def test_exact_kernels_share_a_line_but_json_and_csv_keep_every_row(cli, corpus):
    path = corpus([*TIED, *EXACT])
    shown = cli("stats", path).out
    assert "2 exact kernels, equal to the reference in every lane measured: absf, floor." in shown
    assert {"absf", "floor"}.isdisjoint(first_words(shown))
    assert "The worst kernels are sqrt (1 ulp) and rcp (1 ulp)." in shown
    assert len(cli("stats", path, "--format=json").rows) == 4
    assert len(cli("stats", path, "--format=csv").out.splitlines()) == 5


def test_a_kernel_with_a_wrong_nan_is_not_exact_and_is_named_at_the_end(cli, corpus):
    shown = cli("stats", corpus([*EXACT, ("ceil", 1.0, 1.0), ("ceil", 2.0, NAN)])).out
    assert "measured: absf, floor." in shown
    assert "ceil" in first_words(shown)
    assert "A NaN takes the place of a number, or the reverse, in ceil (1 lane)." in shown
    assert "Every lane" not in shown


@pytest.mark.parametrize("others", [[], EXACT], ids=["alone", "folded"])
def test_no_claim_of_exactness_covers_the_sign_of_a_zero(cli, corpus, others):
    shown = cli("stats", corpus([("ceil", 0.0, SIGN), *others])).out
    assert "That ignores the sign of a zero" in shown


def test_an_integer_kernel_is_never_called_exact(cli, corpus):
    result = cli("stats", corpus([*EXACT, ("bitcount", 3, 7)]))
    assert "bitcount" not in result.out
    assert "as integer kernels, which `diff` compares: bitcount" in result.err


def test_against_a_second_run_nothing_is_said_to_equal_the_reference(cli, corpus):
    shown = cli("stats", corpus(TIED), corpus(TIED)).out
    assert "equal to the second run" in shown
    assert "reference" not in shown


@pytest.mark.slow
def test_a_whole_catalogue_fits_two_screens_and_ends_with_its_worst_lanes(
    cli, monkeypatch, terminal
):
    monkeypatch.chdir(SAMPLES)
    lines = cli("stats", "h200-catalogue.parquet").out.splitlines()
    assert max(map(len, lines)) <= 80
    assert len(lines) <= 64
    worst = ulpmap.stats("h200-catalogue.parquet").rows.row(0, named=True)
    assert f"  {worst['kernel']}({worst['worst_inputs'][0]:#010x}" in "\n".join(lines[-10:])


def test_a_run_that_meets_its_specification_says_what_was_not_judged(opencl_run, cli):
    result = opencl_run("--kernel=absf", "--kernel=divrelaxed")
    assert cli("check", "latest").status == 0
    assert "MEETS its specification, opencl-full, in the 300 lanes of 1 kernel" in result.out
    assert "Not judged: 300 lanes with no reference or no promise." in result.out
    assert "They include every lane of divrelaxed." in result.out
    assert f"Stored in warehouse as run {ulpmap.runs()[0].run_id}." in result.out


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "code"), [("absf", "a"), ("bitcount", "a - a")])
def test_a_run_that_check_fails_says_so_but_exits_0(opencl_run, cli, plant_code, kernel, code):
    plant_code(kernel, opencl=code)
    result = opencl_run(f"--kernel={kernel}", "--kernel=floor")
    assert (result.status, cli("check", "latest").status) == (0, 1)
    assert f"The run FAILS its specification, opencl-full, in {kernel}." in result.out
    assert "MEETS" not in result.out


@pytest.mark.slow
def test_a_kernel_that_did_not_build_is_no_pass(opencl_run, plant_code):
    plant_code("ceil", opencl="no_such_name")
    result = opencl_run("--kernel=ceil", "--kernel=floor")
    assert result.status == 3
    assert "FAILS its specification, opencl-full, in ceil.\nceil did not run." in result.out


@pytest.mark.slow
def test_a_pass_says_which_errors_have_no_limit_and_which_kernels_were_not_run(cli, libm):
    kernels = ["--kernel=exp", "--kernel=sqrt", "--kernel=bfe"]
    shown = cli("run", f"--device={libm}", "--lanes=300", *kernels).out
    assert "MEETS its specification, c," in shown
    assert "But c sets no limit on the error of exp." in shown
    assert "Not run, and so not judged: bfe," in shown
    assert any("--max-ulp=1" in command for command in next_commands(shown))


def test_with_a_profile_a_run_is_a_gate(opencl_run):
    assert opencl_run("--kernel=absf", "--profile=default").status == 0
    failed = opencl_run("--kernel=absf", "--expr=x", "--profile=opencl-full", "--format=json")
    assert (failed.status, failed.by_kernel["absf"]["verdict"]) == (1, "fail")
    for bad in (["--profile=absent"], ["--profile=exact", "--max-ulp=1"]):
        assert opencl_run("--kernel=absf", *bad).status == 2
    assert len(ulpmap.runs()) == 2


def test_a_fractional_limit_is_warned_of_once(cli):
    result = cli("run", "--device=numpy", "--lanes=300", "--kernel=absf", "--max-ulp=0.5")
    assert result.err.count("--max-ulp counts whole steps") == 1


def test_a_range_limits_the_table_but_not_the_verdict(opencl_run):
    shown = opencl_run("--kernel=absf", "--expr=x < 0 ? x : x + 1", "--range=1:2").out
    assert "The verdict is of every lane, and not only of --range." in shown
    assert any("--range=1:2" in command for command in next_commands(shown))


@pytest.mark.slow
def test_status_and_history_do_not_end_on_a_reassuring_count(cli, corpus):
    nights = [("exp", 0.0, 1.0), ("sqrt", 4.0, 2.0)], [("exp", 0.0, 1.0), ("exp", 1.0, 2.75)]
    ulpmap.ingest(corpus(nights[0]), host="h1")
    assert "PASSED: 1 ok (1 not judged by any profile);" in cli("status").out
    assert "Every distance is 0 ulp. That ignores integer" in cli("history", "across_devices").out
    worse_and_better = [("exp", 0.0, NAN), ("exp", 1.0, 2.71875)]
    for day, lanes in enumerate((nights[1], worse_and_better), start=1):
        ulpmap.ingest(corpus(lanes), host="h2", captured_at=f"2026-01-0{day}")
    shown = cli("history", "regressions").out
    assert "0 regressions, and 1 mixed change with some inputs worse." in shown
    refused = cli("check", "--host=h2")
    assert (refused.status, "no default profile fits 2 runs" in refused.err) == (2, True)


def test_a_list_of_worst_inputs_in_json_does_not_hide_a_wrong_nan(cli):
    Path("wrong_at_one.py").write_text("def f(x): return x / (x - 1) * (x - 1)")
    asked = ["--device=python:wrong_at_one:f", "--kernel=absf", "--range=1:1.0001", "--worst=2"]
    result = cli("sweep", *asked, "--format=json")
    assert "a NaN against a number, and so no rank here: absf (1 lane)" in result.err


def test_a_run_of_which_nothing_is_promised_has_no_verdict(opencl_run):
    assert (
        "no verdict under opencl-full: nothing was judged" in opencl_run("--kernel=divrelaxed").out
    )


@pytest.mark.slow
def test_a_pass_names_what_is_allowed_but_badly_wrong(opencl_run):
    expr = "fabs(x) > 1e10f ? 0.5f : sin(x)"
    shown = opencl_run("--kernel=sin", f"--expr={expr}", "--options=-cl-fast-relaxed-math").out
    assert "MEETS its specification, opencl-relaxed" in shown
    assert "Allowed, but badly wrong: some lanes of sin." in shown


def test_a_device_with_no_profile_is_not_judged(cli):
    shown = cli("run", "--device=numpy", "--lanes=300", "--kernel=absf").out
    assert "No specification is known for this device, so the run is not judged." in shown


def test_with_json_a_run_prints_only_its_rows(opencl_run):
    assert len(opencl_run("--kernel=absf", "--kernel=floor", "--format=json").rows) == 2


@pytest.mark.slow
@pytest.mark.parametrize("more", [["--kernel=bitcount"], ["--dtype=f16"]], ids=str)
def test_the_next_commands_of_a_run_work_as_shown(cli, more):
    arguments = ["--device=numpy", "--lanes=300", "--define=mine=sin(x)/3", "--kernel=mine", *more]
    commands = next_commands(cli("run", *arguments, "--warehouse=my data").out)
    assert {"check", "report"} <= {command[0] for command in commands}
    for command in commands:
        assert cli(*command).status in (0, 1), command
    assert not Path("warehouse").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "expected"), [("sqrt", ["check", "report"]), ("bitcount", ["report"])]
)
def test_the_next_commands_of_a_sweep_work_as_shown(cli, kernel, expected):
    arguments = ["--device=numpy", f"--kernel={kernel}", "--range=1:1.001", "--warehouse=my data"]
    commands = next_commands(cli("sweep", *arguments).out)
    assert [command[0] for command in commands] == expected
    assert [cli(*command).status for command in commands] == [0] * len(expected)
    assert not Path("warehouse").exists()


def test_the_list_of_runs_tells_a_native_run_from_a_standard_one(opencl_run, cli):
    opencl_run("--kernel=exp"), opencl_run("--kernel=exp", "--native")
    assert [row["form"] for row in cli("runs", "--format=json").rows] == ["standard", "native"]
    assert "native" in cli("runs").out


def test_the_next_command_of_stats_reads_the_file_in_the_same_way(cli):
    Path("my lanes.csv").write_text("x,output\n1,3\n")
    shown = cli("stats", "my lanes.csv", "--define=mine=2*x", "--kernel=mine", "--values=decimal")
    (command,) = next_commands(shown.out)
    assert "FAILED: failing kernels: mine" in cli(*command).out


def test_the_next_command_names_the_program_if_it_is_not_on_the_path(monkeypatch, capsys):
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.setattr(sys, "argv", [".venv/bin/ulpmap", "run"])
    print_next_steps([(["check", "latest"], "why")])
    assert "  .venv/bin/ulpmap check latest  # why\n" in capsys.readouterr().out


def test_a_long_check_folds_only_the_kernels_whose_every_lane_passes(cli):
    result = cli("check", SAMPLES / "h200-catalogue.parquet")
    folded = re.search(r"Every lane passes in \d+ kernels .*: (.*)\.", result.out)[1].split(", ")
    rows = cli("check", SAMPLES / "h200-catalogue.parquet", "--format=json").by_kernel
    assert all(rows[name]["verdict"] == "pass" and not rows[name]["unjudged"] for name in folded)
    assert rows.keys() - {*folded} <= {*first_words(result.out)}
