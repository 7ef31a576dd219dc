"""`--dtype` and `--define` on the commands that read and write files."""

import csv
from pathlib import Path

import pytest

import ulpmap
from support import DATA, SAMPLES, read
from ulpmap import corpus as files
from ulpmap.exceptions import InputError
from ulpmap.fleet.ingest_options import IngestOptions
from ulpmap.lanes import Provenance
from ulpmap.lanes.identity import content_id

CUBE = "cube=x**3"
CUBES = "kernel,input,output\ncube,1.5,3.375\nCube,-2.0,-8.0\n"
MIXED = "kernel,dtype,input,output\nabs,f16,-1.5,1.5\nabs,bf16,-1.5,1.5\nabs,bf16,-2.5,2.5\n"


def ingested(path, **options):
    (result,) = ulpmap.ingest(path, **options)
    assert result.error is None
    return result.run


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_pytorchs_results_have_the_statistics_that_mpfr_gives(dtype):
    with (DATA / "expected-narrow.csv").open() as file:
        expected = [row for row in csv.DictReader(file) if row["dtype"] == dtype]
    rows = ulpmap.stats(DATA / f"h100-torch-{dtype}.parquet").rows.to_dicts()
    found = {row["kernel"]: {name: str(row[name]) for name in expected[0]} for row in rows}
    assert found == {row["kernel"]: row for row in expected}


def test_each_dtype_of_a_file_is_a_run(corpus, cli):
    runs = [result.run for result in ulpmap.ingest(corpus(MIXED))]
    assert [(run.dtype.name, run.lanes) for run in runs] == [("f16", 1), ("bf16", 2)]
    listed = cli("runs", "--dtype", "bfloat16", "--format", "json").rows
    assert [(row["run_id"], row["dtype"]) for row in listed] == [(runs[1].run_id, "bf16")]
    assert ulpmap.runs(dtype="f32") == []
    assert "0x00003e00" in cli("export", "latest:dtype=f16").out
    assert "is f16, and --dtype asks for bf16" in cli("stats", runs[0].run_id, "--dtype=bf16").err


def test_one_dtype_of_a_file_is_chosen_and_the_rest_are_counted(corpus, cli):
    assert "found f16 and bf16. Choose one with --dtype" in cli("export", corpus(MIXED)).err
    chosen = cli("export", corpus(MIXED), "--dtype", "f16")
    assert "ulpmap-end|1" in chosen.out
    assert "skipped 2 rows of type bf16" in chosen.err
    assert "its lanes are f16 and bf16" in cli("export", corpus(MIXED), "--dtype", "e4m3").err
    default = cli("export", corpus(MIXED + "abs,float32,-1.5,1.5\n"))
    assert "0x3fc00000" in default.out
    assert "skipped 1 row of type f16, 2 rows of type bf16" in default.err


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["parquet", "csv", "tsv", "obs"])
def test_an_export_is_the_same_run_and_refuses_other_meanings(corpus, suffix):
    rows = "swish,2.0,,3.0\nmix,1.0,2.0,5.0\ncast,0.1,,0.1\nldexp,1.0,-1,0.5\nnovel,1.0,,1.0\n"
    define = ["swish=x + 1", "mix=x if x > y else x + 2*y", CUBE]
    run = ingested(corpus(f"kernel,a,b,output\n{rows}"), dtype="bf16", define=define)
    assert list(run.known_kernels) == ["swish", "mix", "cast", "ldexp"]
    stated = Provenance(computed_in="f32").completed_by(run.provenance)
    files.write(first := Path(f"first.{suffix}"), first.name, stated, run.batches())
    run = ingested(first)
    assert run.provenance == stated
    ulpmap.export(run, path := Path(f"run.{suffix}"))
    assert ingested(path).run_id == ingested(path, dtype="bf16", define=define).run_id == run.run_id
    with pytest.raises(InputError, match="its lanes are bf16, and --dtype asks for f32"):
        ulpmap.stats(path, dtype="f32")
    for name in (path, run, run.run_id):
        with pytest.raises(InputError, match=r"its swish is defined as 'x \+ 1', and --define"):
            ulpmap.stats(name, define="swish=x + 2")


@pytest.mark.parametrize("suffix", ["parquet", "csv", "obs"])
def test_an_export_that_names_no_dtype_is_float32(corpus, suffix):
    ulpmap.export(corpus([("absf", 1, 1)]), f"run.{suffix}")
    with pytest.raises(InputError, match="its lanes are f32, and --dtype asks for f16"):
        ulpmap.stats(f"run.{suffix}", dtype="f16")


def test_float32_text_contradicts_a_narrow_dtype():
    with pytest.raises(InputError, match="expected bf16 lanes, but"):
        ulpmap.stats(SAMPLES / "pocl.obs", dtype="bf16")


def test_a_reference_has_the_runs_format_and_definitions(corpus):
    path = corpus("kernel,input,output\ncube,1.5,0.0\ncube,8.0,nan\nsinc,0.0,1.0\n")
    ulpmap.ref(path, "ref.obs", dtype="e4m3", define=[CUBE, "sinc=sin(x)/x"], kernels=["CUBE"])
    (stated,), lanes, _ = read(Path("ref.obs"))
    assert (stated.kind, stated.dtype, [*dict(stated.definitions)]) == (
        "reference",
        "e4m3",
        ["cube"],
    )
    assert lanes == [("cube", 0x3C, 0x46), ("cube", 0x50, 0x7E)]


def test_a_stored_run_is_judged_by_a_definition_that_it_lacks(corpus, cli):
    run = ingested(corpus(CUBES))
    assert not run.known_kernels
    result = cli("stats", "latest", "--define", CUBE, "--format", "json")
    assert result.by_kernel["cube"]["exact"] == 2
    assert run.run_id in result.err
    assert ulpmap.runs() == [run]
    assert "has 1 operand in run" in cli("stats", "latest", "--define", "cube=x*y").err


def test_a_run_of_a_shipped_kernel_cannot_be_given_another_meaning(cli):
    ulpmap.run(device="numpy", kernels=["sigmoid"], lanes=64)
    assert "is the shipped kernel" in cli("stats", "latest", "--define", "sigmoid=x").err
    assert cli("stats", "latest", "--define", "gelu=x", "--kernel", "expit").status == 0


def test_a_definition_that_calls_the_kernel_it_replaces_is_read_once(corpus):
    path = corpus("kernel,input,output\ntwice,0.0,2.0\n")
    run = ingested(path, define=["sigmoid=2*sigmoid(x)", "twice=2*sigmoid(x)"])
    assert ulpmap.stats(run).rows["exact"].to_list() == [1]


@pytest.mark.slow
def test_an_inbox_reads_a_file_again_when_a_meaning_changes(tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    (inbox / "cubes.csv").write_text(CUBES)
    toml, seen = Path("mine.toml"), []
    for text, dtype in [("x**3", None), ("x*x*x", None), ("x*x*x", "f16")]:
        toml.write_text(f'cube = "{text}"\n')
        ulpmap.refresh(inbox=inbox, settle=0, define=toml, dtype=dtype)
        seen += ulpmap.runs()
    assert len(seen) == len({run.run_id for run in seen}) == 3


def test_options_that_are_not_given_leave_the_stored_settings_alone():
    options = IngestOptions.parse(round_float64=True, dtype=None, define=[])
    assert options.settings == content_id({}, None, None, None, "round_float64")


def test_a_folder_may_state_the_dtype():
    (folder := Path("dtype=bfloat16")).mkdir()
    (folder / "part.csv").write_text(CUBES)
    assert ingested(folder).provenance == Provenance(dtype="bf16")
    assert "its path says bf16" in ulpmap.ingest(folder, dtype="f16")[0].error
