"""Running one case on a library's function."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ...exceptions import UlpmapError
from ...floats import Bits
from ..cases.call import GUARD
from ..cases.case import Case
from ..libraries.library import Function
from ..results import Problem
from ..routines.routine import RESULT
from .judgement import Judgement, judge, result_bits


@dataclass(frozen=True)
class Outcome:
    case: Case
    judgement: Judgement
    #: Each flat array and each float32 scalar, as it was passed.
    operand_bits: dict[str, Bits]
    #: Each array that is an output or was changed, and the returned value.
    output_bits: dict[str, Bits]
    #: If the case failed as a known failure says it would, that entry's reason.
    excuse: str | None = None

    @property
    def failed(self) -> bool:
        return self.judgement.problem is not None and self.excuse is None

    @property
    def verdict(self) -> str:
        return "fail" if self.failed else "pass" if self.excuse is None else "known_failure"


def run_case(function: Function, case: Case, poison_unread: bool = True) -> Outcome:
    """An exception fails the case, except an UlpmapError, which says that the device has failed."""
    with _declaration_errors(case):
        call = case.call(poison_unread)
    arguments, returned = call.arguments(), None
    try:
        with np.errstate(all="ignore"):  # Poison makes NumPy warn, and a warning may be an error.
            returned = function(**arguments)
    except UlpmapError:
        raise
    except SystemExit as error:
        detail = f"The routine called sys.exit({error.code!r})."
        judgement = Judgement(None, Problem.CRASHED, detail)
    except Exception as error:
        detail = f"The routine raised {type(error).__name__}: {error}"
        judgement = Judgement(None, Problem.RAISED, detail)
    else:
        with _declaration_errors(case):
            judgement = judge(case, call, arguments, returned)
    before = {name: memory.bits[GUARD:-GUARD] for name, memory in call.operands.items()}
    after = {name: arguments[name].view(np.uint32) for name in before}
    outputs = {
        name: bits
        for name, bits in after.items()
        if name in case.routine.outputs or not np.array_equal(bits, before[name])
    }
    if (result := result_bits(case.routine, returned)) is not None:
        outputs[RESULT] = np.array([result], np.uint32)
    reals = {name: np.array([arguments[name]]).view(np.uint32) for name in case.routine.real_names}
    return Outcome(case, judgement, reals | before, outputs)


@contextmanager
def _declaration_errors(case: Case) -> Iterator[None]:
    """Report an exception from a user's shapes, reference or metric as a mistake in the routine."""
    try:
        yield
    except (UlpmapError, MemoryError):
        raise
    except Exception as error:
        what = f"its declaration raised {type(error).__name__} on the case {case}: {error}"
        raise case.routine.declaration_error(what) from error
