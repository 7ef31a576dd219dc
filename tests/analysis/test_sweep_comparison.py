"""`stats` of two sweeps ranks them only where they had the same inputs."""

from shutil import copytree

import numpy as np
import pytest

import ulpmap
from support import DATA

#: The end of one binade and the start of the next.
ACROSS = "1.9995:2.001"


def roots(steps=lambda x: 0, within=ACROSS, **chosen):
    def function(x):
        with np.errstate(invalid="ignore"):
            right = np.sqrt(x)
        bits = right.view(f"u{x.itemsize}")
        return (bits + np.asarray(steps(x)).astype(bits.dtype)).view(x.dtype)

    return ulpmap.sweep(device=function, kernels=["sqrt"], range=within, **chosen).run


def test_the_better_side_is_named_overall_and_in_each_binade(cli):
    low, high = roots(lambda x: x < 2), roots(lambda x: 3 * (x >= 2))
    assert ulpmap.stats(low, high).better == {"sqrt": "left"}
    assert ulpmap.stats(high, low).better == {"sqrt": "right"}
    assert ulpmap.stats(low, low).better == {"sqrt": "equal"}
    line = "stats", low.run_id, high.run_id, "--by=binade"
    shown = [
        (r["binade"], r["better"], r["right_max_ulp"]) for r in cli(*line, "--format=json").rows
    ]
    assert shown == [(0, "right", 0), (1, "left", 3)]
    assert cli(*line).out.endswith("Left is better for sqrt (binades: 1 left, 1 right).\n")
    assert cli(*line, "--format=csv").out.startswith("kernel,sign,binade,better,left_coverage,")


def test_a_nan_is_not_hidden_by_smaller_errors():
    with_nan = roots(lambda x: (x == 2) * 0x40000000)
    assert ulpmap.stats(with_nan, roots()).better == {"sqrt": "right"}
    assert ulpmap.stats(with_nan, roots(lambda x: 1)).better == {"sqrt": "mixed"}
    assert ulpmap.stats(roots(lambda x: 0x40000000), roots(lambda x: 9)).better == {"sqrt": "right"}


def test_counts_break_a_tie_of_the_worst_cases():
    once, often = roots(lambda x: 9 * (x == 2)), roots(lambda x: 9 * (x == 2) + (x < 2))
    assert ulpmap.stats(once, often).better == {"sqrt": "left"}
    assert ulpmap.stats(once, roots(lambda x: 1)).better == {"sqrt": "right"}


def test_different_ranges_are_ranked_only_in_the_binades_that_both_have_whole():
    ours, theirs = roots(within="1:4.5", dtype="f16"), roots(lambda x: 1, "1.5:9", dtype="f16")
    result = ulpmap.stats(ours, theirs, by="binade")
    assert result.better == {"sqrt": None}
    assert result.rows["better"].to_list() == [None, "left", None, None]
    assert result.conclusion.startswith("Not ranked for sqrt, as the ranges differ")
    shifted = roots(within="1:1.0009765625"), roots(within="1.5:1.5009765625")
    assert ulpmap.stats(*shifted, by="binade").rows["better"].to_list() == [None]


@pytest.mark.slow
def test_searches_are_labelled_and_need_one_budget():
    def search(factor, lanes=20_000):
        def product(x, y):
            with np.errstate(all="ignore"):
                return x * y * np.float32(factor)

        return ulpmap.sweep(device=product, kernels=["mul"], lanes=lanes).run

    right = search(1)
    result = ulpmap.stats(right, search(1.001))
    assert result.better == {"mul": "left"}
    assert "lower bounds" in result.conclusion
    assert "lower bounds" in result.rows["note"].item()
    assert ulpmap.stats(search(1.001), search(1.001001)).better == {"mul": "equal"}
    assert ulpmap.stats(right, search(1.001, 30_000)).better == {"mul": None}


def test_what_cannot_be_compared_is_refused():
    def swept(**chosen):
        return ulpmap.sweep(device="numpy", range=ACROSS, **chosen).run

    root, both = roots(), swept(kernels=["sqrt", "cvtint"])
    assert [*ulpmap.stats(root, both).skipped.values()] == [{"cvtint": 8_389}]
    assert ulpmap.stats(both, both).better == {"cvtint": "equal", "sqrt": "equal"}
    for other, keywords, complaint in [
        (roots(dtype="f16"), {}, "one dtype"),
        (swept(kernels=["exp"]), {}, "share a kernel"),
        (both, {"kernels": ["cvtint"]}, "in both sweeps"),
        (both, {"by": "class"}, "--by binade"),
        (both, {"range": "1:2"}, "sweep the range"),
        (ulpmap.capture(device="numpy", kernels=["sqrt"], lanes=10), {}, "a sample"),
    ]:
        with pytest.raises(ulpmap.InputError, match=complaint):
            ulpmap.stats(root, other, **keywords)
    with pytest.raises(ulpmap.InputError, match="one definition"):
        ulpmap.stats(swept(define="part=x/2"), swept(define="part=x/4"))


def test_a_sweep_of_the_first_release_is_ranked_beside_a_new_one(warehouse):
    copytree(DATA / "warehouse-1", warehouse)
    (old,) = (run for run in ulpmap.runs() if run.sweep)
    new = ulpmap.sweep(device="numpy", kernels=[*old.arities], range=old.sweep.range).run
    assert all(ulpmap.stats(old, new, by="binade").rows["better"])
