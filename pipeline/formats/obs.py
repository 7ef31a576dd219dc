"""Reading OBS text, the format of the obSCEne hardware probe."""

import json
from collections.abc import Iterable, Iterator

import polars as pl

from ..exceptions import InputError
from ..records import Lanes, Provenance
from .fields import FieldParser
from .rejects import Rejects

#: A record may follow anything but a comment's `#`. (`#12` is how Docker numbers a log's lines.)
_PREFIX = r"(?i)^(?:(?:[^#]|#\d).*?)??OBS\s*\|\s*((?:gpu|gpuop|gpudev|ulpmap)\s*(?:\||$))"
_MOST_FIELDS = 7


def is_obs(block: pl.DataFrame) -> bool:
    return bool(block["text"].str.contains(_PREFIX).any())


def read(blocks: Iterable[pl.DataFrame], rejects: Rejects) -> Iterator[tuple[Provenance, Lanes]]:
    parser = FieldParser(rejects, bare_hex=True)
    provenance = Provenance()
    for block in blocks:
        records = _records(block)
        rows = parser.parse(_lane_fields(records.filter(pl.col("tag").is_in(["gpu", "gpuop"]))))
        headers = records.filter(pl.col("tag").is_in(["gpudev", "ulpmap"]))
        start = 0
        for line, tag, record in headers.select("line", "tag", "record").iter_rows():
            stated = _provenance(line, tag, record.partition("|")[2], provenance)
            if stated != provenance:
                end = rows["line"].search_sorted(line)
                if end > start:
                    yield provenance, parser.lanes(rows[start:end])
                start, provenance = end, stated
        if start < len(rows):
            yield provenance, parser.lanes(rows[start:])


def _records(block: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    if block["text"].str.contains(r"^OBS\|gpu(op|dev)?\|").all():
        block = block.with_columns(record=text.str.slice(4))
    else:
        block = block.filter(text.str.contains(_PREFIX))
        block = block.with_columns(record=text.str.replace(_PREFIX, "${1}"))
    parts = pl.col("record").str.strip_suffix("|").str.splitn("|", _MOST_FIELDS + 1)
    block = block.with_columns(parts=parts)
    fields = {
        f"f{index}": pl.col("parts").struct[index].str.strip_chars()
        for index in range(_MOST_FIELDS + 1)
    }
    return block.with_columns(**fields).with_columns(tag=pl.col("f0").str.to_lowercase())


def _lane_fields(records: pl.DataFrame) -> pl.DataFrame:
    unary = pl.col("tag") == "gpu"
    unary_fits = pl.col("f4").is_not_null() & pl.col("f5").is_null()
    other_fits = pl.col("f4").is_not_null() & pl.col("f7").is_null()
    return records.select(
        "line",
        "text",
        unterminated=pl.col("unterminated") & ~pl.col("text").str.ends_with("|"),
        kernel="f1",
        lane="f2",
        in0_bits=pl.when(unary).then("f3").otherwise("f4"),
        in1_bits="f5",
        in2_bits="f6",
        out_bits=pl.when(unary).then("f4").otherwise("f3"),
        last=pl.coalesce("f6", "f5", "f4"),
        reason=pl.when(unary & ~unary_fits)
        .then(pl.lit("expected OBS|gpu|kernel|lane|input|output"))
        .when(~unary & ~other_fits)
        .then(pl.lit("expected OBS|gpuop|kernel|lane|output|in0|in1[|in2]")),
    )


def _provenance(line: int, tag: str, rest: str, current: Provenance) -> Provenance:
    if tag == "ulpmap":
        try:
            return Provenance.from_json(json.loads(rest))
        except (ValueError, TypeError) as error:
            raise InputError(f"line {line}: the provenance record is damaged: {error}") from None
    backend, _, rest = rest.partition("|")
    if rest.count("|") > 1:
        rest = rest.removesuffix("|")
    device, _, device_type = rest.rpartition("|") if "|" in rest else (rest, "", "")
    stated = (backend.strip().lower(), device.strip(), device_type.strip().lower())
    named = tuple(field or None for field in stated)
    # A repeat keeps whatever more was known of the same device.
    repeats = named == (current.backend, current.device, current.device_type)
    return (
        current if repeats else Provenance(backend=named[0], device=named[1], device_type=named[2])
    )
