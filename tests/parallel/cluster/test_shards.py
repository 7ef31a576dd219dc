"""A sweep that is cut into shards gives, to the byte, the facts of one that is not."""

import pickle
from dataclasses import replace

import pytest

import ulpmap
from ulpmap import SystemFailure
from ulpmap.analysis.check import SHIPPED, load_profile
from ulpmap.catalogue import CATALOGUE
from ulpmap.floats.text import Range
from ulpmap.lanes import Provenance
from ulpmap.sweeps.kernel_sweep import KernelSweeper
from ulpmap.sweeps.plan import Plan
from ulpmap.sweeps.runners import LocalRunner
from ulpmap.sweeps.tally import SweepTally

# The ends of two blocks, and a whole one between them.
THREE_BLOCKS = "0x3f7ff000:0x3f900fff"


def pickled(sent):
    return pickle.loads(pickle.dumps(sent))


@pytest.fixture
def both(monkeypatch, pocl):
    """Sweep alone and then as three, and hold the facts equal."""
    run = LocalRunner.run

    def sweep(**asked):
        steps = []

        def run_pickled(runner, some, progress):
            steps.extend(some)
            return pickled(run(runner, pickled(some), progress))

        alone = ulpmap.sweep(device=pocl, **asked)
        monkeypatch.setattr(LocalRunner, "workers", 3)
        monkeypatch.setattr(LocalRunner, "run", run_pickled)
        shared = ulpmap.sweep(device=pocl, **asked)
        assert len(steps) > 1
        assert (shared.rows, shared.verdicts) == (alone.rows, alone.verdicts)
        hashes = ([file.sha256 for file in swept.run.files.values()] for swept in (shared, alone))
        assert next(hashes) == next(hashes)
        return shared

    return sweep


def test_a_range(both):
    both(kernels=["exp"], range=THREE_BLOCKS)


@pytest.mark.slow
def test_mixed_vectors_keep_their_block_sets(both):
    leaking = "as_float2(as_uint2(x) ^ (as_uint2(x).yx >> 20 & 3u))"
    both(kernels=["absf"], expr=leaking, width=2, range=THREE_BLOCKS)


def test_verdicts_name_the_same_witnesses(both):
    wrong = "as_float(as_uint(fabs(x)) + (as_uint(x) % 1009 == 0) * (as_uint(x) % 7))"
    swept = both(kernels=["absf"], expr=wrong, range="0x3f8ff000:0x3f900fff", profile="exact")
    assert swept.verdicts["verdict"].to_pylist() == ["fail"]


@pytest.mark.slow
def test_a_search_with_verdicts(both):
    both(kernels=["divf"], expr="x*(1/y)", lanes=40_000, profile="exact", search="fresh")


@pytest.mark.slow
def test_a_judge_that_is_caught_only_after_merging_is_not_believed(
    both, plant_one_wrong_reference, caplog
):
    plant_one_wrong_reference(0x3F8FFFF8)
    swept = both(kernels=["exp"], range="0x3f8f0000:0x3f90ffff")
    assert (caplog.text.count("does not confirm"), swept.rows["max_ulp"][0].as_py()) == (2, 1)


def test_one_untrusted_device_has_the_host_judge_every_shard(pocl, monkeypatch):
    asked = {"device": pocl, "kernels": ["exp"], "range": "0x3f8ff000:0x3f900fff"}
    alone = ulpmap.sweep(**asked)
    judges, judge = (
        iter([True, True, False]),
        KernelSweeper.judge,
    )  # As it is built, then for each shard.
    monkeypatch.setattr(LocalRunner, "workers", 2)
    monkeypatch.setattr(
        KernelSweeper, "judge", lambda *given: judge(*given) if next(judges) else None
    )
    (shared,) = ulpmap.sweep(**asked, warehouse="shared").rows.to_pylist()
    assert [shared | {"judged_on": "device"}] == alone.rows.to_pylist()
    assert shared["judged_on"] == "host"


def test_shards_that_miss_a_block_or_repeat_one_are_no_sweep():
    plan = Plan.of(CATALOGUE["exp"], (Range.parse(THREE_BLOCKS),), 0, 1, 0)
    parts = [
        replace(SweepTally.empty(plan), done=plan.blocks_of(shard)) for shard in plan.shards(9)
    ]
    assert SweepTally.merged(parts).done.all()
    for wrong in (parts[1:], [*parts, parts[0]]):
        with pytest.raises(SystemFailure, match="each of its blocks once"):
            SweepTally.merged(wrong)


@pytest.mark.parametrize("name", SHIPPED)
def test_every_profile_can_be_sent_to_a_worker(name):
    assert pickled(load_profile(name, Provenance())).clauses
