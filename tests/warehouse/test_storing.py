import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ulpmap
from support import contents
from ulpmap import InputError, SystemFailure
from ulpmap.floats import F32
from ulpmap.lanes import Lanes, Provenance, rebatch
from ulpmap.warehouse import Facts, RunWriter, Warehouse

DEVICE = Provenance("vulkan", "Example GPU")
OPERANDS = np.arange(3000, dtype=np.uint32).reshape(3, -1)
LANES = [Lanes.of("sin", OPERANDS[:1], OPERANDS[1]), Lanes.of("add", OPERANDS[:2], OPERANDS[2])]


def store(folder, batches=LANES, provenance=DEVICE):
    with RunWriter(Warehouse(folder)) as run:
        for lanes in batches:
            run.add(lanes)
        return run.commit(provenance)


def test_the_id_is_pinned_and_independent_of_batching(tmp_path):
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
    first, before = store(warehouse), contents(warehouse)
    assert (store(warehouse).run_id, contents(warehouse)) == (first.run_id, before)


def test_lanes_are_plain_uint32_parquet(warehouse):
    schema = pq.read_schema(store(warehouse).path())
    assert [field.type for field in schema if field.name.endswith("_bits")] == [pa.uint32()] * 4


@pytest.mark.parametrize("pattern", ["ulpmap.json", "facts/log/*"])
def test_a_newer_format_is_refused_by_name(warehouse, cli, pattern):
    store(warehouse)
    (path,) = warehouse.glob(pattern)
    path.write_text(json.dumps({"format": 3}))
    for command in (["runs"], ["refresh"], ["verify"], ["sql", "SELECT 1"], ["ingest", "-"]):
        result = cli(*command)
        assert result.status == 2
        assert "has warehouse format 3" in result.err


def test_a_flipped_byte_is_never_measured(warehouse):
    path = store(warehouse).path()
    content = bytearray(path.read_bytes())
    content[3000] ^= 1
    path.write_bytes(content)
    with pytest.raises(SystemFailure, match="damaged"):
        ulpmap.stats("latest")


def test_a_run_is_found_by_prefix_or_as_the_latest(warehouse):
    runs = [store(warehouse, provenance=replace(DEVICE, driver=str(n))) for n in range(17)]
    found = Facts.of(Warehouse(warehouse))
    assert (found.find("latest"), found.find(runs[3].run_id[:9])) == (runs[-1], runs[3])
    initials = [run.run_id[0] for run in runs]
    with pytest.raises(InputError, match="give more"):
        found.find(max(initials, key=initials.count))


@pytest.mark.parametrize("dtype", ["e2m1", "f64"])
def test_a_run_of_an_unknown_dtype_is_refused_by_name_and_stops_no_other(warehouse, cli, dtype):
    run = store(warehouse)
    fact = run.to_fact()
    other = fact._replace(key="0" * len(run.run_id), body=fact.body | {"dtype": dtype})
    Facts.of(Warehouse(warehouse)).publish([other])
    queries = (["sql", f"FROM {view}"] for view in ("lanes", "errors", "kernel_stats"))
    for command in (["stats", other.key], ["refresh"], *queries):
        result = cli(*command)
        assert (result.status, f"has the dtype {dtype}" in result.err) == (2, True)
    assert Facts.of(Warehouse(warehouse)).run(run.run_id).dtype == F32
    assert cli("stats", run.run_id).status == cli("verify").status == 0
    assert sorted(ulpmap.sql("FROM runs")["dtype"]) == sorted(["f32", dtype])
