"""Compiling a choice of kernels for a device, and the provenance of what they will compute."""

import logging
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from .. import backends, corpus
from ..catalogue import Kernel
from ..exceptions import BuildError, InputError, SystemFailure
from ..lanes import Provenance
from ..lanes.identity import content_id
from ..query.run_names import Location
from . import Device, Session, UserSource, Variant, python_function

log = logging.getLogger(__name__)

_OTHER_FLOATS = re.compile(r"\b(?:(?:double|half)(?:N|\d*)|__half|f64|f16)\b")

#: As for `--device`, or a vectorised function that stands for one kernel. None is the best device.
#: The command line opens a function in a child process, and gives its session.
DeviceName = str | python_function.Function | python_function.FunctionSession | None


class Recorded(Protocol):
    """What a run records of a program."""

    @property
    def source(self) -> str: ...

    @property
    def launch_size(self) -> int | None: ...


class Opened(Protocol):
    """What a build needs of a session, which may be on another machine."""

    @property
    def device(self) -> Device: ...

    def supports(self, kernel: Kernel, variant: Variant) -> bool: ...


Compiled = TypeVar("Compiled", bound=Recorded)


class Unsuited(InputError):
    """This device has no such variant, or does not compile the user's code. Another might."""


@dataclass
class Build(Generic[Compiled]):
    """The kernels that compiled, and why each of the others did not compile or run."""

    session: Opened
    variant: Variant
    programs: dict[Kernel, Compiled] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def fail(self, kernel: Kernel, failure: SystemFailure) -> None:
        verb = "build" if isinstance(failure, BuildError) else "run"
        log.warning("%s failed to %s:\n%s", kernel.name, verb, failure)
        self.programs.pop(kernel, None)
        self.failures[kernel.name] = str(failure)

    def require_some(self) -> None:
        if not self.programs:
            raise SystemFailure(f"no kernel could be run on {self.session.device.name}")

    @property
    def is_self_contained(self) -> bool:
        """Whether its source is all of its code. A Python function has globals, and C headers."""
        if self.session.device.backend == python_function.BACKEND:
            return False
        return "include" not in f"{self.variant.options} {self._user_source()}"

    def _user_source(self) -> str | None:
        user = self.variant.user
        if user is None:
            return None
        return f"// entry: {user.entry}\n{user.text}" if user.entry else user.text

    def _launch_size(self) -> int | None:
        """Left unstated if the kernels differ in it, since no one number would then be true."""
        sizes = {program.launch_size for program in self.programs.values()}
        return sizes.pop() if len(sizes) == 1 else None

    def provenance(self) -> Provenance:
        device = self.session.device
        return Provenance(
            backend=device.backend,
            device=device.name,
            device_type=device.type,
            driver=device.driver,
            api=device.api,
            language=device.language,
            compiler=device.compiler,
            subnormals=device.subnormals,
            device_profile=device.device_profile,
            options=self.variant.options,
            width=self.variant.width,
            launch_size=self._launch_size(),
            form=self.variant.form,
            source_hash=content_id([program.source for program in self.programs.values()]),
            host=socket.gethostname(),
            captured_at=datetime.now(UTC),
            source=self._user_source(),
            failures=tuple(sorted(self.failures.items())),
        )


def require_between(option: str, value: int, least: int, most: int = 2**63 - 1) -> None:
    if not least <= value <= most:
        raise InputError(f"expected {option} from {least} to {most:,}; found {value:,}")


def connect(device: DeviceName, variant: Variant) -> Session:
    if isinstance(device, python_function.FunctionSession):
        return device
    if callable(device):
        return python_function.connect(device)
    if device is not None and python_function.is_named_by(device):
        return python_function.connect(python_function.named(device))
    if device is not None and device.strip().lower() == "all":
        raise InputError("this function uses one device: give it to `ulpmap.on_all_devices`")
    session = backends.connect(device)
    if device is None and session.device.backend == "numpy" and variant != Variant():
        raise SystemFailure(
            "that variant needs a device other than numpy, and none that is tried by default "
            "works: `ulpmap devices` lists what --device can name"
        )
    return session


def variant_of(
    kernels: Sequence[Kernel],
    width: int,
    options: str,
    native: bool,
    expr: str | None,
    source: Location,
    entry: str | None,
) -> Variant:
    if (expr is not None) + (source is not None) + native > 1:
        raise InputError("give only one of --expr, --source and --native")
    if (source is None) != (entry is None):
        raise InputError("--source and --entry go together: the file, and the function in it")
    user = None
    if source is not None and entry is not None:
        if not re.fullmatch(r"[A-Za-z_]\w*", entry):
            raise InputError(f"expected --entry to be a function's name; found {entry!r}")
        user = UserSource(corpus.read_text(Path(source)), entry)
        _require_float32(user.text, entry)
    elif expr is not None:
        if not expr.strip():
            raise InputError("expected an expression in x after --expr; found none")
        user = UserSource(expr)
    if user and len(kernels) != 1:
        raise InputError(
            "your own code needs exactly one --kernel: the function that it stands for"
        )
    return Variant(options.strip(), width, native, user)


def _require_float32(text: str, entry: str) -> None:
    """Refuse an entry whose every definition names another float type, in any of the languages.

    The compilers check the result's type too, since a typedef or a macro can hide it from this.
    """
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", text)
    definitions = re.findall(rf"\w+\s+{entry}\s*\([^(){{}};]*\)[^(){{}};]*\{{", code)
    others = [_OTHER_FLOATS.search(found.replace(f" {entry}(", " (")) for found in definitions]
    if others and all(others) and others[0]:
        raise InputError(
            f"expected {entry} to take and return float32; found {others[0][0]}. Its results would "
            f"be converted, which hides its errors. To judge them so, add a float32 function that "
            f"calls {entry}, and give that as --entry."
        )


def build(
    session: Opened,
    kernels: Sequence[Kernel],
    variant: Variant,
    compile: Callable[[Sequence[Kernel], Variant], Mapping[Kernel, Compiled | BuildError]],
) -> Build[Compiled]:
    try:
        outcomes = compile(_supported(session, kernels, variant), variant)
    except InputError as refusal:
        raise Unsuited(str(refusal)) from None
    result = Build[Compiled](session, variant)
    for kernel, outcome in outcomes.items():
        if isinstance(outcome, BuildError):
            if variant.user:
                raise Unsuited(
                    f"your code does not compile as {session.device.language}."
                    f"{_hint(variant)}\n{outcome}"
                )
            result.fail(kernel, outcome)
        else:
            result.programs[kernel] = outcome
    result.require_some()
    return result


def _supported(session: Opened, kernels: Sequence[Kernel], variant: Variant) -> list[Kernel]:
    supported = [kernel for kernel in kernels if session.supports(kernel, variant)]
    if lacking := ", ".join(kernel.name for kernel in kernels if kernel not in supported):
        message = f"no {variant.form} form on this device: {lacking}"
        if not supported:
            raise InputError(f"unsupported, with {message}")
        log.warning("skipped as unsupported, with %s", message)
    return supported


def _hint(variant: Variant) -> str:
    if not (variant.user and variant.user.entry):
        return ""
    return (
        f" An error outside your source means that {variant.user.entry} is missing, takes "
        f"neither scalars nor vectors of --width {variant.width}, or does not return float32 (for "
        "an integer kernel, an unsigned integer)."
    )
