import csv

import pytest

from support import DATA, INF, NAN, ONE, SAMPLES, SIGN

with (DATA / "expected-stats.csv").open() as file:
    EXPECTED = list(csv.DictReader(file))


def stats(cli, *arguments):
    result = cli("stats", *arguments, "--format=json")
    assert result.status == 0
    return result


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({row["corpus"] for row in EXPECTED}))
def test_real_corpora_give_the_figures_that_mpfr_gave(cli, name, warehouse):
    result = stats(cli, SAMPLES / name)
    expected = [row for row in EXPECTED if row["corpus"] == name]
    assert len(result.rows) == len(expected)
    for row in expected:
        found = result.by_kernel[row["kernel"]]
        for count in ("lanes", "exact", "diverged", "incomparable", "max_ulp"):
            assert found[count] == int(row[count]), row
        for figure in ("mean_ulp", "max_error"):
            assert found[figure] == pytest.approx(float(row[figure]), rel=1e-5, abs=1e-5), row
    assert result.rows == sorted(
        result.rows,
        key=lambda row: (-row["max_ulp"], -row["incomparable"], -row["max_error"], row["kernel"]),
    )
    assert "integer kernels, which `diff` compares: bfe (218 lanes), bitcount" in result.err
    assert not warehouse.exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["reference.obs", "reference.parquet"])
def test_a_reference_corpus_gives_the_same_rows_as_the_oracle(cli, name):
    device = SAMPLES / "h200-relaxed.obs"
    assert cli("ref", device, "-o", name).status == 0
    assert stats(cli, device, name, "--by=class").rows == stats(cli, device, "--by=class").rows


def test_the_worst_lane_is_by_distance_then_error_then_operands(cli, corpus):
    lanes = [
        ("absf", -3.0, 0x40400002),
        ("absf", 3.0, 0x40400002),
        ("absf", 5.0, 0x40A00001),
        ("absf", 0.5, NAN),
        ("floor", 3.0, 0x40400003),
        ("floor", 4.0, 0x40800002),  # Nearer, but in the larger gap above a power of two.
    ]
    floor, absf = stats(cli, corpus(lanes)).rows
    assert (floor["worst_inputs"], floor["max_error_inputs"]) == (["0x40400000"], ["0x40800000"])
    assert absf == {
        "kernel": "absf",
        "lanes": 4,
        "exact": 0,
        "diverged": 3,
        "incomparable": 1,
        "max_ulp": 2,
        "mean_ulp": 5 / 3,
        "max_error": 2,
        "worst_inputs": ["0x40400000"],
        "worst_output": "0x40400002",
        "worst_reference": "0x40400000",
        "max_error_inputs": ["0x40400000"],
        "incomparable_inputs": ["0x3f000000"],
    }


def test_the_table_shows_hex_and_decimal_and_marks_nans(cli, corpus):
    out = cli("stats", corpus([("absf", 1.5, 1.75), ("tanh", 46.0, NAN), ("tanh", 0, 0)])).out
    assert "Test GPU" in out.splitlines()[0]
    assert "0x3fc00000 1.5" in out
    assert "0x3fe00000 1.75" in out
    assert "! 1" in out
    assert "0x42380000 46.0 !" in out


def test_a_kernel_with_only_nans_has_no_distance_and_comes_first(cli, corpus):
    first, _ = stats(cli, corpus([("absf", 1.0, 2.0), ("tanh", 46.0, NAN)])).rows
    assert (first["kernel"], first["max_ulp"], first["mean_ulp"]) == ("tanh", None, None)


def test_splits_and_ranges_show_where_the_error_lives(cli, corpus):
    path = corpus([("absf", 1, 0), ("absf", 1.5, 1.5), ("absf", -4.0, INF), ("absf", NAN, NAN)])
    binades = [
        (r["sign"], r["binade"], r["diverged"]) for r in stats(cli, path, "--by=binade").rows
    ]
    assert binades == [("+", -127, 1), ("+", 0, 0), ("+", 128, 0), ("-", 2, 1)]
    classes = {row["class"]: row["lanes"] for row in stats(cli, path, "--by=class").rows}
    assert classes == {"infinite": 1, "flushed": 1, "same": 2}
    limited = stats(cli, path, "--range", "-pi:1.5")
    assert (limited.rows[0]["lanes"], limited.rows[0]["max_ulp"]) == (2, 1)
    assert "absf (2 lanes)" in limited.err


def test_a_baseline_with_two_answers_does_not_multiply_lanes(cli, corpus):
    subject = corpus([("sin", 1.0, ONE + 4), ("sin", 2.0, 0)])
    result = stats(cli, subject, corpus([("sin", 1.0, ONE), ("sin", 1.0, ONE + 5)]))
    assert (result.rows[0]["lanes"], result.rows[0]["max_ulp"]) == (1, 1)
    assert "not in the baseline: sin (1 lane)" in result.err


def test_lanes_with_no_reference_are_counted_and_named(cli, corpus):
    lanes = [("cubeid", 0, 0), ("frexpmant", SIGN | INF, 0), ("cvti", 0, 0)]
    result = stats(cli, corpus(lanes))
    assert result.rows == []
    assert all(f"{name} (1 lane)" in result.err for name, *_ in lanes)


def test_each_answer_of_an_unstable_device_counts(cli):
    rcp = stats(cli, DATA / "inputs" / "unstable.obs").by_kernel["rcp"]
    assert (rcp["lanes"], rcp["exact"]) == (2, 1)
