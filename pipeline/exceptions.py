"""The failures that a user can act on, each with the exit status of the command line."""

import shlex
from collections.abc import Sequence
from pathlib import Path


class UlpmapError(Exception):
    """A failure whose message says what was expected, what was found and what to do."""

    exit_status: int


class GateFailure(UlpmapError):
    """A check said no, so there is no result to return."""

    exit_status = 1


class InputError(UlpmapError):
    """Bad usage, or a file that cannot be used."""

    exit_status = 2


class SystemFailure(UlpmapError):
    """A device, the host or the warehouse's storage failed."""

    exit_status = 3


class BuildError(SystemFailure):
    """A kernel did not compile. The message holds the compiler's log."""


class NoKernelRan(SystemFailure):
    """Each of `kernels` failed to compile or to run, and the device lacks any others."""

    def __init__(self, message: str, kernels: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.kernels = kernels


def how_to_install(extra: str) -> str:
    """The end of a message about a package that one of the extras brings."""
    runs_from_clone = (Path(__file__).parent.parent / "pyproject.toml").exists()
    if not runs_from_clone and (packages := _packages_of(extra)):
        return f"run pip install {shlex.join(packages)}"
    return f"run pip install -e '.[{extra}]' in ulpmap's clone"


def _packages_of(extra: str) -> list[str]:
    """`ulpmap[extra]` is never advised, since an index may have another package of that name."""
    from importlib import metadata  # It is slow to import.

    try:
        requirements = metadata.requires("ulpmap") or []
    except metadata.PackageNotFoundError:
        return []
    packages = []
    for name, _, marker in (each.partition(";") for each in requirements):
        if f'extra == "{extra}"' in marker:
            is_ours = name.startswith("ulpmap[")
            packages += (
                _packages_of(name.strip()[len("ulpmap[") : -1]) if is_ours else [name.strip()]
            )
    return packages


def require_between(option: str, value: int, least: int, most: int = 2**63 - 1) -> None:
    if not least <= value <= most:
        raise InputError(f"expected {option} from {least} to {most:,}; found {value:,}")
