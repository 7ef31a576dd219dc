"""Probes are compiled and run, and what they write is read back."""

import gzip
import re
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

import ulpmap
from support import INF, NAN, ONE, SAMPLES, SIGN, listed, read
from ulpmap import corpus as files
from ulpmap import oracle
from ulpmap.catalogue import CATALOGUE
from ulpmap.catalogue.inputs import sample
from ulpmap.catalogue.inputs.sample import BATCH_LANES
from ulpmap.emulation.probe import function_for, spans_of
from ulpmap.exceptions import InputError
from ulpmap.lanes import Lanes, Provenance

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


@pytest.fixture
def probed(cc):
    """Write a probe, build it, run it, and give the file of its output."""

    def run(*flags, header="", **options):
        ulpmap.probe("probe.c", **options)
        Path("device.h").write_text(f"#include <stdint.h>\n{header}\n")
        command = [cc, *STRICT, '-DPROBE_HEADER="device.h"', "probe.c", "-o", "probe"]
        subprocess.run([*command, *(flags or ["-lm"])], check=True)
        with Path("output").open("wb") as output:
            environment = {"ASAN_OPTIONS": "detect_leaks=0"}
            subprocess.run(["./probe"], stdout=output, env=environment, check=True)
        return Path("output")

    return run


def lanes_in(path):
    with files.opened(path) as content:
        return Lanes.concat([lanes for _, lanes in files.read(content, files.Reading())])


def assert_has_the_samples(path, names, lanes, seed):
    found = lanes_in(path)
    assert [kernel.name for kernel, _ in found.by_kernel()] == list(names)
    for (name, arity), where in found.by_kernel():
        both = found.operand_bits[:arity, where], np.hstack([*sample(CATALOGUE[name], lanes, seed)])
        assert np.array_equal(*(bits[:, np.lexsort(bits)] for bits in both)), name


@pytest.mark.slow
@pytest.mark.parametrize(("lanes", "seed"), [(1, 0), (37, 1), (1000, 2**62), (16384, 0)])
def test_every_kernel_gets_the_operands_that_capture_uses(probed, lanes, seed):
    output = probed(kernels=list(CATALOGUE), lanes=lanes, seed=seed, binary=True)
    assert_has_the_samples(output, CATALOGUE, lanes, seed)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [["-O3", "-ffast-math"], ["-DPROBE_WINDOW=1"], ["-funsigned-char"], SANITIZED], ids=str
)
def test_no_way_of_compiling_changes_the_operands(probed, flags):
    names = ["sin", "fmaf", "powf", "ldexp", "bfi", "half", "findlsb", "unpacksnorm"]
    assert_has_the_samples(probed(*flags, "-lm", kernels=names, lanes=3000), names, 3000, 0)


def test_the_rounding_mode_does_not_change_the_operands(probed):
    header = "#include <fenv.h>\n#define probe_setup() fesetround(FE_UPWARD)"
    output = probed(header=header, kernels=["fmaf", "cos"])
    assert_has_the_samples(output, ["fmaf", "cos"], 16384, 0)
    assert ulpmap.diff(output, kernels=["fmaf"]).differences > 1000


@pytest.mark.slow
def test_a_sample_of_several_batches_is_the_same_too(probed):
    lanes = BATCH_LANES + 500
    assert_has_the_samples(
        probed("-O2", kernels=["add"], lanes=lanes, binary=True), ["add"], lanes, 0
    )


@pytest.mark.slow
def test_each_function_computes_its_kernel(probed):
    output = probed(kernels=list(CATALOGUE), lanes=4000, binary=True)
    found = lanes_in(output)
    for (name, arity), where in found.by_kernel():
        kernel, out = CATALOGUE[name], found.out_bits[where]
        operands = found.operand_bits[:arity, where]
        values = kernel.operand_values(operands)[: kernel.float_operands]
        # C leaves signalling NaNs and large conversions open, and a formula may underflow early.
        is_fixed = (np.abs(values) < (8 if kernel.expression else 2.0**31)).all(axis=0)
        right = oracle.reference(kernel, operands).bits[is_fixed]
        if kernel.is_float:
            most = 256 if kernel.expression else 16 if kernel.kind == "approximate" else 0
            steps = kernel.dtype.ulp(out[is_fixed], right)
            assert 0 <= steps.min() <= steps.max() <= most, name
        else:
            assert np.array_equal(out[is_fixed], right), name


def test_the_log_and_the_dump_are_the_same_run(probed):
    options = {
        "kernels": ["rcp", "sqrt"],
        "every": ["1:1.01", "-1e-44:0"],
        "lanes": 50,
        "name": "A",
    }
    ulpmap.ingest(probed(**options))
    log_bytes = Path("output").stat().st_size
    ulpmap.ingest(probed(**options, binary=True))
    assert ulpmap.sql("SELECT backend, device, lanes FROM runs").rows() == [
        ("probe", "A", 2 * (50 + 83887 + 1 + 8))
    ]
    assert Path("output").stat().st_size < log_bytes / 35


@pytest.mark.slow
def test_a_range_has_the_operands_that_capture_gives_it(probed):
    run = ulpmap.capture(device="numpy", kernels=["double"], every="-1e-40:1e-40")
    output = probed(kernels=["double"], every="-1e-40:1e-40", binary=True)
    assert listed(lanes_in(output)) == listed(Lanes.concat([*run.batches()]))


def test_ranges_are_merged_and_all_has_the_nans():
    assert spans_of(["2:4", "1:2", "inf:inf"]) == [range(ONE, 0x40800001), range(INF, INF + 1)]
    assert spans_of(["1:2", "all"]) == [range(2**32)]
    assert ulpmap.probe(kernels=["rcp"], every="all").rows["lanes"].to_list() == [2**32]


@pytest.mark.parametrize("binary", [False, True])
def test_another_runs_operands_are_replayed_in_order(probed, binary):
    golden, names = SAMPLES / "llvmpipe.obs", ["fmaf", "sin"]
    found = listed(lanes_in(probed(inputs=golden, kernels=names, binary=binary)))
    given = [lane for name in names for lane in listed(lanes_in(golden)) if lane[0] == name]
    assert [lane[:-1] for lane in found] == [lane[:-1] for lane in given]


def test_a_kernel_is_replaced_as_floats_or_as_bits_and_then_needs_no_libm(probed):
    header = """
        static float twice(float a) { return a + a; }
        #define probe_sin twice
        #define probe_half_bits(a) (~(a))
        #define probe_powf_bits(a, b) ((a) - (b))
    """
    output = probed("-DPROBE_NO_LIBM", header=header, kernels=["sin", "half", "powf"], lanes=99)
    found = {lane[:-1]: lane[-1] for lane in read(output)[1]}
    assert found["sin", ONE] == 0x40000000
    assert found["half", 0x7F800001] == 0x807FFFFE
    assert found["powf", 0, ONE] == -ONE % 2**32


@pytest.mark.parametrize("binary", [False, True])
def test_it_needs_nothing_from_a_c_library(cc, binary):
    ulpmap.probe("probe.c", kernels=["add", "rcp", "cvtint", "half"], binary=binary)
    Path("device.h").write_text("void send(const char *, unsigned);\n#define probe_output send\n")
    flags = [
        "-ffreestanding",
        "-fno-stack-protector",
        "-DPROBE_NO_MAIN",
        '-DPROBE_HEADER="device.h"',
    ]
    subprocess.run([cc, *STRICT, *flags, "-O1", "-c", "probe.c"], check=True)
    needed = set(subprocess.check_output(["nm", "-u", "probe.o"], text=True).split()[1::2])
    # A compiler may copy a struct with memcpy, even for a freestanding target.
    assert needed - {"memcpy", "memset", "_GLOBAL_OFFSET_TABLE_"} == {"send"}


def test_the_hook_gets_one_line_at_a_time_as_a_string(probed):
    header = (
        '#include <stdio.h>\n#define probe_output(bytes, count) printf("[%02u] %s", count, bytes)'
    )
    output = probed(header=header, kernels=["fmaf"], lanes=20)
    lines = output.read_text().splitlines(keepends=True)
    assert all(int(line[1:3]) == len(line) - 5 for line in lines)
    assert len(read(output)[1]) == 20


def test_a_probe_that_cannot_write_says_so_in_its_status(probed):
    probed(kernels=["add"], lanes=5)
    with Path("output").open("rb") as read_only:
        assert subprocess.run(["./probe"], stdout=read_only).returncode == 1


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", ['"); exit(1); /* ??/ \\n %s {{ 1 }}', "ゲーム機 1" + "x" * 150])
def test_a_name_stays_text(probed, name, binary):
    output = probed(name=name, kernels=["add"], lanes=2, binary=binary)
    assert read(output)[0] == {Provenance("probe", name)}


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_users_kernels_are_computed_and_their_definitions_travel(probed, binary):
    define = [
        "run=-z if isnan(z) or z < -inf else frexpmant(z) * 0.5",
        "step=max(x, y) if x < 1 else 2",
    ]
    output = probed(define=define, lanes=500, name='a "b"', binary=binary)
    (provenance,) = read(output)[0]
    assert (provenance.device, [*dict(provenance.definitions)]) == ('a "b"', ["run", "step"])
    assert ulpmap.stats(output).rows["max_ulp"].to_list() == [0, 0]


def test_the_command_lists_the_functions_or_prints_the_source(cli):
    done = cli("probe", "-o", "p.c", "--kernel=rsqrt", "--kernel=add", "--lanes=9", "--format=json")
    assert [[*row.values()] for row in done.rows] == [
        ["rsq", "probe_rsq", 9, "sqrtf", True],
        ["add", "probe_add", 9, "", False],
    ]
    assert "C99 lacks rsq" in done.err
    assert (
        cli("probe", "--kernel=rsqrt", "--kernel=add", "--lanes=9").out == Path("p.c").read_text()
    )
    assert cli("probe", "--kernel=add", "-o", "-").out.startswith("/* A probe")
    assert function_for(CATALOGUE["packunorm"]).libm == ["isnan", "rintf"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--kernel=sine"], "unknown kernel"),
        (["--every=1:2"], "kernels of one operand"),
        (["--every=2:1", "--kernel=rcp"], "is empty"),
        (["--lanes=0"], "--lanes"),
        (["--lanes=99999999999"], "at most 4,294,967,296"),
        (["--dtype=f16"], "expected f32"),
        (["--name=a|b"], "--name"),
        (["--name=a\nb"], "--name"),
        (["--inputs=latest", "--seed=1"], "cannot go with"),
    ],
)
def test_bad_usage_is_refused_and_writes_nothing(cli, arguments, message):
    done = cli("probe", "-o", "probe.c", *arguments)
    assert (done.status, message in done.err, Path("probe.c").exists()) == (2, True, False)


def refusal(content):
    Path("changed").write_bytes(content)
    with pytest.raises(InputError) as error:
        read(Path("changed"))
    return str(error.value)


def lanes_read_from(content):
    Path("changed").write_bytes(content)
    return read(Path("changed"))[1]


class TestTheLog:
    @pytest.fixture
    def log(self, probed):
        return probed(kernels=["exp2", "add"], lanes=4, name="A").read_bytes()

    def test_a_cut_anywhere_is_noticed(self, log):
        first = log.index(b"OBS|gpu|")
        for length in [*range(first, len(log) - 40, 23), *range(len(log) - 40, len(log) - 1, 3)]:
            assert "cut short" in refusal(log[:length]), length
        assert "has 3 of its 8 lanes" in refusal(b"".join(log.splitlines(True)[:5]))
        assert "begin record is lost" in refusal(log[first:])
        assert "cut short" in refusal(log[: first + 50] + b"\n" + log)

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            (b"|0x3f800000\n", b"|0x3f80000\n", "checksum"),
            (b"|0x3f800000\n", b"|0x3f800001\n", "checksum"),
            (b"exp2|1", b"exp|1", "checksum"),
            (b"OBS|gpu|exp2|1", b"OBS|gpu|exp2|1|0x0|0x0\nOBS|gpu|exp2|1", "checksum"),
            (b"OBS|gpu|exp2|1", b"#", "has 7 of its 8 lanes"),
        ],
    )
    def test_a_change_that_leaves_it_well_formed_is_noticed(self, log, old, new, message):
        assert message in refusal(log.replace(old, new, 1))
        unmarked = re.sub(rb"OBS\|ulpmap-.*\n", b"", log.replace(old, new, 1))
        assert len(lanes_read_from(unmarked)) >= 7

    def test_a_garbled_lane_is_set_aside_with_a_warning(self, log, cli, corpus):
        done = cli("behaviour", corpus(log.replace(b"0x3f800000", b"0x3f8\xff0000", 1)))
        assert "1 line set aside" in done.err
        assert "checksum cannot be checked" in done.err

    def test_a_transcript_of_several_logs_is_read(self, log):
        noisy = b"boot\n" + log.replace(b"OBS|", b"[12:00] OBS|").replace(b"\n", b"\r\n")
        plain = f"OBS|gpu|ln|0|{ONE:#x}|0x0\n".encode()
        lanes = lanes_read_from(log)
        assert lanes_read_from(noisy + plain + log) == [*lanes, ("ln", ONE, 0), *lanes]


class TestTheDump:
    @pytest.fixture
    def dump(self, probed):
        return probed(kernels=["rcp"], lanes=3, every="1:1.000001", binary=True).read_bytes()

    def test_a_cut_anywhere_is_noticed(self, dump):
        for length in range(9, len(dump)):
            assert "cut short" in refusal(dump[:length]), length
        assert "after 3 of its 12 lanes" in refusal(dump[:-1])

    def test_any_changed_or_lost_byte_is_noticed(self, dump):
        for at in range(9, len(dump)):
            assert "dump" in refusal(dump[:at] + bytes([dump[at] ^ 4]) + dump[at + 1 :]), at
            assert "dump" in refusal(dump[:at] + dump[at + 1 :]), at

    def test_lanes_that_no_header_counts_are_refused(self, dump, probed):
        assert "no header counts" in refusal(dump + dump[5:])
        assert "no header counts" in refusal(dump[5:] + dump)
        # A repeated block may come before the last one, or in its place.
        whole = probed(kernels=["rcp"], every="1:0x3f81ffff", binary=True).read_bytes()
        first, second = whole.index(b"rcp\n\0"), whole.rindex(b"rcp\n\0")
        assert "damaged after 65,536 of its" in refusal(whole[:second] + whole[first:])
        assert "damaged after 65,536 of its" in refusal(whole[:second] + whole[first:second])
        assert lanes_read_from(dump + b"done\n" + bytes(64)) == lanes_read_from(dump)

    def test_handling_it_as_text_is_named(self, dump):
        seven_bits = bytes(byte & 127 for byte in dump)
        for changed in (dump.replace(b"\n", b"\r\n"), dump.replace(b"\r", b""), seven_bits):
            assert "handled as text" in refusal(changed)

    def test_it_may_be_compressed_concatenated_or_in_a_transcript(self, dump, cli):
        lanes = lanes_read_from(dump)
        assert lanes_read_from(gzip.compress(dump + dump)) == lanes * 2
        assert lanes_read_from(b"booting\r\n" + dump + b"\r\n$") == lanes
        assert "ignored 8 bytes outside the dump" in cli("stats", "changed").err
        assert "both a dump and OBS" in refusal(dump + b"OBS|gpu|ln|0|0x0|0x0\n")
        assert "--dtype asks for f16" in cli("stats", "output", "--dtype=f16").err


def test_a_dump_that_follows_the_manual_is_read():
    opening = b"\x89ULPDUMP\r\n\x1a\n\x01\x02\0\0\0\0\0\0\0{}\n"

    def record(content, earlier=opening):
        return content + zlib.crc32(earlier + content).to_bytes(4, "little")

    header = record(opening, earlier=b"")
    counted = b"\n\0\x02\0\0\0\xfe\xff\xff\xff" + b"\x80\x80\x80\xfc\x0f" + b"\xff\xff\xff\xff\x0f"
    assert lanes_read_from(header + record(b"recip" + counted)) == [
        ("rcp", 0xFFFFFFFE, NAN),
        ("rcp", 0xFFFFFFFF, NAN | SIGN),
    ]
    assert "do not fit" in refusal(header + record(b"add" + counted))
    assert "damaged" in refusal(header + record(b"rcp" + counted.replace(b"\xfe", b"\xff")))
    assert "version 1" in refusal(header.replace(b"\n\x01", b"\n\x02"))
