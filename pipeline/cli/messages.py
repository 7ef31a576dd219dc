"""Notes, warnings and errors, which go to standard error."""

import logging
import re
import sys

from ..wording import printable
from .wrapping import sentence_width, wrapped

_LABELS = {logging.INFO: "note", logging.WARNING: "warning", logging.ERROR: "error"}


def without_credentials(text: str) -> str:
    """A message may quote an argument, and that may be a URL such as s3://KEY:SECRET@bucket."""
    return re.sub(r"(\w:/{1,2})[^\s/:@]+:\S*@", r"\1***@", text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, because a progress bar replaces it while shown.
        message = printable(without_credentials(record.getMessage()))
        line = f"{_LABELS[record.levelno]}: {message}"
        print(wrapped(line, sentence_width(sys.stderr)), file=sys.stderr)


def show_messages() -> logging.Logger:
    logger = logging.getLogger("ulpmap")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Handler()]
    return logger
