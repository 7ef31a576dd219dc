import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ulpmap.corpus import parquet
from ulpmap.warehouse import Warehouse
from ulpmap.warehouse.segments import Segments

SCHEMA = pa.schema([("key", pa.string()), ("number", pa.int64())])


@pytest.mark.parametrize("count", [0, 3, 25])
def test_a_merge_keeps_each_facts_rows(warehouse, monkeypatch, count):
    monkeypatch.setattr(parquet, "BLOCK_LANES", 10)
    segments = Segments(Warehouse(warehouse), "numbers", {})
    for key in "abcdefgh":
        rows = pa.table([[key] * count, range(count)], schema=SCHEMA)
        segments = segments.with_rows({key: ""}, rows)
    (merged,) = segments.paths
    assert pq.read_metadata(merged).num_rows == 8 * count
    assert all(segments.rows_of(key)["number"].to_pylist() == [*range(count)] for key in "abcdefgh")


def test_rows_can_be_removed_without_adding_any(warehouse):
    rows = pa.table([[*"abc"], range(3)], schema=SCHEMA)
    segments = Segments(Warehouse(warehouse), "numbers", {})
    segments = segments.with_rows(dict.fromkeys("abc", ""), rows)
    segments.without_rows_of(["a"]).without_rows_of(["c"]).compacted().publish()
    stored = Segments.stored(Warehouse(warehouse), "numbers")
    assert (stored.versions, pq.read_table(*stored.paths)) == ({"b": ""}, rows[1:2])
