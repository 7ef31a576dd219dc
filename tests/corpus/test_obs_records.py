"""Records that gain fields, lose their ends, or take turns between devices."""

import numpy as np
import pytest

import ulpmap.corpus
from support import CLEAN, CLEAN_TEXT, DEVICE, read
from ulpmap import InputError
from ulpmap.corpus.readers import obs
from ulpmap.lanes import Lanes, Provenance

WIDE = "OBS|gpuop|dot|0|0x9|0x1|0x2|0x3|{}\n"


def exported(path, count, provenance=DEVICE):
    words = np.arange(count, dtype=np.uint32)
    batches = [Lanes.of("absf", part[None], part) for part in np.array_split(words, 2)]
    ulpmap.corpus.write(path, path.name, provenance, batches)
    return path.read_text()


@pytest.mark.parametrize("appended", ["|7", "|0x7", "|24.1|fast|0x1", "||x"])
def test_appended_fields_are_passed_over(corpus, appended):
    text = (CLEAN_TEXT + "OBS|gpuop|add|0|0x3|0x1|0x2\n").replace("\n", f"{appended}\n")
    assert read(corpus(f"OBS|meta|1|14|77\n{text}")) == ({DEVICE}, [*CLEAN, ("add", 1, 2, 3)], [])


def test_an_unknown_kernels_operands_end_where_0x_does(corpus):
    text = "OBS|gpuop|two|0|0x9|0x1|0x2|7\n" + WIDE.format("7|0x1")
    assert read(corpus(text))[1:] == ([("two", 1, 2, 9), ("dot", 1, 2, 3, 9)], [])


def test_a_record_that_runs_into_another_is_set_aside(corpus):
    _, lanes, rejects = read(corpus("OBS|gpu|sin|0|0x1|0x1|7OBS|gpu|sin|1|0x2|0x2|7\n"))
    assert (lanes, len(rejects)) == ([], 1)


def test_a_later_version_of_the_format_is_refused(corpus):
    with pytest.raises(InputError, match="line 1: expected version 1 of the OBS format; found 2"):
        read(corpus(f"OBS|meta|2\n{CLEAN_TEXT}"))


def test_lanes_of_four_operands_are_compared_and_exported(cli, corpus, tmp_path):
    left = corpus(WIDE.format("0x4") + WIDE.format("0x5"))
    assert cli("diff", left, corpus(WIDE.format("0x00000005") + WIDE.format("0x4"))).status == 0
    changed = corpus(WIDE.format("0x4") + WIDE.format("0x5").replace("0x9", "0x3f800000"))
    assert cli("diff", left, changed).status == 1
    cli("export", left, "-o", tmp_path / "out.obs")
    assert "OBS|gpuop|dot|0|0x00000009|0x00000001|0x00000002|0x00000003|0x00000005\n" in (
        (tmp_path / "out.obs").read_text()
    )


def test_too_many_fourth_operands_are_set_aside(corpus, monkeypatch):
    monkeypatch.setattr(obs, "MAX_WIDE_KERNELS", 1)
    _, lanes, (reject,) = read(corpus("".join(map(WIDE.format, ["0x4", "0x5", "0x4"]))))
    assert (len(lanes), reject.line) == (2, 2)


@pytest.mark.parametrize("last", ["O", "OBS|", "OBS|gp", "OBS|gp\n", "OBS|gpudev|vul", "OBS|do"])
def test_a_cut_record_is_set_aside(corpus, last):
    provenance, lanes, (reject,) = read(corpus(CLEAN_TEXT + last))
    assert (provenance, lanes, reject.reason) == ({DEVICE}, CLEAN, "the record is cut short")


@pytest.mark.parametrize("last", ["$ ", "done", "OBS|end|stdout", "# OBS|gp", "TODO"])
def test_other_text_may_end_a_transcript(corpus, last):
    assert read(corpus(CLEAN_TEXT + last)) == ({DEVICE}, CLEAN, [])


@pytest.mark.parametrize("start", ["OBS|gpu|sin|0|0x1|", "kernel,input,output\nsin,0x1,"])
def test_a_value_that_a_terminal_has_wrapped_is_no_short_value(corpus, start):
    _, lanes, rejects = read(corpus(f"{start}0x3f57\n6aa4\n"))
    assert (lanes, "wrapped" in rejects[0].reason) == ([], True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["x.obs", "x.csv", "x.tsv"])
def test_an_export_that_has_lost_lines_is_refused(corpus, tmp_path, name):
    text = exported(tmp_path / name, 5)
    lines = text.splitlines(keepends=True)
    for shortened in (lines[:-1], lines[:-2], lines[:-3] + lines[-2:], lines[:-2] + lines):
        with pytest.raises(InputError, match="an export that was cut short"):
            read(corpus("".join(shortened)))
    other = Provenance(device="B", subnormals="unsupported", device_profile="embedded")
    provenances, lanes, rejects = read(corpus(text + exported(tmp_path / name, 1, other)))
    assert (provenances, len(lanes), rejects) == ({DEVICE, other}, 6, [])


@pytest.mark.parametrize(
    "text",
    [
        'OBS|gpudev||A|\nOBS|ulpmap|{"device": "A", "width": 4}\nOBS|gpu|sin|0|0x1|0x2\n',
        "kernel,lane,in0_bits,in1_bits,in2_bits,out_bits,provenance\n"
        'sin,0,0x00000001,,,0x00000002,"{""device"": ""A"", ""width"": 4}"\n',
    ],
)
def test_an_export_that_states_no_length_is_read(corpus, text):
    assert read(corpus(text)) == ({Provenance(device="A", width=4)}, [("sin", 1, 2)], [])


@pytest.mark.parametrize("name", ["x.obs", "x.csv"])
def test_an_export_of_a_cvti_that_gave_integers_reads_back(tmp_path, name):
    lanes = Lanes.of("cvti", np.uint32([[0x40600000]]), np.uint32([3]))
    ulpmap.corpus.write(tmp_path / name, name, DEVICE, [lanes])
    assert read(tmp_path / name)[1] == [("cvti", 0x40600000, 3)]


def test_devices_that_take_turns_give_one_batch_each(corpus):
    text = "".join(f"OBS|gpudev|cl|d{n % 2}|cpu\nOBS|gpu|sin|0|{n:#x}|0x0\n" for n in range(100))
    with ulpmap.corpus.opened(corpus(text)) as content:
        batches = list(ulpmap.corpus.read(content, ulpmap.corpus.Reading()))
    found = [(stated.device, lanes.operand_bits[0].tolist()) for stated, lanes in batches]
    assert found == [("d0", list(range(0, 100, 2))), ("d1", list(range(1, 100, 2)))]


def test_lanes_before_any_device_are_not_given_to_one_of_several(cli, corpus):
    text = "OBS|gpu|sin|0|0x0|0x0\n" + CLEAN_TEXT + CLEAN_TEXT.replace("Example", "Other")
    result = cli("ingest", corpus(text))
    assert (result.status, "which device gave those lanes" in result.err) == (2, True)
