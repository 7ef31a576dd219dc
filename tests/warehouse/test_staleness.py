"""A change to the code rebuilds what depends on it, and nothing else."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest

import ulpmap
from support import DATA, contents, rows
from ulpmap import catalogue
from ulpmap.analysis import tables as analysis
from ulpmap.analysis.check.profiles import files as profile_files
from ulpmap.catalogue import CATALOGUE
from ulpmap.ml import ops
from ulpmap.warehouse import Warehouse, engine, segments
from ulpmap.warehouse.files import WriteFailure

JUDGED = ["references", "kernel_stats", "binade_stats", "distributions", "verdicts", "behaviour"]
VIEWS = ("errors", "kernel_stats", "binade_stats", "kernel_classes", "verdicts", "behaviour")


@pytest.fixture
def ingest(corpus):
    return lambda *lanes: ulpmap.ingest(corpus(lanes))[0].run.run_id


@pytest.fixture
def runs(ingest):
    """A run of `floor` and a run of `cbrt`, whose rows share each table's one file."""
    run_ids = ingest(("floor", 1.5, 1.0)), ingest(("cbrt", 8.0, 2.0))
    ulpmap.refresh()
    return run_ids


def built():
    return {b.table: (b.run_ids, b.reason) for b in ulpmap.refresh().built}


def every_view():
    return [sorted(map(str, rows(f"FROM {view}"))) for view in VIEWS]


def forget_cached_rules():
    analysis.undetermined_behaviour.cache_clear()
    profile_files._shipped_profile.cache_clear()


@pytest.fixture
def changed_catalogue():
    @contextmanager
    def changed(*kernels):
        try:
            with pytest.MonkeyPatch.context() as patch:
                for kernel in kernels:
                    patch.setitem(CATALOGUE, kernel.name, kernel)
                    patch.setitem(catalogue._CANONICAL_NAMES, kernel.name, kernel.name)
                forget_cached_rules()
                yield
        finally:
            forget_cached_rules()

    return changed


def edit_sql(monkeypatch, file, old, new):
    real = engine.statement
    assert old in real(file)
    edited = {file: real(file).replace(old, new)}
    monkeypatch.setattr(engine, "statement", lambda name: edited.get(name) or real(name))


def new_kernel(name="novel"):
    return replace(CATALOGUE["ceil"], name=name, aliases=())


def floor_that_rounds_up():
    return replace(CATALOGUE["floor"], evaluate=CATALOGUE["ceil"].evaluate, version=2)


@pytest.mark.slow
def test_a_new_kernel_rebuilds_nothing_and_the_views_are_as_if_rebuilt(runs, changed_catalogue):
    with changed_catalogue(new_kernel()):
        assert built() == {}
        kept = every_view()
        assert rows("SELECT count(DISTINCT run_id) FROM behaviour WHERE kernel = 'novel'") == [(2,)]
        ulpmap.refresh(full=True)
        assert every_view() == kept


@pytest.mark.slow
def test_a_kernel_that_joins_the_catalogue_gives_its_stored_lanes_references(
    runs, ingest, changed_catalogue
):
    run_id = ingest(("novel", 1.5, 2.0), ("cbrt", 1.0, 1.0))
    ulpmap.refresh()
    query = "SELECT class FROM errors WHERE kernel = 'novel'"
    assert rows(query) == [(None,)]
    with changed_catalogue(new_kernel()):
        assert {table: ids for table, (ids, _) in built().items()} == {t: [run_id] for t in JUDGED}
        assert rows(query) == [("same",)]
        assert rows("SELECT exact FROM kernel_stats WHERE kernel = 'novel'") == [(1,)]


def test_lanes_of_another_arity_are_not_judged_as_the_new_kernel(ingest, changed_catalogue):
    ingest(("novel", 1.5, 7.0, 2.0))
    with changed_catalogue(new_kernel()):
        assert rows("SELECT ref_bits FROM errors") == [(None,)]
        assert rows("FROM kernel_stats") == []
        assert rows("SELECT DISTINCT lanes, judged FROM verdicts") == [(1, 0)]


def test_a_kernels_new_version_rebuilds_only_its_own_runs(runs, warehouse, changed_catalogue):
    query = "SELECT kernel, diverged FROM kernel_stats ORDER BY kernel"
    (old_references,) = warehouse.glob(f"derived/references/*/{ulpmap.runs()[0].input_set}.*")
    with changed_catalogue(floor_that_rounds_up()):
        found = built()
        assert {table: ids for table, (ids, _) in found.items()} == {t: [runs[0]] for t in JUDGED}
        assert found["references"][1] == found["kernel_stats"][1] == "changed kernels"
        assert (rows(query), built()) == ([("cbrt", 0), ("floor", 1)], {})
        assert ulpmap.verify(clean=True, older_than=0).is_whole
        assert not old_references.exists()
        assert built() == {}
    assert rows(query) == [("cbrt", 0), ("floor", 0)]


def test_stale_rows_are_hidden_where_their_file_cannot_be_rewritten(
    runs, warehouse, changed_catalogue, monkeypatch
):
    def refuse(*arguments, **keywords):
        raise WriteFailure("read-only")

    before = contents(warehouse / "derived" / "kernel_stats")
    monkeypatch.setattr(segments, "publishing", refuse)
    with changed_catalogue(floor_that_rounds_up()):
        found = rows("SELECT kernel, diverged FROM kernel_stats ORDER BY kernel")
    assert found == [("cbrt", 0), ("floor", 1)]
    assert contents(warehouse / "derived" / "kernel_stats") == before


def test_a_kernels_new_version_marks_only_its_own_sweeps(changed_catalogue, warehouse):
    def sweep(kernel, within="1:1.00001"):
        return ulpmap.sweep(device="numpy", kernels=[kernel], range=within).run.run_id

    def older():
        return [run_id for (run_id,) in rows("SELECT run_id FROM runs WHERE older_oracle")]

    floor, _ = sweep("floor"), sweep("ceil")
    assert (older(), Warehouse(warehouse).stated_format()) == ([], 1)
    with changed_catalogue(replace(CATALOGUE["floor"], version=2)):
        sweep("floor", "2:2.00001")
        assert (older(), Warehouse(warehouse).stated_format()) == ([floor], 2)
        current = [run.has_current_oracle(*run.arities) for run in ulpmap.runs()]
        assert current == [False, True, True]


def test_a_new_op_rebuilds_nothing(runs, monkeypatch):
    versions = ops.versions()
    monkeypatch.setattr(ops, "versions", lambda: versions | {"novel": 1})
    assert built() == {}
    assert rows("SELECT version FROM op_versions WHERE op = 'novel'") == [(1,)]


def test_a_new_row_in_a_profile_rebuilds_only_that_kernels_verdicts(runs, changed_catalogue):
    profile = profile_files._shipped_file("wgsl").kernels
    with changed_catalogue(new_kernel()), pytest.MonkeyPatch.context() as patch:
        patch.setitem(profile, "novel", {"ulp": 3})
        assert built() == {}
        patch.setitem(profile, "cbrt", {"ulp": 3})
        forget_cached_rules()
        assert built() == {"verdicts": ([runs[1]], "changed tolerances")}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "tables"),
    [
        ("macros/ulp", "THEN 0", "THEN 0 + 0", ["kernel_stats", "binade_stats"]),
        # The statistics call it only through `difference_class`.
        ("macros/canonical", "THEN 0", "THEN 0 + 0", ["kernel_stats", "binade_stats"]),
        ("macros/hex_bits", "08x", "08X", []),
        ("macros/ulp", "-- ", "-- Reworded. ", []),
    ],
)
def test_changed_sql_rebuilds_only_the_tables_that_use_it(
    runs, monkeypatch, file, old, new, tables
):
    edit_sql(monkeypatch, file, old, new)
    assert built() == {table: ([*runs], "changed SQL") for table in tables}


def test_a_table_of_another_kind_of_fact_follows_its_own_sql(warehouse, monkeypatch):
    shutil.copytree(DATA / "warehouse-1-judged", warehouse)
    ulpmap.refresh()
    edit_sql(monkeypatch, "stats/contenders", "ORDER BY", "WHERE true ORDER BY")
    assert [(table, why) for table, (_, why) in built().items()] == [("contenders", "changed SQL")]
