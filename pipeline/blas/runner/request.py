"""What `fixtures` was asked to run, and the command that replays one of its cases."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...backends.user_modules import import_object
from ...exceptions import InputError, require_between
from ..cases.case import Case
from ..routines import BLAS, DEFAULT_THRESHOLDS, THRESHOLDS
from ..routines.routine import Routine

#: A BLAS routine's name, `module:object`, or a routine of one's own.
RoutineName = str | Routine


@dataclass(frozen=True)
class Request:
    routines: Sequence[RoutineName]
    library: object
    device: str | None
    options: str
    runs: int
    seed: int
    subnormals: bool
    case: str | None
    thresholds: str
    known_failures: Path | None

    def __post_init__(self) -> None:
        require_between("--runs", self.runs, 1, 100_000)
        require_between("--seed", self.seed, 0)
        if self.thresholds not in THRESHOLDS:
            names = " or ".join(THRESHOLDS)
            raise InputError(f"expected --thresholds {names}; found {self.thresholds!r}")

    @property
    def library_option(self) -> str | None:
        """The `--library` that opens the library from any folder. An object has none."""
        if not isinstance(self.library, str | os.PathLike):
            return None
        if (path := Path(self.library)).is_file():
            return str(path.absolute())
        module, colon, name = os.fspath(self.library).rpartition(":")
        if colon and (file := Path(f"{module.removesuffix('.py')}.py")).is_file():
            return f"{file.absolute()}:{name}"
        return os.fspath(self.library)

    def load_routines(self) -> list[tuple[RoutineName, Routine]]:
        """Each routine to check, with the name that it was given by. This may import user code."""
        chosen: dict[str, tuple[RoutineName, Routine]] = {}
        for name in self.routines or BLAS:
            routine: object = name
            if isinstance(name, str):
                routine = import_object(name) if ":" in name else BLAS.get(name.lower())
            if not isinstance(routine, Routine):
                wanted = f"one of {', '.join(BLAS)}, or module:object for a Routine"
                raise InputError(f"expected {wanted}; found {name!r}")
            if routine is BLAS.get(routine.name):
                routine = THRESHOLDS[self.thresholds][routine.name]
            if taken := {"values", "seed"} & {p.name for p in routine.parameters}:
                what = f"a case has its own `{min(taken)}`, so no parameter can have that name"
                raise routine.declaration_error(what)
            if chosen.setdefault(routine.name, (name, routine))[1] is not routine:
                raise InputError(f"expected one routine named {routine.name}; found two")
        if self.case is not None and len(chosen) != 1:
            raise InputError("--case needs one --routine")
        return list(chosen.values())

    def replay(self, routine: RoutineName, case: Case) -> str:
        """A command line. If the routine or the library is an object, a Python call to complete."""
        settings = {"library": self.library, "device": self.device, "options": self.options}
        settings["thresholds"] = None if self.thresholds == DEFAULT_THRESHOLDS else self.thresholds
        settings["known_failures"] = self.known_failures and str(self.known_failures)
        given = {k: v for k, v in settings.items() if v is not None and v != ""}
        if not (isinstance(routine, str) and isinstance(self.library, str | os.PathLike)):
            given |= {"routines": routine, "case": str(case)}
            words = [f"{k}={v!r}" if isinstance(v, str) else f"{k}=..." for k, v in given.items()]
            return f"ulpmap.fixtures({', '.join(words)})"
        given |= {"routine": routine, "case": case}
        words = [word for k, v in given.items() for word in (f"--{k.replace('_', '-')}", str(v))]
        return shlex.join(["ulpmap", "fixtures", *words])
