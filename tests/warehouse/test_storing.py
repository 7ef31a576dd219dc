import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ulpmap
from ulpmap import InputError, SystemFailure, oracle
from ulpmap.records import Lanes, Provenance, rebatch
from ulpmap.warehouse import RunWriter, Warehouse, writer

DEVICE = Provenance("vulkan", "Example GPU")
OPERANDS = np.arange(3000, dtype=np.uint32).reshape(3, -1)
LANES = [Lanes.of("sin", OPERANDS[:1], OPERANDS[1]), Lanes.of("add", OPERANDS[:2], OPERANDS[2])]


def store(folder, batches=LANES, provenance=DEVICE):
    with RunWriter(Warehouse(folder)) as run:
        for lanes in batches:
            run.add(lanes)
        return run.commit(provenance)


def files(folder, pattern="**/*.*"):
    return sorted(folder.glob(pattern))


def capture(**keywords):
    return ulpmap.capture(device="numpy", kernels=["sin", "frexpexp"], lanes=500, **keywords)


def test_the_id_is_pinned_and_blind_to_batching(tmp_path):
    assert store(tmp_path / "a").run_id == "1c7080bd9b8352d098f5"
    assert store(tmp_path / "b", rebatch(LANES, 77)).run_id == store(tmp_path / "a").run_id


def test_one_bit_or_a_driver_makes_another_run_with_the_same_inputs(warehouse):
    flipped = replace(LANES[1], out_bits=LANES[1].out_bits ^ (LANES[1].lane == 7))
    runs = [
        store(warehouse),
        store(warehouse, [LANES[0], flipped]),
        store(warehouse, provenance=replace(DEVICE, driver="2")),
    ]
    assert len({run.run_id for run in runs}) == 3
    assert len({run.input_set for run in runs}) == 1


def test_storing_twice_changes_nothing(warehouse):
    first, before = store(warehouse), files(warehouse)
    assert (store(warehouse), files(warehouse)) == (first, before)


def test_lanes_are_plain_uint32_parquet(warehouse):
    schema = pq.read_schema(store(warehouse).path())
    assert [field.type for field in schema if field.name.endswith("_bits")] == [pa.uint32()] * 4


@pytest.mark.parametrize("step", ["seal", "publishing"])
def test_a_run_is_invisible_until_its_manifest_is_published(warehouse, monkeypatch, step):
    def fail(*arguments, **keywords):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patched.setattr(writer, step, fail)
        store(warehouse)
    assert ulpmap.sql("FROM lanes").is_empty()
    store(warehouse)
    assert len(ulpmap.sql("FROM lanes")) == 2000


def test_a_newer_format_is_refused_by_name(warehouse):
    store(warehouse)
    (warehouse / "ulpmap.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format 2"):
        capture()


def test_a_flipped_byte_is_never_measured(warehouse):
    path = store(warehouse).path()
    content = bytearray(path.read_bytes())
    content[3000] ^= 1
    path.write_bytes(content)
    with pytest.raises(SystemFailure, match="damaged"):
        ulpmap.stats("latest")


def test_runs_with_the_same_inputs_share_a_reference(warehouse):
    first, second = capture(), capture()
    assert ulpmap.refresh() == {
        first.run_id: ["reference", "kernel_stats", "binade_stats"],
        second.run_id: ["kernel_stats", "binade_stats"],
    }
    assert ulpmap.refresh() == {}


def test_a_new_oracle_makes_all_that_is_derived_stale(monkeypatch):
    run = capture()
    before = ulpmap.sql("FROM kernel_stats")
    monkeypatch.setattr(oracle, "VERSION", oracle.VERSION + 1)
    assert ulpmap.refresh() == {run.run_id: ["reference", "kernel_stats", "binade_stats"]}
    assert ulpmap.sql("FROM kernel_stats").equals(before)


def test_a_run_is_found_by_prefix_or_as_the_latest(warehouse):
    runs = [store(warehouse, provenance=replace(DEVICE, driver=str(n))) for n in range(17)]
    found = Warehouse(warehouse)
    assert (found.find("latest"), found.find(runs[3].run_id[:9])) == (runs[-1], runs[3])
    initials = [run.run_id[0] for run in runs]
    with pytest.raises(InputError, match="give more"):
        found.find(max(initials, key=initials.count))
