"""A backend whose devices really abort and hang. $FAULTY_DEVICES names them, for any process."""

import ctypes
import os
import time
from dataclasses import dataclass
from pathlib import Path

from ulpmap import SystemFailure
from ulpmap.backends import Device, numpy_device


def devices():
    names = os.environ["FAULTY_DEVICES"].split(",")
    if names[0].endswith(" in listing"):
        _misbehave(names[0].removesuffix(" in listing"))
    return [Device("faulty", name, "discrete", "1", "", "", n) for n, name in enumerate(names)]


def connect(device):
    os.write(1, b"a driver's chatter\n")
    if device.name == "refuses":
        raise SystemFailure("it is busy")
    return _Session(device)


def _misbehave(how):
    if how == "aborts":
        os.write(2, b"a driver's last words\n")
        os.abort()
    if how == "exits":
        os._exit(0)
    if how == "hangs":
        Path("hung.pid").write_text(str(os.getpid()))
        ctypes.PyDLL(None).sleep(600)  # In C, and holding the interpreter's lock.
    if how == "slow":
        time.sleep(1)


class _Session(numpy_device._Session):
    def compile(self, kernels, variant):
        programs = super().compile(kernels, variant)
        return {kernel: _Program(self.device.name, programs[kernel]) for kernel in kernels}


@dataclass
class _Program:
    source: str
    real: object
    launch_size = None

    def run(self, operand_bits):
        _misbehave(self.source)
        return self.real.run(operand_bits)
