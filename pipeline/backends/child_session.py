"""A Python function as a device, in a child process. Only operands and outputs pass between us."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ..catalogue import CATALOGUE, Kernel
from ..floats import Bits
from ..parallel.child import Child, naming, started
from . import python_function
from .contract import Device, Program
from .python_function import FunctionSession


@contextmanager
def connect(device: str, timeout_s: float) -> Iterator[FunctionSession]:
    """Open `python:MODULE:NAME`. The time limit is for the import, for each call, and for exit."""
    with started() as process:
        with naming(f"cannot load {device}"):
            described = process.call(_load, device, timeout_s=timeout_s)
        yield FunctionSession(described, partial(_program, process, timeout_s))
        with naming(f"{device} failed as its process exited"):
            process.finish(timeout_s)


@dataclass(frozen=True)
class _Program:
    source: str
    process: Child
    timeout_s: float
    launch_size: None = None

    def run(self, operand_bits: Bits) -> Bits:
        return self.process.call(_run, operand_bits, timeout_s=self.timeout_s)


def _program(process: Child, timeout_s: float, kernel: Kernel) -> Program:
    return _Program(process.call(_choose, kernel.name, timeout_s=timeout_s), process, timeout_s)


# The rest runs in the child.


class _Here:
    session: FunctionSession
    program: Program


def _load(device: str) -> Device:
    _Here.session = python_function.connect(python_function.named(device))
    return _Here.session.device


def _choose(kernel: str) -> str:
    _Here.program = _Here.session.program(CATALOGUE[kernel])
    return _Here.program.source


def _run(operand_bits: Bits) -> Bits:
    return _Here.program.run(operand_bits)
