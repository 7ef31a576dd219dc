"""Every byte counts, not only those in pages: a header or footer can change what is read."""

import pytest

import ulpmap
from support import INPUTS, flip_a_byte, rows
from ulpmap import SystemFailure


@pytest.fixture
def run():
    (result,) = ulpmap.ingest(INPUTS / "clean.obs")
    ulpmap.refresh()
    return result.run


def flips(path, step=1):
    """The file is damaged in another place on each turn, and whole afterwards."""
    whole = path.read_bytes()
    for place in range(0, len(whole), step):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        path.write_bytes(damaged)
        yield place
    path.write_bytes(whole)


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "step"), [("index.parquet", 7), ("references/*/*.parquet", 1)])
def test_verify_finds_any_flip_in_a_file_that_has_no_manifest(run, warehouse, pattern, step):
    (path,) = (warehouse / "derived").glob(pattern)
    assert [place for place in flips(path, step) if ulpmap.verify().is_whole] == []
    assert ulpmap.verify().is_whole


@pytest.mark.slow
def test_statistics_never_come_from_damaged_lanes(run):
    for _ in flips(run.path()):
        with pytest.raises(SystemFailure, match=f"{run.path().name} is damaged"):
            ulpmap.stats(run, by="class")


@pytest.mark.slow
@pytest.mark.parametrize(
    "job",
    [lambda run: ulpmap.stats(run, by="class").rows.rows(), lambda run: rows("FROM errors")],
    ids=["stats", "sql"],
)
def test_a_damaged_reference_is_built_again(run, warehouse, job):
    (path,) = warehouse.glob("derived/references/*/*.parquet")
    right, whole = job(run), path.read_bytes()
    for _ in flips(path, step=97):
        assert (job(run), path.read_bytes()) == (right, whole)


def test_damaged_lanes_are_neither_exported_nor_replayed(run):
    for _ in flips(run.path(), step=7):
        with pytest.raises(SystemFailure, match="is damaged"):
            ulpmap.export(run, "out.obs")
        with pytest.raises(SystemFailure, match="is damaged"):
            ulpmap.capture(device="numpy", inputs=run)


@pytest.mark.slow
@pytest.mark.parametrize("kept_bytes", [0, 100, -1])
def test_an_index_that_is_cut_short_is_built_again(run, warehouse, kept_bytes):
    index = warehouse / "derived/index.parquet"
    index.write_bytes(index.read_bytes()[:kept_bytes])
    assert not ulpmap.verify().is_whole
    assert rows("SELECT run_id FROM runs") == [(run.run_id,)]
    assert ulpmap.verify().is_whole


@pytest.mark.slow
def test_the_whole_of_a_large_reference_is_checked(warehouse):
    ulpmap.capture(device="numpy", kernels=["sin"], lanes=100_000)
    ulpmap.refresh()
    (path,) = warehouse.glob("derived/references/*/*.parquet")
    assert [place for place in flips(path, step=9973) if ulpmap.verify().is_whole] == []
    assert ulpmap.verify().is_whole


def test_another_input_sets_reference_is_not_used(warehouse):
    runs = [ulpmap.capture(device="numpy", kernels=["sin"], lanes=500, seed=n) for n in (1, 2)]
    ulpmap.refresh()
    right = [ulpmap.stats(run).rows.rows() for run in runs]
    first, second = warehouse.glob("derived/references/*/*.parquet")
    second.write_bytes(first.read_bytes())
    assert [finding.path.name for finding in ulpmap.verify().findings] == [second.name]
    assert [ulpmap.stats(run).rows.rows() for run in runs] == right


@pytest.mark.slow
@pytest.mark.parametrize(
    "job",
    [
        lambda: ulpmap.history("across_devices").rows(),
        lambda: ulpmap.report(output="report.html").read_text(),
        lambda: rows("FROM kernel_stats"),
        lambda: ulpmap.scan("kernel_stats").collect().rows(),
        lambda: ulpmap.connect().sql("FROM kernel_stats").fetchall(),
        lambda: ulpmap.refresh().ingested,
    ],
    ids=["history", "report", "sql", "scan", "connect", "refresh"],
)
def test_a_damaged_table_is_built_again(run, warehouse, job):
    right = job()
    (path,) = warehouse.glob("derived/kernel_stats/*.parquet")
    flip_a_byte(path)
    assert not ulpmap.verify().is_whole
    assert job() == right
    assert ulpmap.verify().is_whole


def test_a_damaged_marker_says_what_to_do(run, warehouse):
    (warehouse / "ulpmap.json").write_text("{")
    with pytest.raises(SystemFailure, match="Delete it"):
        ulpmap.verify()
    (warehouse / "ulpmap.json").unlink()
    assert rows("SELECT run_id FROM runs") == [(run.run_id,)]
