"""Notes, warnings and errors, which go to standard error."""

import logging
import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LABELS = {logging.INFO: "note", logging.WARNING: "warning", logging.ERROR: "error"}


def printable(text: str) -> str:
    """Names come from files, and must not be able to drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar stands in for the stream while it is shown.
        print(f"{_LABELS[record.levelno]}: {printable(record.getMessage())}", file=sys.stderr)


def show_messages() -> logging.Logger:
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Handler()]
    return logger
