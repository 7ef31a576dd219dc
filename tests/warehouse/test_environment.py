"""Reading needs no right to write, and no path or missing time-zone database is any trouble."""

import errno
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

import ulpmap
from support import INPUTS, command, contents, rows
from ulpmap.corpus import parquet
from ulpmap.warehouse import files

READING = [
    ["runs"], ["stats", "latest"], ["stats", "latest", "--by=class"], ["behaviour", "latest"],
    ["check", "latest", "--profile=exact"], ["diff", "latest"], ["explain", "rcp", "3"],
    ["history", "regressions"], ["history", "across_drivers"],
    ["sql", "FROM errors ORDER BY ALL"], ["sql", "FROM kernel_stats ORDER BY ALL"],
    ["sql", "FROM verdicts ORDER BY ALL"], ["sql", "SELECT count(*) FROM errors a, errors b"],
]  # fmt: skip


def fill(corpus):
    for driver, out_bits in (("1", 0x3EAAAAAB), ("2", 0x3EAAAAAD)):
        lanes = [
            ("rcp", 3.0, out_bits),
            ("sin", 1, 0),
            ("rcp", 2.0, 0.5),
            ("fmaf", 1.0, 1.0, 1.0, 2.0),
        ]
        ulpmap.ingest(corpus(lanes), driver=driver)


def answers(cli, commands=READING):
    results = [cli(*words, "--format=json") for words in commands]
    assert [result.err for result in results if result.status > 1] == []
    return [(result.status, result.rows) for result in results]


@pytest.mark.slow
@pytest.mark.parametrize("failure", ["read-only", "full"])
def test_an_unrefreshed_warehouse_that_cannot_be_written_gives_the_same_answers(
    cli, corpus, warehouse, monkeypatch, failure
):
    def refusing(real, is_refused, number):
        def call(path, *arguments):
            if is_refused(path):
                raise OSError(number, os.strerror(number))
            return real(path, *arguments)

        return call

    def everything():
        page = ulpmap.report(output=Path.cwd() / "report.html").read_text()
        page = re.sub("Made .* UTC", "", page)
        counted = ulpmap.connect().cursor().sql("SELECT count(error) FROM errors").fetchall()
        return answers(cli), page, counted, Counter(ulpmap.scan("errors").collect().rows())

    def is_inside(path):
        return path.absolute().is_relative_to(warehouse)

    monkeypatch.setattr(parquet, "BLOCK_LANES", 3)
    fill(corpus)
    shutil.rmtree(warehouse / "derived")
    before = contents(warehouse)
    with monkeypatch.context() as unwritable:
        name, number = (
            ("draft_in", errno.EROFS) if failure == "read-only" else ("sync", errno.ENOSPC)
        )
        unwritable.setattr(files, name, refusing(getattr(files, name), is_inside, number))
        found = everything()
        refused = cli("refresh")
    assert (refused.status, os.strerror(number) in refused.err) == (3, True)
    assert contents(warehouse) == before
    assert found == everything()


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [["stats", "latest"], ["sql", "SELECT max(ulp) FROM errors, verdicts"]],
    ids=["stats", "sql"],
)
def test_reading_works_where_no_byte_can_be_written_anywhere(cli, corpus, words):
    fill(corpus)
    done = subprocess.run(
        command(*words),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
        capture_output=True,
        text=True,
        check=False,
    )
    # The next steps name the program as it was started.
    shown, expected = (text.partition("Next:")[0] for text in (done.stdout, cli(*words).out))
    assert (done.returncode, shown) == (0, expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "night-T14:31",
        "~",
        'derived/it\'s "a" [b]*?{c,d}%20#',
        "run_id=1/kernel=x",
        "a\\b[1]\n",
        os.fsdecode(b"\xff\xfe"),
    ],
    ids=ascii,
)
def test_odd_paths_are_no_trouble(cli, corpus, monkeypatch, name):
    Path(name, "tmp").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    monkeypatch.setenv("ULPMAP_WAREHOUSE", name)
    monkeypatch.setattr(tempfile, "tempdir", str(Path(name, "tmp").absolute()))
    fill(corpus)
    file, output = INPUTS / "clean.obs", Path(name, "out.parquet")
    for words in (
        ["refresh"], ["stats", "latest"], ["stats", file], ["export", "latest", "-o", output],
        ["stats", output], ["report", output, "-o", Path(name, "page.html")], ["verify"],
        ["history", "regressions", "--baseline", file],
    ):  # fmt: skip
        result = cli(*words)
        assert result.status == 0, result.err
    assert rows("SELECT kernel, max(ulp) FROM errors WHERE kernel = 'rcp' GROUP BY ALL") == [
        ("rcp", 2)
    ]
    assert rows("SELECT count(DISTINCT run_id) FROM lanes JOIN kernel_stats USING (run_id)") == [
        (2,)
    ]
    ulpmap.runs()[0].path().unlink()
    assert [cli(*words).status for words in (["sql", "FROM lanes"], ["verify"])] == [3, 1]
    assert not Path("home").exists()


@pytest.mark.parametrize("url", ["file:///tmp/x", "s3://bucket/x", "https://example.org/x"])
def test_a_url_is_refused_by_name(cli, tmp_path, url):
    for words in (["ingest", INPUTS / "clean.obs"], ["runs"], ["stats", "latest"]):
        result = cli(*words, "--warehouse", url)
        assert (result.status, f"URL that begins with {url.partition('/')[0]}" in result.err) == (
            2,
            True,
        )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_no_time_zone_database_is_needed(corpus):
    fill(corpus)
    script = """
import ulpmap
from ulpmap.cli.main import application
for words in ("runs", "runs --format=json", "history regressions --since=2020-01-01", "report"):
    application()(words.split(), standalone_mode=False)
application()(["sql", "FROM arrivals"], standalone_mode=False)
assert ulpmap.sql("SELECT ingested_at FROM runs").rows()[0][0].utcoffset().seconds == 0
"""
    environment = os.environ | {"PYTHONTZPATH": "", "TZDIR": "absent", "TZ": "Asia/Tokyo"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
