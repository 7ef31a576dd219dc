"""A session whose device is open in a child process, so that the user's code cannot crash ours."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import backends
from ..catalogue import Kernel
from ..floats import Bits
from ..parallel import child
from .contract import (
    Device,
    Judge,
    Outcomes,
    Program,
    ProgramRecord,
    Session,
    Sweeper,
    Variant,
    map_compiled,
)
from .sweep_protocol import Records, ScreenResult


@contextmanager
def connect_in_child(
    selector: str, timeout_s: float, arrays: str | None = None
) -> Iterator[Session]:
    """The time limit applies to loading the code, to each call, and to the child's exit."""
    with child.start_for_user_code() as process:
        call = partial(process.call, timeout_s=timeout_s)
        with child.crash_context(f"cannot load {selector}"):
            device, needs_tables = call(_connect, selector, arrays)
        yield _ChildSession(device, call, needs_tables)
        with child.crash_context(f"{selector} failed as its process exited"):
            process.finish(timeout_s)


@dataclass(frozen=True)
class _ChildSession(Session):
    call: partial[Any]
    child_needs_tables: bool

    @property
    def needs_tables(self) -> bool:
        return self.child_needs_tables

    def supports(self, kernel: Kernel, variant: Variant) -> bool:
        return bool(self.call(_supports, kernel, variant))

    def compile(self, kernels: Sequence[Kernel], variant: Variant) -> Outcomes[Program]:
        def proxy(kernel: Kernel, kept: _Kept) -> Program:
            return _ChildProgram(kept.source, kept.launch_size, _Remote(self.call, kept.key))

        return map_compiled(proxy, self.call(_compile, "compile", kernels, variant))

    def compile_sweeps(
        self,
        kernels: Sequence[Kernel],
        variant: Variant,
        blocks_per_vector: int,
        has_verdicts: bool,
    ) -> Outcomes[Sweeper]:
        def proxy(kernel: Kernel, kept: _Kept) -> Sweeper:
            remote = _Remote(self.call, kept.key)
            return _ChildSweeper(kept.source, kept.launch_size, remote, remote.get("judge_width"))

        asked = kernels, variant, blocks_per_vector, has_verdicts
        return map_compiled(proxy, self.call(_compile, "compile_sweeps", *asked))


@dataclass(frozen=True)
class _Remote:
    """An object that the child keeps."""

    call: partial[Any]
    key: int

    def get(self, attribute: str) -> Any:
        return self.call(_get, self.key, attribute)

    def result_of(self, method: str, *arguments: object) -> Any:
        return self.call(_call, self.key, method, *arguments)

    def kept_result_of(self, method: str, *arguments: object) -> "_Remote":
        return _Remote(self.call, self.call(_call_and_keep, self.key, method, *arguments))

    def finish(self) -> Any:
        """Call the object, which is a function that waits, and let the child forget it."""
        return self.call(_finish, self.key)


@dataclass
class _ChildProgram:
    source: str
    launch_size: int | None
    remote: _Remote

    def run(self, operand_bits: Bits) -> Bits:
        out_bits: Bits = self.remote.result_of("run", operand_bits)
        return out_bits


@dataclass
class _ChildSweeper:
    source: str
    launch_size: int | None
    remote: _Remote
    judge_width: int

    def outputs(self, specs: Records) -> Bits:
        out_bits: Bits = self.remote.result_of("outputs", specs)
        return out_bits

    def judge(self, table: Bits | None, limits: Bits | None) -> Judge:
        judge = self.remote.kept_result_of("judge", table, limits)
        return _ChildJudge(judge, judge.get("most_blocks"), judge.get("most_in_flight"))


@dataclass
class _ChildJudge:
    remote: _Remote
    most_blocks: int
    most_in_flight: int

    def evaluate(self, operand_bits: Bits) -> Callable[[], Bits]:
        return self.remote.kept_result_of("evaluate", operand_bits).finish

    def launch(self, specs: Records) -> Callable[[], ScreenResult]:
        return self.remote.kept_result_of("launch", specs).finish


@dataclass(frozen=True)
class _Kept(ProgramRecord):
    key: int


# The rest runs in the child.


class _Open:
    session: Session


_kept: dict[int, Any] = {}
_keys = itertools.count()


def _keep(value: object) -> int:
    _kept[key := next(_keys)] = value
    return key


def _connect(selector: str, arrays: str | None) -> tuple[Device, bool]:
    _Open.session = backends.connect(selector, Variant(arrays=arrays))
    return _Open.session.device, _Open.session.needs_tables


def _supports(kernel: Kernel, variant: Variant) -> bool:
    return _Open.session.supports(kernel, variant)


def _compile(method: str, *arguments: object) -> Outcomes[_Kept]:
    outcomes: Outcomes[Any] = getattr(_Open.session, method)(*arguments)
    return map_compiled(lambda _, it: _Kept(it.source, it.launch_size, _keep(it)), outcomes)


def _get(key: int, attribute: str) -> Any:
    return getattr(_kept[key], attribute)


def _call(key: int, method: str, *arguments: object) -> Any:
    return _get(key, method)(*arguments)


def _call_and_keep(key: int, method: str, *arguments: object) -> int:
    return _keep(_call(key, method, *arguments))


def _finish(key: int) -> Any:
    return _kept.pop(key)()
