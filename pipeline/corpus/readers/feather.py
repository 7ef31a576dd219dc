"""Reading Arrow's own formats: the IPC file, which is Feather, and the IPC stream."""

import os
import struct
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from ...exceptions import InputError
from ...lanes import Lanes, Provenance
from ..reading import Reading
from ..streams import Content
from . import arrow_table

_FILE_MAGIC = b"ARROW1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
#: A footer's entry for one message: its offset, and the sizes of its metadata and its body.
_BLOCK = struct.Struct("<qi4xq")
_BUFFER = struct.Struct("<qq")
#: MemoryError is here because a damaged length can ask for any amount of memory.
_READ_ERRORS = (pa.ArrowException, OSError, EOFError, ValueError, MemoryError, struct.error)


def read(
    source: IO[bytes], content: Content, reading: Reading
) -> Iterator[tuple[Provenance, Lanes]]:
    try:
        source.seek(0)
        is_file = source.read(len(_FILE_MAGIC)) == _FILE_MAGIC
        source.seek(0)
        reader = pa.ipc.open_file(source) if is_file else None
        messages = _file_messages(source) if is_file else _stream_messages(source)
        content.check_expanded_size(sum(map(_expanded_bytes, messages)))
        if reader is None:
            source.seek(0)
            stream = pa.ipc.open_stream(source)
            schema, stored = stream.schema, iter(stream)
        else:
            schema, stored = reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        yield from arrow_table.read(
            schema, lambda names: (batch.select(names) for batch in stored), content, reading
        )
    except _READ_ERRORS as error:
        raise InputError(
            f"the file cannot be read as a Feather or Arrow file: {str(error) or 'it is damaged'}"
        ) from None


def _stream_messages(source: IO[bytes]) -> Iterator[pa.ipc.Message]:
    yield from pa.ipc.MessageReader.open_stream(source)
    end = source.tell()
    source.seek(end - len(_END_OF_STREAM))
    if source.read() != _END_OF_STREAM:
        raise ValueError("the stream is cut short, or something follows its end")


def _file_messages(source: IO[bytes]) -> Iterator[pa.ipc.Message]:
    """The dictionaries and batches that the file's footer lists."""
    end = source.seek(-4 - len(_FILE_MAGIC), os.SEEK_END)
    size = int.from_bytes(source.read(4), "little")
    source.seek(end - size)
    footer = source.read(size)
    for field in (2, 3):
        for offset, _, _ in _vector(
            footer, _field(footer, _follow_offset(footer, 0), field), _BLOCK
        ):
            source.seek(offset)
            yield pa.ipc.read_message(source)


def _expanded_bytes(message: pa.ipc.Message) -> int:
    """The size of a message's buffers once decompressed. pyarrow has no way to ask for it.

    The fields are numbered as in Arrow's Message.fbs and File.fbs.
    """
    if message.type not in ("record batch", "dictionary") or message.body is None:
        return 0
    metadata = message.metadata.to_pybytes()
    batch = _field(metadata, _follow_offset(metadata, 0), 2)
    if message.type == "dictionary":
        batch = _field(metadata, batch, 1)
    if not _field(metadata, batch, 3):  # It is not compressed.
        return len(message.body)
    buffers = _vector(metadata, _field(metadata, batch, 2), _BUFFER)
    sizes = (struct.unpack_from("<q", message.body, offset)[0] for offset, size in buffers if size)
    return sum(max(size, 0) for size in sizes)


def _follow_offset(data: bytes, at: int) -> int:
    return at + int(struct.unpack_from("<I", data, at)[0])


def _field(data: bytes, table: int, index: int) -> int:
    """Where a FlatBuffers table's field points, or 0 if it is absent."""
    layout = table - struct.unpack_from("<i", data, table)[0]
    if 4 + 2 * index >= struct.unpack_from("<H", data, layout)[0]:
        return 0
    offset = struct.unpack_from("<H", data, layout + 4 + 2 * index)[0]
    return _follow_offset(data, table + offset) if offset else 0


def _vector(data: bytes, at: int, item: struct.Struct) -> Iterator[tuple[int, ...]]:
    count = struct.unpack_from("<I", data, at)[0] if at else 0
    return item.iter_unpack(data[at + 4 : at + 4 + count * item.size])
