import json
import shutil
from pathlib import Path

import pytest

import ulpmap
from s3_server import KEY, SECRET
from support import DATA, INPUTS, ONE, contents, flip_a_byte, rows
from ulpmap import SystemFailure
from ulpmap.warehouse import Facts, Warehouse, fact_folders, log


@pytest.fixture
def add(corpus):
    def ingest(off, warehouse="warehouse", **stated):
        return ulpmap.ingest(corpus([("sqrt", 1.0, ONE + off)]), warehouse=warehouse, **stated)[
            0
        ].run

    return ingest


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.slow)])
def backup(request):
    return "backup" if request.param == "folder" else request.getfixturevalue("s3").url("backup")


def facts_in(folder):
    root = Path(folder, "facts")
    return {path.relative_to(root): content for path, content in contents(root).items()}


def ids(warehouse):
    return {run.run_id for run in ulpmap.runs(warehouse=warehouse)}


def test_a_restore_has_every_fact_and_a_second_sync_copies_nothing(add, backup, cli):
    ulpmap.retire(add(0)), add(1), ulpmap.ingest(INPUTS / "cut-off.obs")
    first, second = (cli("sync", "warehouse", backup, "--format=json").rows for _ in range(2))
    assert (first[0]["manifests"], first[0]["data_files"]) == (4, 4)
    assert second == [{"manifests": 0, "data_files": 0, "bytes": 0}]
    assert cli("sync", backup, "--warehouse=restored").status == 0
    assert facts_in("restored") == facts_in("warehouse")
    assert ulpmap.verify(warehouse="restored", older_than=0).findings == []


@pytest.mark.parametrize("name", ["warehouse-1", "warehouse-1-judged", "warehouse-2"])
def test_every_stored_format_is_copied_whole_and_keeps_its_format(name):
    shutil.copytree(DATA / name, "old")
    ulpmap.sync("old", "new")
    assert facts_in("new") == facts_in("old")
    assert Warehouse.at("new").stated_format() == Warehouse.at("old").stated_format()


def test_two_sites_merge_even_where_their_manifests_share_a_name(corpus, add):
    path = corpus([("sqrt", 1.0, ONE)])
    shared = [ulpmap.ingest(path, warehouse=site)[0].run for site in "ab"]
    expected = {add(1, "a").run_id, add(2, "b").run_id}
    for site, run in zip("ab", shared, strict=True):
        ulpmap.retire(run, warehouse=site)
    ulpmap.purge(yes=True, warehouse="a"), ulpmap.restore(shared[1], warehouse="b")
    for _ in range(2):
        copied = ulpmap.sync("a", "b").manifests + ulpmap.sync("b", "a").manifests
    assert (copied, ids("a"), ids("b")) == (0, expected, expected)
    assert all(ulpmap.verify(warehouse=site) for site in "ab")


def test_a_sync_that_is_stopped_at_any_step_leaves_a_whole_target_and_resumes(add, monkeypatch):
    add(0), add(1), ulpmap.ingest(INPUTS / "cut-off.obs")
    write = fact_folders.LocalFolder.write

    def failing(self, path, content, **keywords):
        if next(steps, None) is None:
            raise SystemFailure("the network is down")
        write(self, path, content, **keywords)

    for allowed in range(7):
        steps, target = iter(range(allowed)), f"copy-{allowed}"
        with monkeypatch.context() as patch:
            patch.setattr(fact_folders.LocalFolder, "write", failing)
            with pytest.raises(SystemFailure, match="network"):
                ulpmap.sync("warehouse", target)
        assert ulpmap.verify(warehouse=target).findings == []
        resumed = ulpmap.sync("warehouse", target)
        assert resumed.manifests + resumed.data_files == 7 - allowed
        assert facts_in(target) == facts_in("warehouse")


def test_damage_is_never_copied_and_stops_nothing_else(add, backup, cli):
    damaged, whole = add(0), add(1)
    flip_a_byte(damaged.path())
    result = cli("sync", "warehouse", backup)
    assert (result.status, damaged.path().name in result.err) == (3, True)
    ulpmap.sync(backup, "restored")
    assert ids("restored") == {whole.run_id}


def test_a_deleted_manifest_is_not_backed_up_in_silence(add, warehouse, cli):
    add(0), add(1)
    min(warehouse.glob("facts/log/*")).unlink()
    assert cli("sync", "warehouse", "backup").status == 3


@pytest.mark.slow
def test_a_restore_from_a_store_that_has_lost_a_manifest_says_so(add, s3, cli):
    ulpmap.retire(run := add(0))
    ulpmap.sync("warehouse", s3.url("a"))
    s3.files().delete_file(s3.path(f"a/facts/log/retirement-{run.run_id}-1.json"))
    result = cli("sync", s3.url("a"), "restored")
    assert (result.status, "retirement" in result.err) == (3, True)
    assert ulpmap.sync("warehouse", s3.url("a")).manifests == 1


def test_no_command_prints_the_credentials_in_a_url(add, cli):
    add(0)
    url = "s3://KEY:hush@bucket/x"
    commands = "ingest ", "refresh --publish=", "refresh --inbox=", "sync a b ", "stats "
    for words in ((command + url).split() for command in commands):
        result = cli(*words)
        assert (result.status, "hush" in result.out + result.err) == (2, False)


def test_a_backup_puts_back_what_is_missing_and_with_verify_what_is_damaged(add, backup, warehouse):
    missing, damaged = add(0), add(1)
    before = facts_in("warehouse")
    ulpmap.sync("warehouse", backup)
    missing.path().unlink(), flip_a_byte(damaged.path())
    assert ulpmap.sync(backup, "warehouse").data_files == 1
    flip_a_byte(min(warehouse.glob("facts/log/*")))
    ulpmap.sync(backup, "warehouse", verify=True)
    assert facts_in("warehouse") == before


def test_a_manifest_cannot_write_outside_the_data_folder(add, cli):
    fact = add(0).to_fact()
    Path("warehouse/payload").write_bytes(Path("warehouse", fact.files["lanes"].path).read_bytes())
    fact.body["files"]["lanes"]["path"] = "facts/data/../../payload"
    log.publish(Warehouse.at(), [fact])
    assert cli("sync", "warehouse", "copy").status == 3
    assert not Path("copy/payload").exists()


def test_what_is_no_warehouse_or_is_too_new_is_refused(add, cli):
    add(0)
    Path("newer").mkdir(), Path("newer/ulpmap.json").write_text(json.dumps({"format": 99}))
    for pair in (
        ("absent", "x"),
        ("warehouse", "./warehouse/"),
        ("newer", "x"),
        ("warehouse", "newer"),
    ):
        assert cli("sync", *pair).status == 2
    assert not Path("x").exists()


@pytest.mark.slow
def test_credentials_reach_no_message_and_no_file(add, s3, cli, monkeypatch):
    add(0)
    wrong = "not-the-secret"
    results = [
        cli("sync", "warehouse", s3.url("a")),
        cli("sync", s3.url("a"), "restored"),
        cli("sync", s3.url("empty"), "x"),
        cli("sync", "warehouse", s3.url("a", wrong)),
        cli("sync", "warehouse", s3.url("a") + f"&password={wrong}"),
        cli("sync", "warehouse", f"nosuch://{KEY}:{wrong}/x@bucket/a"),
    ]
    assert [result.status for result in results] == [0, 0, 2, 3, 2, 2]
    stored = b"".join(contents(Path()).values()).decode(errors="replace")
    text = stored + "".join(result.out + result.err for result in results)
    assert [word for word in (KEY, SECRET, wrong) if word in text] == []
    (
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY),
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET),
    )
    assert ulpmap.sync(f"s3://{s3.path('a')}?{s3.settings}", "by-variables").manifests == 1


def test_ingest_sends_another_warehouse_to_sync_and_stores_nothing(add, cli, warehouse):
    run = add(0, "sites/other")
    shutil.copy(INPUTS / "clean.obs", "sites/other")
    for path in ("sites/other", "sites", "sites/other/facts/data", run.path()):
        result = cli("ingest", path)
        assert (result.status, "ulpmap sync" in result.err) == (2, True)
    assert not warehouse.exists()
    assert cli("ingest", "sites/other/clean.obs").status == 0


def test_sequence_grows_as_facts_arrive_here_however_old_they_are(add, warehouse):
    def since(cursor):
        return rows(f"SELECT run_id, sequence FROM runs WHERE sequence > {cursor} ORDER BY 2")

    old, new = add(0, "site"), add(1)
    ((first, cursor),) = since(0)
    ulpmap.sync("site", "warehouse")
    assert (first, [run_id for run_id, _ in since(cursor)]) == (new.run_id, [old.run_id])
    before = since(0)
    shutil.rmtree(warehouse / "derived")
    assert since(0) == before
    ulpmap.retire(new)
    assert rows(f"SELECT kind FROM facts WHERE sequence > {before[-1][1]}") == [("retirement",)]
    shutil.rmtree(warehouse / "derived"), shutil.rmtree(warehouse / "sequence")
    assert [run_id for run_id, _ in since(before[-1][1])] == [old.run_id]


def test_a_reader_never_sees_a_number_without_every_smaller_one(add, monkeypatch):
    add(0)
    log.publish(Warehouse.at(), [add(1, "site").to_fact()])
    listing = log.listing

    def then_another_writer(warehouse):
        listed = listing(warehouse)
        monkeypatch.setattr(log, "listing", listing)
        add(2)
        return listed

    monkeypatch.setattr(log, "listing", then_another_writer)
    seen = Facts.of(Warehouse.at()).table
    assert seen.select(["key", "sequence"]) == Facts.of(Warehouse.at()).table.select(
        ["key", "sequence"]
    )
