"""The profile `c`: what Annex F prescribes, with no bound on any other error."""

import math

import numpy as np
import pytest

import ulpmap
from ulpmap.analysis.check import default_name, load_profile, unbounded
from ulpmap.analysis.check.segments.limits import segment_limits
from ulpmap.backends.verdict_protocol import KINDS, Status
from ulpmap.catalogue import CATALOGUE
from ulpmap.lanes import Provenance
from ulpmap.sweeps.search_verdicts import ProfileCheck

INF, NAN, LARGEST, ABOVE_ONE = math.inf, math.nan, 0x7F7FFFFF, 0x3F800001


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operands", "right", "wrong"),
    [
        (("exp", 0.0), 1.0, ABOVE_ONE),
        (("exp", -INF), 0.0, -0.0),
        (("exp", INF), INF, LARGEST),
        (("exp", 1000.0), INF, LARGEST),
        (("exp", NAN), -NAN, 0.0),
        (("exp", 1.0), 42.0, NAN),
        (("sin", -0.0), -0.0, 0.0),
        (("sin", INF), NAN, 0.0),
        (("ln", 1.0), 0.0, -0.0),
        (("ln", 0.0), -INF, -100.0),
        (("ln", -1.0), NAN, -INF),
        (("atanh", 1.0), INF, LARGEST),
        (("lgamma", 2.0), 0.0, 1e-9),
        (("tgamma", -0.0), -INF, INF),
        (("powf", NAN, 0.0), 1.0, NAN),
        (("powf", 1.0, 7.5), 1.0, ABOVE_ONE),
        (("powf", -0.0, -3.0), -INF, INF),
        (("hypot", INF, NAN), INF, NAN),
        (("atan", INF), 0x3FC90FDA, 1.5),
        (("atan2", 0.0, -0.0), math.pi, 0.0),
        (("atan2", -0.0, 2.0), -0.0, 0.0),
        (("sqrt", 2.0), 0x3FB504F3, 0x3FB504F4),
        (("divf", 1.0, 3.0), 0x3EAAAAAB, 0x3EAAAAAA),
        (("mul", 6, 0.5), 3, 0),
        (("ceil", -0.5), -0.0, 0.0),
        (("fmin", NAN, 2.0), 2.0, NAN),
    ],
)
def test_what_is_prescribed_or_exact(corpus, operands, right, wrong):
    assert ulpmap.check(corpus([(*operands, right)]), profile="c")
    assert ulpmap.check(corpus([(*operands, wrong)]), profile="c").rows["violations"].item() == 1


def test_a_pass_says_that_the_error_has_no_bound(corpus):
    (row,) = ulpmap.check(corpus([("exp", 1.0, 42.0)]), profile="c").rows.to_dicts()
    assert (row["badly_wrong"], "--max-ulp" in row["note"]) == (1, True)


def test_a_signalling_nan_need_not_be_supported(corpus):
    result = ulpmap.check(corpus([("fmin", 0x7F800001, 2.0, NAN)]), profile="c")
    assert result.rows["unjudged"].item() == 1


@pytest.mark.parametrize("options", [None, "", "-O2 -ffast-math"])
def test_it_is_the_default_for_c_and_no_option_relaxes_it(options):
    stated = Provenance(language="c", options=options)
    assert default_name(stated) == "c"
    plain = load_profile("c", Provenance())
    assert load_profile("default", stated).rules_id("exp") == plain.rules_id("exp")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["exp", "ln", "sin", "atan", "tanpi", "tgamma"])
def test_a_sweep_leaves_few_lanes_to_the_host(name):
    limits = segment_limits(load_profile("c", Provenance()), CATALOGUE[name])
    is_undecided = np.any([limits.segments[kind] == Status.UNDECIDED for kind in KINDS], axis=0)
    assert limits.sizes[is_undecided].sum() < 100_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "expr", "within", "verdict"),
    [
        ("exp", "min(exp(x), FLT_MAX)", "89.4:89.45", "fail"),
        ("exp", "-exp(x)", "1:1.001", "pass"),
        ("ln", "log(x) + 1e-9f", "0.9995:1.001", "fail"),
        ("ln", "x == 1.5f ? NAN : log(x)", "1.4995:1.501", "fail"),
        ("ln", "log(fabs(x))", "-1e-41:1e-41", "fail"),
    ],
)
def test_a_sweep_is_judged_as_its_lanes_are(pocl, kernel, expr, within, verdict):
    chosen = {"device": pocl, "kernels": [kernel], "expr": expr}
    swept = ulpmap.sweep(range=within, profile="c", **chosen)
    (expected,) = ulpmap.check(ulpmap.capture(every=within, **chosen), profile="c").rows.to_dicts()
    assert swept.verdicts.to_pylist() == [expected | {"coverage": "range"}]
    assert (expected["verdict"], swept.rows["judged_on"][0].as_py()) == (verdict, "device")


@pytest.mark.slow
@pytest.mark.parametrize("is_broken", [False, True])
def test_a_search_judges_on_the_host_only_the_lanes_that_can_fail(monkeypatch, is_broken):
    def power(x, y):
        with np.errstate(all="ignore"):
            right = np.power(x.astype(np.float64), y.astype(np.float64)).astype(np.float32)
        is_off = (right > 0.1) & (right < 10) & ((x != 1) | is_broken)
        return (right.view(np.uint32) + np.uint32(3) * is_off).view(np.float32)

    def swept():
        chosen = {"device": power, "kernels": ["powf"], "lanes": 100_000, "search": "random"}
        judged.clear()
        result = ulpmap.sweep(**chosen, range=["x=1:1.00001", "y=1:2"], profile="c")
        return result.verdicts.to_pylist(), sum(judged)

    judged, judge = [], ProfileCheck._judge
    monkeypatch.setattr(
        ProfileCheck, "_judge", lambda *given: judged.append(len(given[2])) or judge(*given)
    )
    rows, few = swept()
    monkeypatch.setattr(unbounded, "plain_binades", lambda *given: frozenset())
    expected, many = swept()
    assert (rows, rows[0]["violations"] > 500) == (expected, is_broken)
    assert few < many / 20
