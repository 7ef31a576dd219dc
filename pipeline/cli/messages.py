"""Notes, warnings and errors, which go to standard error."""

import logging
import re
import sys

# Control characters, bidirectional overrides, and the surrogates of a path that is not UTF-8.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LABELS = {logging.INFO: "note", logging.WARNING: "warning", logging.ERROR: "error"}


def printable(text: str) -> str:
    """Escape control characters, so that a name from a file cannot control the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar replaces it while shown.
        print(f"{_LABELS[record.levelno]}: {printable(record.getMessage())}", file=sys.stderr)


def show_messages() -> logging.Logger:
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Handler()]
    return logger
