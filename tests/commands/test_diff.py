import pytest

import ulpmap
from support import DATA, INF, NAN, ONE, SAMPLES, SIGN
from ulpmap.analysis.diff import partitions

INPUTS = DATA / "inputs"


def diff(cli, *arguments):
    return cli("diff", *arguments, "--format=json")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "operand", "left", "right", "expected"),
    [
        ("sin", 0, 0, SIGN, ("zero_sign", 0)),
        ("sin", NAN, 0xFFC00000, NAN, ("nan_bits", 0)),
        ("ftz", 0x00800000, 0, 0x00400000, ("flushed", 0x400000)),
        ("sqrt", SIGN | 1, SIGN, NAN, ("flushed", None)),
        ("rsq", 0x00400000, INF, 0x5F3504F3, ("flushed", INF - 0x5F3504F3)),
        ("cubeid", 1.0, 0, 5, ("flushed", 5)),
        ("exp", -200.0, 0, 1, ("value", 1)),  # Zero is right, so nothing was flushed.
        ("tanh", 46.0, NAN, 1.0, ("nan_vs_number", None)),
        ("exp", 100.0, INF - 1, INF, ("infinite", 1)),
        ("cos", 1, ONE - 1, ONE, ("value", 1)),
        ("bitcount", 1, 0, 1, ("value", None)),
        ("cvti", -0.5, SIGN, 0, ("value", None)),
    ],
)
def test_every_difference_has_its_class(cli, corpus, kernel, operand, left, right, expected):
    paths = [corpus([(kernel, operand, out)]) for out in (left, right)]
    for sides in (paths, paths[::-1]):
        result = diff(cli, *sides)
        assert result.status == 1
        assert [(row["class"], row["ulp"]) for row in result.rows] == [expected]


def test_only_bits_count_not_their_spelling_or_order(cli, corpus):
    left = corpus("OBS|gpu|sin|0|0x0|0x0\nOBS|gpu|log|1|0x3f800000|0x0\n")
    right = corpus("OBS|gpu|ln|7|0X3F800000|0x00000000\nOBS|gpu|sin|9|0x00000000|0x00000000\n")
    result = diff(cli, left, right)
    assert (result.status, result.rows) == (0, [])


def test_a_one_sided_lane_is_a_difference_unless_only_common_ones_count(cli, corpus):
    left, right = corpus([("sin", 0, 0), ("add", 1, 2, 3)]), corpus([("sin", 0, 0), ("sin", 1, 1)])
    result = diff(cli, left, right)
    assert result.status == 1
    assert [list(row.values()) for row in result.rows] == [
        ["add", ["0x00000001", "0x00000002"], "0x00000003", None, "only_left", None],
        ["sin", ["0x00000001"], None, "0x00000001", "only_right", None],
    ]
    common = diff(cli, left, right, "--common")
    assert (common.status, common.rows) == (0, [])
    assert "ignored 2 lanes" in common.err


def test_what_was_not_compared_is_in_the_verdict_and_strict_refuses_it(cli, corpus):
    run = corpus([("frexpmant", 8.0, 0.5), ("frexpmant", INF, 0)])
    result = cli("diff", run)
    assert result.status == 0
    assert result.out.endswith(
        "0 differences; 1 input compared; not compared: 1 lane with no reference (frexpmant)\n"
    )
    assert cli("diff", run, "--strict").status == 2
    assert cli("diff", run, run, "--strict").status == 0


def test_stats_classes_a_pair_of_runs_as_diff_does(corpus):
    sides = corpus([("sin", 0x00800000, 0)]), corpus([("sin", 0x00800000, 0x007FFFFF)])
    assert ulpmap.stats(*sides, by="class").rows["class"].to_list() == ["flushed"]
    assert ulpmap.diff(*sides).rows["class"].to_list() == ["flushed"]


def test_comparing_nothing_is_not_a_pass(cli, corpus):
    assert diff(cli, corpus([("sin", 0, 0)]), corpus([("sin", 1, 1)]), "--common").status == 2
    assert diff(cli, corpus([("cubeid", 0, 0)])).status == 2


@pytest.mark.parametrize(
    ("left", "right", "pairs"),
    [
        ([1, 2], [2, 1, 1], []),
        ([1, 2], [1], [(2, 1)]),
        ([1, 2, 3], [4, 5], [(1, 4), (2, 5), (3, 4)]),
    ],
)
def test_several_answers_are_compared_as_sets(cli, corpus, left, right, pairs):
    result = diff(cli, *(corpus([("bfe", 0, out) for out in side]) for side in (left, right)))
    assert [(int(row["left"], 16), int(row["right"], 16)) for row in result.rows] == pairs
    assert "several answers" in result.err


def test_one_run_is_compared_with_the_reference(cli):
    result = diff(cli, INPUTS / "unknown-kernel.obs")
    assert [(row["kernel"], row["right"]) for row in result.rows] == [("rcp", "0x3eaaaaab")]
    assert "no reference: cubeid (1 lane)" in result.err


def test_the_table_gives_provenances_then_a_summary_then_the_first_lanes(cli):
    result = cli("diff", SAMPLES / "h200-opencl.obs", SAMPLES / "pocl.obs")
    heading, summary, lanes, verdict = result.out.split("\n\n")
    assert ["H200" in line for line in heading.splitlines()] == [True, False]
    assert summary.split()[:4] == ["kernel", "class", "lanes", "max_ulp"]
    assert len(lanes.splitlines()) == 22
    assert "the first 20 are shown" in verdict
    assert "same device" not in result.err
    assert "same device" in cli("diff", INPUTS / "clean.obs", INPUTS / "transcript.log").err


def test_working_in_parts_changes_nothing(monkeypatch):
    sides = SAMPLES / "h200-vulkan.obs", SAMPLES / "llvmpipe.obs"
    whole = ulpmap.diff(*sides)
    monkeypatch.setattr(partitions, "PART_LANES", 1000)
    parted = ulpmap.diff(*sides, limit=500)
    assert parted.rows.equals(whole.rows.head(500))
    assert parted.summary.equals(whole.summary)
    assert parted.compared == whole.compared == 7412


def test_polars_and_sql_class_a_real_corpus_alike():
    path = SAMPLES / "h200-relaxed.obs"
    by_class = ulpmap.stats(path, by="class").rows.select("kernel", "class", "lanes", "max_ulp")
    expected = {row for row in by_class.rows() if row[1] != "same"}
    assert set(ulpmap.diff(path, kernels=by_class["kernel"].to_list()).summary.rows()) == expected


def test_names_cannot_drive_a_terminal_or_a_spreadsheet(cli, corpus):
    left = corpus([("=cmd()", 0, 1), ("[red]", 0, 1)], device="GPU\x07\x1b]0;")
    right = corpus([("sin", 0, 0)])
    table = cli("diff", left, right).out
    assert "[red]" in table
    assert not {"\x07", "\x1b"} & set(table)
    assert "\n'=cmd()," in cli("diff", left, right, "--format=csv").out


@pytest.mark.parametrize(
    ("fresh", "output", "options", "status"),
    [
        ("llvmpipe (LLVM 19.1.7, 256 bits)", 0.25, [], 0),
        ("llvmpipe (LLVM 19.1.7, 256 bits)", 0x3E800001, [], 1),
        ("llvmpipe (LLVM 19.1.7, 256 bits)", 0x3E800001, ["--skip-other-device"], 1),
        ("llvmpipe (LLVM 15.0.6, 128 bits)", 0.25, [], 2),
        ("NVIDIA H200", 0x3E800001, ["--skip-other-device"], 0),
        ("", 0.25, ["--skip-other-device"], 2),
    ],
)
def test_the_regression_gate_compares_only_one_model(cli, corpus, fresh, output, options, status):
    golden = corpus([("rcp", 4.0, 0.25)], device="llvmpipe (LLVM 15.0.6, 256 bits)")
    result = cli(
        "diff", golden, corpus([("rcp", 4.0, output)], device=fresh), "--same-device", *options
    )
    assert result.status == status
    assert ("the right is" in result.out + result.err) == ("H200" in fresh or "128" in fresh)


def test_the_regression_gate_skips_no_line(cli, corpus):
    golden = corpus([("rcp", 4.0, 0.25)])
    fresh = corpus(golden.read_text() + "OBS|gpu|rcp|1|0x40800000|0x3e80zz01\n")
    assert cli("diff", golden, fresh, "--same-device").status == 2


def test_the_regression_gate_needs_one_backend(cli):
    assert (
        cli(
            "diff", *(SAMPLES / f"h200-{api}.obs" for api in ("opencl", "vulkan")), "--same-device"
        ).status
        == 2
    )
    assert cli("diff", SAMPLES / "pocl.obs", "--same-device").status == 2
