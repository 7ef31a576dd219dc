"""Running one case on a library's function, and what came of it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..exceptions import UlpmapError
from ..floats import Bits
from .cases import Case
from .routines import is_standard
from .routines.call_verdict import Judgement, Problem, judge, result_bits
from .routines.memory import GUARD, Call
from .routines.routine import RESULT
from .values import FLOOR

#: Takes a routine's arguments by name, and works on the arrays in place.
Function = Callable[..., Any]


@dataclass(frozen=True)
class Outcome:
    case: Case
    judgement: Judgement
    #: Each flat array and each float32 scalar, as it was passed.
    operand_bits: dict[str, Bits]
    #: Each array that was to be written or was changed, and the result.
    output_bits: dict[str, Bits]
    #: The reason of the known failure that excuses it, if one does.
    excuse: str | None = None

    @property
    def failed(self) -> bool:
        return self.judgement.problem is not None and self.excuse is None

    @property
    def verdict(self) -> str:
        return "fail" if self.failed else "pass" if self.excuse is None else "known_failure"


def attempt(function: Function, case: Case, lenient: bool = False) -> Outcome:
    """An exception is a failure of the case, unless it says that the device itself has failed."""
    with _blaming(case):
        call = case.call(lenient)
    arguments, returned = call.arguments(), None
    try:
        with np.errstate(all="ignore"):  # Poison makes NumPy warn, and a warning may be an error.
            returned = function(**arguments)
    except UlpmapError:
        raise
    except SystemExit as ending:
        judgement = Judgement(None, Problem.CRASHED, f"it called sys.exit({ending.code!r})")
    except Exception as error:
        judgement = Judgement(None, Problem.RAISED, f"it raised {type(error).__name__}: {error}")
    else:
        with _blaming(case):
            judgement = judged(case, call, arguments, returned)
    before = {name: placed.bits[GUARD:-GUARD] for name, placed in call.operands.items()}
    after = {name: arguments[name].view(np.uint32) for name in before}
    outputs = {
        name: bits
        for name, bits in after.items()
        if name in case.routine.outputs or not np.array_equal(bits, before[name])
    }
    if (result := result_bits(case.routine, returned)) is not None:
        outputs[RESULT] = np.array([result], np.uint32)
    reals = {
        n: np.array([v]).view(np.uint32) for n, v in arguments.items() if type(v) is np.float32
    }
    return Outcome(case, judgement, reals | before, outputs)


def judged(case: Case, call: Call, arguments: dict[str, Any], returned: object) -> Judgement:
    # The user's own metric and threshold are the whole standard for the user's own routine.
    exact = case.is_exact and is_standard(case.routine)
    return judge(call, arguments, returned, underflow=_is_below_floor(call), exact=exact)


@contextmanager
def _blaming(case: Case) -> Iterator[None]:
    """A routine's shapes, reference and metric may be the user's own code."""
    try:
        yield
    except (UlpmapError, MemoryError):
        raise
    except Exception as error:
        what = f"its declaration raised {type(error).__name__} on the case {case}: {error}"
        raise case.routine.mistake(what) from error


def _is_below_floor(call: Call) -> bool:
    """Only then can anything underflow."""
    reals = np.array([value for value in call.scalars.values() if isinstance(value, float)])
    arrays = (reals, *(placed.values for placed in call.operands.values()))
    return any(((array != 0) & (abs(array) < FLOOR)).any() for array in arrays)
