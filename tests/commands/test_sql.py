import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import ulpmap
from support import INPUTS, NAN, SAMPLES, SIGN, contents, rows
from ulpmap import InputError
from ulpmap.query import views


@pytest.fixture
def runs():
    paths = [SAMPLES / "h200-relaxed.obs", SAMPLES / "pocl.obs", INPUTS / "cut-off.obs"]
    return [result.run for result in ulpmap.ingest(paths)]


@pytest.mark.slow
def test_the_diff_macro_is_the_diff_command(runs, corpus):
    left = [("rcp", 3.0, 1), ("rcp", 3.0, 2), ("rcp", 3.0, 3), ("ftz", 9, 0), ("bfe", 1, 1)]
    right = [("rcp", 3.0, 3), ("rcp", 3.0, 7), ("ftz", 9, 5), ("bfe", 1, 2), ("cubeid", 1, 1, 0)]
    left += [("odd", 1, 0), ("odd", 2, NAN), ("odd", 3, 0)]
    right += [("odd", 1, SIGN), ("odd", 2, NAN + 1), ("odd", 3, 4)]
    made_up = [result.run for result in ulpmap.ingest([corpus(left), corpus(right)])]
    for a, b in (runs[:2], runs[1:], made_up, made_up[::-1]):
        expected = ulpmap.diff(a, b).rows
        found = ulpmap.sql(f"FROM diff('{a.run_id[:9]}', '{b.run_id}')")
        assert (found.columns, found.rows()) == (expected.columns, expected.rows())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["'zz'", "''", "NULL"])
def test_the_diff_macro_never_takes_a_wrong_name_for_agreement(runs, name):
    for pair in (f"{name}, {name}", f"'{runs[0].run_id}', {name}"):
        with pytest.raises(InputError, match="to begin the id of one run"):
            rows(f"SELECT count(*) FROM diff({pair})")


@pytest.mark.slow
@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT 1) TO '{}'",
        "SELECT 1; COPY runs TO '{}' (FORMAT parquet); SELECT 1",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{}'",
        "/* a */ EXPLAIN (ANALYZE) COPY (SELECT 1) TO '{}'",
        "COPY (PIVOT runs ON kind) TO '{}'; SELECT 1",
        "WITH \u00e9 AS (COPY (SELECT 1) TO '{}') SELECT 1",
        "FROM query('WITH a AS (COPY (SELECT 1) TO ''{}'') SELECT 1')",
        "ATTACH '{}'; SELECT 1",
        "SET profiling_output = '{}'; SELECT 1",
        "SET log_query_path = '{}'; SELECT 1",
        "FROM enable_logging(storage = 'file', storage_path = '{}')",
        "FROM query('FROM enable_' || 'logging(storage = ''file'', storage_path = ''{}.csv'')')",
        "DELETE FROM lanes",
    ],
)
def test_sql_cannot_damage_the_facts(cli, runs, warehouse, query):
    before = contents(warehouse / "facts")
    assert cli("sql", query.format(runs[0].path())).status == 2
    assert contents(warehouse / "facts") == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "query",
    [
        "FROM (VALUES (1)) AS one, RUNS",
        "FROM query_table('ru' || 'ns')",
        "FROM information_schema.tables WHERE table_name IN ('errors', 'rejects', 'runs')",
        "CREATE TABLE mine AS FROM runs; FROM mine; -- done",
        "PIVOT runs ON kind USING count(*) GROUP BY run_id",
    ],
)
def test_views_are_there_however_they_are_named(runs, query):
    assert len(rows(query)) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "call", ["ULP (1, 3)", '"ulp"(1, 3)', "(FROM query('SELECT u' || 'lp(1, 3)'))"]
)
def test_macros_are_there_however_they_are_called(runs, call):
    assert rows(f"SELECT {call}") == [(2,)]


def test_a_query_may_be_explained_or_come_from_a_file(cli, runs):
    assert cli("sql", "EXPLAIN FROM lanes").status == 0
    Path("my query.sql").write_text("-- Runs.\nSELECT count(*) AS n FROM runs;\n", "utf-16")
    assert cli("sql", "my query.sql", "--format=json").rows == [{"n": 3}]
    assert "cannot read absent.sql" in cli("sql", "absent.sql").err


@pytest.mark.slow
def test_every_view_is_the_same_by_sql_connection_and_lazy_frame(runs):
    with ulpmap.connect() as connection:
        for view in (
            "runs",
            "lanes",
            "errors",
            "kernel_stats",
            "binade_stats",
            "arrivals",
            "rejects",
        ):
            expected = ulpmap.sql(f"FROM {view}")
            assert len(expected)
            assert connection.view(view).pl().equals(expected)
            assert ulpmap.scan(view).collect().equals(expected)


@pytest.mark.slow
def test_a_lazy_frame_joins_with_itself_and_narrows_to_runs(runs):
    stats = ulpmap.scan("kernel_stats")
    first, second = (stats.filter(pl.col("run_id") == run.run_id) for run in runs[:2])
    assert len(first.join(second, on="kernel").select("kernel").collect()) == 30
    assert len(stats.head(5).collect()) == 5
    for view in ("lanes", "run_kernels"):
        assert ulpmap.scan(view, runs=[runs[2]]).select(pl.len()).collect().item() == 3
    assert len(ulpmap.scan("agreement", runs=runs[:2]).collect()) == 1


@pytest.mark.slow
def test_an_empty_warehouse_has_every_view(warehouse):
    Path("inbox").mkdir()
    ulpmap.refresh(inbox="inbox")
    with ulpmap.connect() as connection:
        assert all(connection.view(view).fetchall() == [] for view in views.view_names())


@pytest.mark.slow
def test_the_plain_shell_gets_the_views_or_is_told_that_they_are_stale(runs, warehouse):
    def shell():
        program = Path(sys.executable).with_name("duckdb")
        query = "SELECT count(*) FROM errors JOIN runs USING (run_id)"
        words = [program, "-init", "derived/views.sql", "-csv", "-noheader", "-c", query]
        return subprocess.run(words, cwd="moved", capture_output=True, text=True, check=False)

    ulpmap.refresh()
    shutil.move(warehouse, "moved")
    assert shell().stdout.split() == [str(2 * 7412 + 3)]
    ulpmap.retire("latest", warehouse="moved")
    assert (shell().stdout, "stale" in shell().stderr) == ("", True)
    ulpmap.refresh(warehouse="moved")
    assert shell().stdout.split() == [str(2 * 7412)]
