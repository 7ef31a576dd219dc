import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import ulpmap
from support import ONE, contents, flip_a_byte, rows
from ulpmap import InputError
from ulpmap.fleet import publication

WORST = "SELECT host, max(max_ulp) AS worst FROM kernel_stats JOIN runs USING (run_id) GROUP BY 1;"


@pytest.fixture
def add(corpus):
    return lambda host, off=0: ulpmap.ingest(corpus([("sqrt", 1.0, ONE + off)]), host=host)[0].run


def table(name, text):
    Path("tables").mkdir(exist_ok=True)
    Path("tables", f"{name}.sql").write_text(text)


def refreshed(**keywords):
    return [outcome[:2] for outcome in ulpmap.refresh(tables="tables", **keywords).tables]


@pytest.mark.slow
def test_published_files_are_exactly_the_current_tables(add):
    mistake = add("a", 5)
    Path("out").mkdir(), Path("out/theirs.parquet").write_text("not ours")
    for host in "bcd":
        add(host), ulpmap.refresh(publish="out", full=host == "c")
    ulpmap.retire(mistake), ulpmap.refresh(publish="out")
    names = {*publication.VIEWS, "status", "theirs"}
    assert {path.name for path in Path("out").iterdir()} == {f"{name}.parquet" for name in names}
    for view in publication.VIEWS:
        assert pl.read_parquet(f"out/{view}.parquet").rows() == rows(f"FROM {view}")
    assert pl.read_parquet("out/status.parquet").equals(ulpmap.status().rows)
    assert pq.read_table("out/kernel_stats.parquet").num_rows == 3


@pytest.mark.slow
def test_only_changed_files_are_replaced_and_an_open_one_stays_whole(add):
    add("a"), ulpmap.refresh(publish="out")
    assert ulpmap.refresh(publish="out").published == []
    flip_a_byte(Path("out/runs.parquet"))
    assert ulpmap.refresh(publish="out", silent_after=0).published == [
        Path("out/runs.parquet"),
        Path("out/status.parquet"),
    ]
    with Path("out/runs.parquet").open("rb") as held:
        add("b"), ulpmap.refresh(publish="out")
        assert (pq.read_table(held).num_rows, pq.read_table("out/runs.parquet").num_rows) == (1, 2)


@pytest.mark.parametrize(
    "words",
    [
        "--publish=warehouse/derived",
        "--publish=in/out --inbox=in",
        "--profile=exact",
        "--publish=s3://a/b",
    ],
)
def test_options_that_cannot_work_are_refused(add, cli, words):
    add("a"), Path("in").mkdir()
    assert cli("refresh", *words.split()).status == 2


@pytest.mark.slow
def test_own_tables_build_on_each_other_and_are_rebuilt_only_when_stale(add, cli):
    add("a", 2), table("worst", WORST), table("Alarms", "SELECT host FROM worst WHERE worst > 1")
    assert refreshed(publish="out") == [("worst", "rebuilt"), ("alarms", "rebuilt")]
    assert (refreshed(), rows("FROM runs AS r, alarms SELECT alarms.host")) == ([], [("a",)])
    add("b", 3)
    assert "your table alarms is older" in cli("sql", "FROM alarms").err
    assert len(refreshed(publish="out")) == 2
    assert sorted(pl.read_parquet("out/alarms.parquet")["host"]) == ["a", "b"]
    table("Alarms", "SELECT host FROM worst WHERE worst > 2")
    assert refreshed() == [("alarms", "rebuilt")]
    assert ulpmap.connect().sql("FROM alarms").fetchall() == [("b",)]
    assert ulpmap.verify(older_than=0).findings == []
    Path("tables/Alarms.sql").unlink()
    assert refreshed(publish="out") == [("alarms", "removed")]
    assert not Path("out/alarms.parquet").exists()


def test_a_table_that_reads_a_file_or_the_clock_is_always_rebuilt(add):
    (
        add("a"),
        table("owners", 'SELECT owner FROM runs, "owners.csv"'),
        table("mine", "SELECT owner FROM owners"),
    )
    for owner in ("first", "second"):
        Path("owners.csv").write_text(f"host,owner\na,{owner}\n")
        refreshed()
        assert rows("FROM mine") == [(owner,)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bad", "SELEC 1"), ("bad", "FROM nowhere"), ("bad", "SELECT 1; SELECT 2"), ("bad", ""),
        ("bad", "COPY runs TO 'stolen.csv'"), ("runs", "SELECT 1"), ('a"b', "SELECT 1"),
        ("bad", "SELECT error('late') FROM range(3)"),
    ],
)  # fmt: skip
def test_a_bad_table_is_named_and_stops_no_other(add, cli, name, text):
    add("a"), table("worst", WORST), table(name, text)
    result = cli("refresh", "--tables=tables", "--publish=out")
    assert (result.status, f"{name}.sql" in result.err) == (2, True)
    assert (Path("out/worst.parquet").exists(), Path("stolen.csv").exists()) == (True, False)


def test_tables_that_read_each_other_are_refused(add):
    add("a"), table("one", "FROM other"), table("other", "FROM one")
    table("worst", WORST)
    with pytest.raises(InputError, match="read each other"):
        refreshed(publish="out")
    assert Path("out/worst.parquet").exists()


def test_a_round_that_fails_leaves_no_stale_table_published(add, cli):
    add("a"), ulpmap.refresh(publish="out")
    flip_a_byte(add("a", 9).path())
    assert (cli("refresh", "--publish=out").status, [*Path("out").iterdir()]) == (3, [])


@pytest.mark.slow
def test_sql_writes_parquet_with_the_bits_and_csv_as_it_prints_it(add, cli):
    add("=cmd()", 1)
    query = "SELECT host, out_bits, out_bits, float_value(2147483648) AS zero FROM lanes, runs"
    assert cli("sql", query, "-o", "x.parquet").status == 0
    ((host, out, again, zero),) = pl.read_parquet("x.parquet").rows()
    assert (host, out, again, str(zero)) == ("=cmd()", ONE + 1, ONE + 1, "-0.0")
    ulpmap.sql(query, "x.csv")
    assert [*csv.reader(Path("x.csv").read_text().splitlines())][1] == [
        "'=cmd()",
        "0x3f800001",
        "0x3f800001",
        "-0.0",
    ]
    before = contents(Path())
    for words in (
        [query, "-ox.txt"],
        ["FROM nowhere", "-ox.csv"],
        [query, "-owarehouse/derived/x.csv"],
    ):
        assert cli("sql", *words).status == 2
    assert contents(Path()) == before


@pytest.mark.slow
def test_float_bits_rounds_once_and_inverts_float_value(add):
    add("a")
    literals = {
        "1": ONE, "0.1": 0x3DCCCCCD, "-0e0": 0x80000000, "1e-45": 1, "1e39": 0x7F800000,
        "-3.4028235e38": 0xFF7FFFFF, "'-inf'::DOUBLE": 0xFF800000, "NULL": None,
        "16777217": 0x4B800000, "1.5::FLOAT": 0x3FC00000,
        "1.00000005960464477539062500001": ONE + 1,
    }  # fmt: skip
    assert rows("SELECT " + ", ".join(f"float_bits({x})" for x in literals)) == [
        (*literals.values(),)
    ]
    patterns = np.random.default_rng(0).integers(0, 0x7F800001, 2000).tolist()
    query = f"SELECT bool_and(float_bits(float_value(b)) = b) FROM unnest({patterns}) AS t(b)"
    assert rows(query) == [(True,)]


@pytest.mark.slow
def test_the_shells_views_work_from_any_folder_and_in_a_moved_warehouse(add):
    def shell(script, folder):
        query = "SELECT (SELECT max(ulp) FROM errors), (SELECT worst FROM worst)"
        words = [
            Path(sys.executable).parent / "duckdb",
            "-init",
            script,
            "-csv",
            "-noheader",
            "-c",
            query,
        ]
        return subprocess.run(words, cwd=folder, capture_output=True, text=True).stdout.strip()

    add("a", 2), table("worst", WORST), refreshed()
    ulpmap.capture(device="numpy", kernels=["absf"], lanes=4, warehouse="other")
    ulpmap.refresh(warehouse="other")
    script = Path("warehouse/derived/views.sql").absolute()
    assert (shell(script, "tables"), shell(script, "other")) == ("2,2", "2,2")
    shutil.move("warehouse", "moved")
    assert shell("derived/views.sql", "moved") == "2,2"
