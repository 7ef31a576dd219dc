"""The failures that a user can act on, each with the exit status of the command line."""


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


def how_to_install(extra: str) -> str:
    """The end of a message about a package that one of the extras brings."""
    return f"run pip install -e '.[{extra}]' in ulpmap's clone"


def require_between(option: str, value: int, least: int, most: int = 2**63 - 1) -> None:
    if not least <= value <= most:
        raise InputError(f"expected {option} from {least} to {most:,}; found {value:,}")
