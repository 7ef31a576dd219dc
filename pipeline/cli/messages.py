"""Notes, warnings and errors, which go to standard error."""

import logging
import re
import sys

# With those that turn text round, and the stand-ins for a path's bytes that are not UTF-8.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LABELS = {logging.INFO: "note", logging.WARNING: "warning", logging.ERROR: "error"}


def printable(text: str) -> str:
    """Names come from files, and must not be able to drive the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar stands in for the stream while it is shown.
        print(f"{_LABELS[record.levelno]}: {printable(record.getMessage())}", file=sys.stderr)


def show_messages() -> logging.Logger:
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Handler()]
    return logger
