"""What an upgrade does to certificates, and what the first release makes of today's."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import ulpmap
from made_up_candidates import SILU, flags, lookup, python, tune
from support import DATA, rows
from ulpmap.ml.candidates import signature
from ulpmap.ml.ops import OPS
from ulpmap.ml.ops.interface import row_interface

PLUS = {"backend": "numpy", "op": "add", "dtype": "f32", "shape": "2x5", "batch": 1}
NEW_FIELDS = "worst_abs_error, worst_rel_error, allowance_used, batch_invariant"


def plus(name="plus"):
    return python(name, "def f(a, b): return a + b", "add")


def stated_format(warehouse):
    return json.loads((warehouse / "ulpmap.json").read_text())["format"]


@pytest.mark.slow
def test_the_errors_and_batch_invariance_are_stored_and_exported(warehouse):
    tuned = tune(python("p"))
    measured = [tuple(getattr(tuned.winner, name) for name in NEW_FIELDS.split(", "))]
    assert None not in measured[0]
    assert tuned.rows["allowance_used"].to_pylist() == [measured[0][2]]
    ulpmap.cache_export("cache.json")
    assert stated_format(warehouse) == json.loads(Path("cache.json").read_text())["format"] == 2
    assert rows(f"SELECT {NEW_FIELDS} FROM trials") == measured
    shutil.rmtree(warehouse)
    ulpmap.cache_import("cache.json")
    assert rows(f"SELECT {NEW_FIELDS} FROM certificates") == measured


@pytest.mark.slow
def test_a_look_up_can_demand_batch_invariance(cli):
    body = """
    def f(x):
        out = right(x)
        if x.shape[1] > 64:
            out.view(np.uint32)[(0.5 < x) & (x < 1)] ^= 1
        return out
    """
    assert "not batch-invariant" in cli("admit", python("p", body), *flags(oracle=4)).out
    assert "batch-invariant: no" in cli("cache", "lookup", *flags()).out
    done = cli("cache", "lookup", *flags(), "--batch-invariant")
    assert done.status == 1
    assert "no admitted candidate is batch-invariant" in done.out
    ulpmap.cache_export("cache.json")
    cache = ulpmap.load_cache("cache.json")
    assert cache.lookup(**SILU, dtype="f32")
    assert cache.lookup(**SILU, dtype="f32", batch_invariant=True).parts == ("batch_invariant",)
    assert not ulpmap.load_cache("cache.json", batch_invariant=True).lookup(**SILU, dtype="f32")
    tune(python("steady"))
    assert lookup(batch_invariant=True).candidate == "steady"


@pytest.mark.slow
def test_a_first_release_certificate_is_shown_and_misses_until_it_is_tuned_again(warehouse):
    shutil.copytree(DATA / "warehouse-1-judged", warehouse)
    winners = "SELECT shape, is_current FROM autotune_cache ORDER BY shape"
    assert rows(winners) == [("2x3", False), ("2x5", False)]
    assert rows(f"SELECT DISTINCT is_current, {NEW_FIELDS} FROM trials") == [(False, *[None] * 4)]
    from_file = ulpmap.load_cache(DATA / "cache-1.json").lookup("numpy", "add", "f32", "2x3")
    for miss in (lookup(**PLUS), from_file):
        assert miss.parts == ("oracle_version",)
        assert "plus EXTRA=0 was admitted" in miss.reason
        assert "by older gates" in miss.reason
        assert miss.reason.endswith("run `ulpmap tune` again")

    tune(plus(), **PLUS, tolerance="practical")
    assert "run `ulpmap tune` again" in lookup(**PLUS).reason
    assert tune(plus(), **PLUS).ran
    assert lookup(**PLUS).certificate.is_current
    assert rows(
        "SELECT is_current, count(*), count(batch_invariant) FROM trials GROUP BY 1 ORDER BY 1"
    ) == [
        (False, 2, 0),
        (True, 2, 2),
    ]
    assert ulpmap.verify().is_whole


@pytest.mark.slow
def test_an_older_winner_gives_way_when_its_key_is_tuned_again(monkeypatch):
    tune(python("p"))
    monkeypatch.setitem(OPS, "silu", replace(OPS["silu"], version=OPS["silu"].version + 1))
    tune(python("p", "def f(x): return x * 2"))
    assert rows("FROM autotune_cache") == []
    assert lookup().parts == ("verdict",)


def test_certificates_of_format_1_leave_the_warehouse_at_format_1(warehouse):
    ulpmap.cache_import(DATA / "cache-1.json")
    assert stated_format(warehouse) == 1
    assert rows("SELECT count(*), count(allowance_used) FROM certificates") == [(2, 0)]


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["numpy", "opencl"])
def test_adding_an_op_and_changing_another_leave_a_certificate_valid(backend, monkeypatch, request):
    if backend == "opencl":
        request.getfixturevalue("pocl")
    asked = {**PLUS, "backend": backend, "oracle": 4}
    winner = ulpmap.admit(**asked).winner
    ulpmap.cache_export("cache.json")
    ulpmap.refresh()
    cached = rows("FROM autotune_cache")

    monkeypatch.setitem(OPS, "swish", replace(OPS["silu"], interface=row_interface("swish")))
    monkeypatch.setitem(OPS, "gelu", replace(OPS["gelu"], version=99))
    assert "OP_SWISH" in signature.constants(winner.key)

    again = ulpmap.admit(**asked)
    assert (again.ran, again.winner.trial_id) == (set(), winner.trial_id)
    for file in (None, "cache.json"):
        assert ulpmap.cache_lookup(**asked, file=file).certificate.trial_id == winner.trial_id
    assert ulpmap.refresh().built == []
    assert rows("FROM autotune_cache") == cached
