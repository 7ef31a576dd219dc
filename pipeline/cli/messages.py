"""Notes, warnings and errors, which go to standard error."""

import logging
import sys

from ..wording import printable

_LABELS = {logging.INFO: "note", logging.WARNING: "warning", logging.ERROR: "error"}


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar replaces it while shown.
        print(f"{_LABELS[record.levelno]}: {printable(record.getMessage())}", file=sys.stderr)


def show_messages() -> logging.Logger:
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Handler()]
    return logger
