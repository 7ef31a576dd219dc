"""A session whose device is open in a child process, so that the user's code cannot crash ours."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import backends
from ..catalogue import Kernel
from ..floats import Bits
from ..parallel import child
from .contract import Device, Outcomes, Program, ProgramRecord, Session, Variant, map_compiled
from .sweep_streamed import StreamingSession


@contextmanager
def connect_in_child(
    selector: str, timeout_s: float, arrays: str | None = None
) -> Iterator[Session]:
    """The time limit applies to loading the code, to each call, and to the child's exit."""
    with child.start_for_user_code() as process:
        call = partial(process.call, timeout_s=timeout_s)
        with child.crash_context(f"cannot load {selector}"):
            device = call(_connect, selector, arrays)
        yield _ChildSession(device, call)
        with child.crash_context(f"{selector} failed as its process exited"):
            process.finish(timeout_s)


@dataclass(frozen=True)
class _ChildSession(StreamingSession):
    call: partial[Any]

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        return bool(self.call(_supports, kernel, variant))

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        def proxy(kernel: Kernel, record: ProgramRecord) -> Program:
            return _ChildProgram(
                record.source, record.launch_size, partial(self.call, _run, kernel)
            )

        return map_compiled(proxy, self.call(_compile, kernels, variant))


@dataclass(frozen=True)
class _ChildProgram(ProgramRecord):
    run: partial[Bits]


# The rest runs in the child.


class _Open:
    session: Session
    programs: dict[Kernel, Any]


def _connect(selector: str, arrays: str | None) -> Device:
    _Open.session, _Open.programs = backends.connect(selector, Variant(arrays=arrays)), {}
    return _Open.session.device


def _supports(kernel: Kernel, variant: Variant) -> bool:
    return _Open.session.supports(kernel, variant)


def _compile(kernels: list[Kernel], variant: Variant) -> Outcomes[ProgramRecord]:
    outcomes = _Open.session.compile(kernels, variant)
    _Open.programs.update(outcomes)
    return map_compiled(ProgramRecord.of, outcomes)


def _run(kernel: Kernel, operand_bits: Bits) -> Any:
    return _Open.programs[kernel].run(operand_bits)
