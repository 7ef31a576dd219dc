"""The host's processor is named by its model. Other systems are simulated."""

import platform
import subprocess
import sys

import pytest

from ulpmap.backends import processor

name = processor.processor_name.__wrapped__


def test_apples_chips_are_told_apart(monkeypatch):
    chips = iter(["Apple M1 Max\n", "Apple M3\n"])

    def sysctl(command, **_):
        assert command[1:] == ["-n", "machdep.cpu.brand_string"]
        return subprocess.CompletedProcess(command, 0, next(chips))

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(platform, "processor", lambda: "arm")
    monkeypatch.setattr(subprocess, "run", sysctl)
    assert [name(), name()] == ["Apple M1 Max", "Apple M3"]


def arm_core(part):
    return f"CPU implementer\t: 0x61\nCPU part\t: {part}\n\n"


@pytest.mark.parametrize(
    ("cpuinfo", "expected"),
    [
        ("cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC 7B13 \n" * 2, "AMD EPYC 7B13"),
        ("processor\t: 0\ncpu\t\t: POWER9, altivec supported\n", "POWER9, altivec supported"),
        (
            arm_core("0x023") + arm_core("0x022") * 2,
            "aarch64 (implementer 0x61 part 0x022, implementer 0x61 part 0x023)",
        ),
        (None, "Intel64 Family 6 Model 154"),
    ],
)
def test_other_processors_are_named_by_their_model(monkeypatch, tmp_path, cpuinfo, expected):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(platform, "processor", lambda: "Intel64 Family 6 Model 154")
    monkeypatch.setattr(processor, "_CPUINFO", tmp_path / "cpuinfo")
    if cpuinfo:
        (tmp_path / "cpuinfo").write_text(cpuinfo)
    assert name() == expected
