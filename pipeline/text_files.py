"""Decoding text files, however they were saved."""

import codecs
import io
import json


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """What is not UTF-8 was nearly always saved by Windows."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("ulpmap-windows", _as_windows_text)


def decoded(raw: io.BufferedReader) -> io.TextIOWrapper:
    """The file as text, with every kind of line ending as a newline."""
    return io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), "ulpmap-windows")
