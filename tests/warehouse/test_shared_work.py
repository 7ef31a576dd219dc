"""Runs that are judged together, or that copy a twin's rows, get the rows they would get alone."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ulpmap
from support import INF, NAN, ONE, SIGN, flip_a_byte, rows
from ulpmap import SystemFailure, oracle
from ulpmap.analysis import behaviour
from ulpmap.analysis.check import Tally, judge, load_profile
from ulpmap.analysis.stats import lane_stats
from ulpmap.catalogue import CATALOGUE
from ulpmap.commands.schema import SCHEMA
from ulpmap.corpus import parquet
from ulpmap.lanes import Lanes, Provenance
from ulpmap.warehouse import Facts, RunWriter, Warehouse, kinds, references, table_builder
from ulpmap.warehouse.tables import Batch

TABLES = [table for table in SCHEMA.tables if table.kind is kinds.RUN]
OPENCL = Provenance("opencl", "Example GPU", options="")
VARIANTS = [
    OPENCL,
    replace(OPENCL, subnormals="supported"),
    replace(OPENCL, subnormals="supported", options="-cl-denorms-are-zero"),
    replace(OPENCL, device_profile="embedded"),
    replace(OPENCL, form="native"),
    replace(OPENCL, backend="cuda"),
]
SPECIALS = [0, SIGN, 1, SIGN | 0x7FFFFF, ONE, ONE + 1, INF - 1, INF, NAN, *range(NAN + 1, NAN + 8)]


def noisy_lanes(kernels, input_seed, output_seed, count=150):
    """Mostly right outputs, with near misses and wild ones. Some inputs come more than once."""
    inputs, outputs = np.random.default_rng(input_seed), np.random.default_rng(output_seed)
    parts = []
    for name in kernels:
        kernel = CATALOGUE.get(name, CATALOGUE["ceil"])
        operand_bits = inputs.integers(ONE - (1 << 24), ONE + (1 << 24), (kernel.arity, count))
        is_special = inputs.random(operand_bits.shape) < 0.3
        operand_bits[is_special] = inputs.choice(SPECIALS, is_special.sum())
        operand_bits = operand_bits.astype(np.uint32)
        right = oracle.reference(kernel, operand_bits).bits
        out_bits = right + outputs.choice([0, 0, 0, 0, 1, -1, 2, 9999], count)
        out_bits = np.where(outputs.random(count) < 0.1, outputs.choice(SPECIALS, count), out_bits)
        parts.append(Lanes.of(name, operand_bits, out_bits.astype(np.uint32)))
    return Lanes.concat(parts)


@pytest.fixture
def store(warehouse):
    def stored(lanes, provenance=OPENCL, **stated):
        with RunWriter(Warehouse(warehouse)) as writer:
            writer.add(lanes)
            return writer.commit(replace(provenance, **stated))

    return stored


@pytest.fixture
def refreshed(warehouse):
    """Refresh, and give each table's stored rows of each run, and those of the run alone."""

    def both():
        facts = Facts.of(Warehouse(warehouse))
        fresh = table_builder.refresh(facts, facts.run_ids(), TABLES)
        stored, alone = {}, {}
        for key in facts.run_ids():
            batch = Batch(facts, [key])
            for table in TABLES:
                stored[table.name, key] = fresh.tables[table.name].rows_of(key).to_pylist()
                alone[table.name, key] = next(iter(table.rows(batch))).to_pylist()
        return stored, alone

    return both


@pytest.fixture
def computed(monkeypatch):
    """For each task: how many runs it computed, and for how many tables."""
    tasks, real = [], table_builder._rows

    def counted(facts, keys, tables):
        tasks.append((len(keys), len(tables)))
        return real(facts, keys, tables)

    monkeypatch.setattr(table_builder, "_rows", counted)
    return tasks


@pytest.mark.slow
@pytest.mark.parametrize("block_lanes", [parquet.BLOCK_LANES, 400])
def test_a_batch_gives_each_run_its_own_rows(store, refreshed, computed, monkeypatch, block_lanes):
    monkeypatch.setattr(parquet, "BLOCK_LANES", block_lanes)
    kernels = ["tan", "novel", "fmaf", "minf", "cvtint", "half"]
    for number, variant in enumerate(VARIANTS):
        its_kernels = kernels if number < 4 else kernels[::-1][number - 4 : -1]
        lanes = noisy_lanes(its_kernels, input_seed=number // 3, output_seed=number)
        order = np.random.default_rng(0).permutation(len(lanes))
        store(lanes[order] if number == 3 else lanes, variant)
    store(noisy_lanes(["novel"], 0, 0))
    store(noisy_lanes(["tan"], 0, 0), Provenance.of_reference("mpfr"))
    stored, alone = refreshed()
    assert computed == [(len(VARIANTS) + 2, len(TABLES))]
    assert stored == alone


@pytest.mark.slow
@pytest.mark.parametrize("most_lanes", [10_000, 1], ids=["held together", "streamed"])
def test_the_shortcuts_give_what_looking_at_every_lane_gives(
    store, refreshed, monkeypatch, most_lanes
):
    monkeypatch.setattr("ulpmap.warehouse.run_batches.MOST_LANES", most_lanes)
    kernels = ["exp", "divf", "ln", "absf", "fract", "cvti"]
    runs = [store(noisy_lanes(kernels, 0, seed, 600), VARIANTS[seed]) for seed in range(2)]
    stored, _ = refreshed()
    for run in runs:
        plain = lane_stats.compute(run, lane_stats.float_kernels(run), split="binade")
        for name, expected in zip(("kernel_stats", "binade_stats"), plain, strict=True):
            assert pa.Table.from_pylist(stored[name, run.run_id], expected.schema) == expected
        samples = {sample.kernel.name: sample for sample in references.samples(run)}
        (traits,) = behaviour.infer_by_run(samples.values(), 1)
        assert stored["behaviour", run.run_id] == traits.to_pylist()
        for row in stored["verdicts", run.run_id]:
            tally = Tally(row["kernel"])
            tally.add(judge(load_profile(row["profile"], run.provenance), samples[row["kernel"]]))
            assert tally.row("sample", row["note"]).items() <= row.items()


@pytest.mark.slow
def test_equal_lanes_are_judged_by_each_runs_own_rules(store, refreshed, computed):
    flushed = Lanes.of("mul", np.array([[1], [ONE]], np.uint32), np.zeros(1, np.uint32))
    runs = [store(flushed, variant) for variant in VARIANTS]
    store(flushed, Provenance.of_reference("mpfr"))
    stored, alone = refreshed()
    assert stored == alone
    assert computed == [(2, len(TABLES)), (len(VARIANTS) - 1, 1)]
    found = dict(rows("SELECT run_id, verdict FROM verdicts WHERE profile = 'opencl-full'"))
    assert [found[run.run_id] for run in runs[:3]] == ["pass", "fail", "pass"]


@pytest.mark.slow
def test_equal_lanes_are_computed_once_and_not_again_the_next_night(
    store, refreshed, computed, monkeypatch
):
    monkeypatch.setattr("ulpmap.warehouse.table_update._STORE_AFTER_FACTS", 2)
    lanes = [noisy_lanes(["sin"], 0, seed) for seed in range(2)]
    for night in range(2):
        for host in range(5):
            store(lanes[host % 2], host=str(host), driver=str(night))
        ulpmap.refresh()
    stored, alone = refreshed()
    assert (computed, stored) == ([(2, len(TABLES))], alone)
    ulpmap.refresh(full=True)
    assert computed == [(2, len(TABLES))] * 2


def test_stale_rows_of_a_retired_twin_are_not_copied(store, computed, monkeypatch):
    lanes = noisy_lanes(["floor"], 0, 0)
    old = store(lanes)
    ulpmap.refresh()
    ulpmap.retire(old)
    monkeypatch.setitem(CATALOGUE, "floor", replace(CATALOGUE["floor"], version=2))
    store(lanes, host="other")
    ulpmap.refresh()
    assert computed == [(1, len(TABLES))] * 2


@pytest.mark.slow
@pytest.mark.parametrize("damaged", [[0], [2], [0, 2, 3]], ids=["first twin", "later twin", "many"])
def test_a_damaged_run_gets_no_rows_and_stops_no_other(store, warehouse, damaged):
    seeds = [0, 1, 0, 2, 0]
    runs = [store(noisy_lanes(["sin"], 0, s), host=str(n)) for n, s in enumerate(seeds)]
    references.build(runs[0])
    for number in damaged:
        flip_a_byte(runs[number].path())
    facts = Facts.of(Warehouse(warehouse))
    fresh = table_builder.refresh(facts, facts.run_ids(), TABLES)
    assert {key for _, key in fresh.failures} == {runs[number].run_id for number in damaged}
    for table in fresh.tables.values():
        assert len(table.versions) == len(runs) - len(damaged)
        assert all(len(table.rows_of(key)) for key in table.versions)
    with pytest.raises(SystemFailure, match=f"lack {len(damaged)} run"):
        ulpmap.refresh()


def test_a_sweeps_fingerprint_covers_the_lanes_that_it_did_not_keep(warehouse):
    swept = ulpmap.sweep(device="numpy", kernels=["floor"], range="1.99:2.01").run
    blocks = pq.read_table(swept.path("sweep_blocks"))
    assert len(blocks) > 1
    changed = blocks.set_column(5, "checksum", blocks["key"])
    for host, its_blocks in {"reversed": blocks[::-1], "changed": changed}.items():
        with RunWriter(Warehouse(warehouse)) as writer:
            writer.add(Lanes.concat(list(swept.batches())))
            writer.attach("sweep_blocks", its_blocks)
            writer.attach("sweep_stats", pq.read_table(swept.path("sweep_stats")))
            writer.commit(replace(swept.provenance, host=host), swept.sweep)
    found = dict(rows("SELECT host, fingerprint FROM stored_fingerprints JOIN runs USING (run_id)"))
    assert found[swept.provenance.host] == found["reversed"] != found["changed"]
