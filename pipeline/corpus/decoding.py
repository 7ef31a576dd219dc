"""Decoding a corpus file's text, and refusing undecodable bytes only where they matter."""

import codecs

import webencodings

from ..exceptions import InputError

#: Stands for bytes that cannot be decoded. Unlike U+FFFD, this noncharacter is in no real text.
UNDECODABLE = "\uffff"
ENCODING_ADVICE = "give the file's encoding, such as --encoding windows-1252"

codecs.register_error("ulpmap-mark", lambda error: (UNDECODABLE, error.end))


def decoder_for(encoding: str | None) -> webencodings.IncrementalDecoder:
    """A streaming decoder. A byte-order mark overrides `encoding`, and None means UTF-8."""
    name = "utf-8" if encoding is None else encoding
    found = name.isascii() and webencodings.lookup(name)
    if not found or found.name == "replacement":  # The standard's name for those it refuses.
        raise InputError(
            f"expected --encoding to name a standard encoding, such as utf-8, utf-16le, "
            f"windows-1252, latin1, shift_jis or gbk; found {name!r}"
        )
    return webencodings.IncrementalDecoder(found, "ulpmap-mark")


def require_decoded(line: int, what: str, *texts: str | None) -> None:
    """Refuse text that identifies a run or a column, if some of its bytes were not decoded."""
    for text in texts:
        if text and UNDECODABLE in text:
            shown = text.replace(UNDECODABLE, "\ufffd")[:80]
            raise InputError(
                f"line {line}: {what} has bytes that cannot be decoded ({shown!r}): "
                f"{ENCODING_ADVICE}"
            )
