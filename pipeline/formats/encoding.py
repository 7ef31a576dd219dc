"""Decoding text files, however they were saved."""

import codecs
import io

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """What is not UTF-8 was nearly always saved by Windows."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("ulpmap-windows", _as_windows_text)


def decoded(raw: io.BufferedReader) -> io.TextIOWrapper:
    """The file as text, with every kind of line ending as a newline."""
    head = raw.peek(256)[:256]
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return io.TextIOWrapper(raw, encoding, "replace")
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2 and head.count(0) <= len(high_bytes):
            return io.TextIOWrapper(raw, encoding, "replace")
    return io.TextIOWrapper(raw, "utf-8", "ulpmap-windows")
