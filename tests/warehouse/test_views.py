import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import ulpmap
from support import SAMPLES, rows
from ulpmap.corpus import parquet
from ulpmap.lanes import Provenance
from ulpmap.warehouse import engine

KERNELS = ["sin", "ln", "floor", "powf", "fmaf", "frexpmant", "bitcount"]

# The statistics again, straight from their definition.
FROM_ERRORS = """
    SELECT
        kernel, count(*) AS lanes, count(*) FILTER (ulp = 0) AS exact, max(ulp) AS max_ulp,
        max(error) AS max_error,
        first(in0_bits ORDER BY ulp DESC, error DESC, in0_bits) AS worst,
        first(in0_bits ORDER BY error DESC, in0_bits) AS largest
    FROM errors
    WHERE run_id = '{}' AND ref_bits IS NOT NULL AND kernel <> 'bitcount'
    GROUP BY kernel ORDER BY kernel
"""


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """Two runs of many blocks each, in a folder whose name needs quoting."""
    monkeypatch.setattr(parquet, "BLOCK_LANES", 500)
    monkeypatch.setenv("ULPMAP_WAREHOUSE", str(tmp_path / "it's [a]=*"))
    return [ulpmap.capture(device="numpy", kernels=KERNELS, lanes=3000, seed=s) for s in (1, 2)]


@pytest.mark.slow
def test_kernel_stats_is_stats_and_follows_from_errors(runs):
    for run in runs:
        stored = ulpmap.sql(
            f"SELECT * EXCLUDE run_id FROM kernel_stats WHERE run_id = '{run.run_id}'"
        )
        measured = ulpmap.stats(run).rows
        assert stored.select(measured.columns).equals(measured)
        expected = ulpmap.sql(FROM_ERRORS.format(run.run_id))
        named = measured.with_columns(
            worst=pl.col("worst_inputs").list.first(),
            largest=pl.col("max_error_inputs").list.first(),
        )
        assert named.select(expected.columns).sort("kernel").rows() == expected.rows()


def test_binades_add_up_to_kernels(runs):
    totals = "SELECT run_id, kernel, sum(lanes), sum(diverged), max(max_error) FROM {} GROUP BY ALL"
    by_binade, by_kernel = (ulpmap.sql(totals.format(t)) for t in ("binade_stats", "kernel_stats"))
    assert sorted(by_binade.rows()) == sorted(by_kernel.rows())


def test_errors_has_every_lane_and_invents_nothing(runs):
    rows = ulpmap.sql(
        "SELECT kernel, count(*), count(ref_bits), count(ulp), count(class) FROM errors "
        "WHERE kernel IN ('frexpmant', 'bitcount') GROUP BY ALL ORDER BY ALL"
    ).rows()
    assert rows == [("bitcount", 6000, 6000, 0, 6000), ("frexpmant", 6000, 5980, 5980, 5980)]


def test_runs_and_lanes_describe_the_same_thing(runs):
    rows = ulpmap.sql(
        "SELECT run_id, kind, backend, count(*) = any_value(runs.lanes) "
        "FROM runs JOIN lanes USING (run_id) GROUP BY ALL"
    ).rows()
    assert sorted(rows) == sorted((run.run_id, "device", "numpy", True) for run in runs)


def test_json_shows_bits_in_hex_and_loses_no_column(cli, runs):
    query = "SELECT in1_bits, in1_bits, lane, 'nan'::DOUBLE AS x FROM lanes LIMIT 1"
    assert list(cli("sql", query, "--format=json").rows[0].values()) == ["0x00000000"] * 2 + [
        0,
        "nan",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("query", ["", "SELEC 1", "FROM nowhere"])
def test_a_bad_query_is_refused(cli, runs, query):
    assert cli("sql", query).status == 2


@pytest.mark.slow
@given(
    st.lists(st.sampled_from(["GPU", " (", ")", ", ", "LLVM 15.0", "256 bits", "\n"])).map("".join)
)
@example("AMD Radeon RX 6800 (radeonsi, navi21, LLVM 15.0.6, DRM 3.49, 6.1.0-13-amd64)")
@example("Intel(R) Graphics (LLVM 15.0)")
def test_a_devices_model_is_the_same_in_sql(name):
    with engine.connect() as connection:
        (model,) = connection.execute("SELECT device_model($1)", [name]).fetchone()
    assert model == Provenance(device=name).model


def test_the_counts_by_class_and_by_error_are_those_of_the_lanes():
    ulpmap.ingest([SAMPLES / "h200-vulkan.obs", SAMPLES / "h200-cuda-fast-math.parquet"])
    classes = "SELECT run_id, kernel, class, count(*) FROM errors WHERE class NOT NULL GROUP BY ALL"
    assert sorted(rows("FROM kernel_classes")) == sorted(rows(classes))
    bins = """
        SELECT run_id, kernel, [2^p FOR p IN range(-1, 25) IF error <= 2^p][1], count(*)
        FROM errors WHERE error NOT NULL GROUP BY ALL
    """
    assert set(rows("FROM kernel_histogram")) == set(rows(bins))
