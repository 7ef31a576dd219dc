"""Reading OBS text, the format of the obSCEne hardware probe.

Well-formed lanes take the fast path. All other lines are searched for damaged or unusual records.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from ...catalogue import Catalogue
from ...exceptions import InputError
from ...floats import FloatFormat
from ...lanes import MAX_ARITY, Lanes, Provenance
from ..decoding import UNDECODABLE, require_decoded
from ..names import with_extra_operands
from ..parsing.fields import NO_ROWS, SHORT_LAST_VALUE, VALUE_COLUMNS, FieldParser, kernels_among
from ..parsing.parsers import STATED, Parsers, Stated
from ..parsing.plausibility import StatedLength
from ..parsing.values import Column
from ..reading import Reading
from ..type_names import required_format, without_dtype
from .cells import count_cells, fast_rows
from .delimited import require_no_table
from .lines import WRAPPED, Block, parse_ahead
from .probe_log import ProbeLogs

_VERSION = 1
_DEVICE_TYPES = ("integrated", "discrete", "virtual", "cpu", "gpu", "accelerator", "reference")

#: `cut` is not a tag of the format. `_records_in` gives it to a truncated record.
_IS_LANE = pl.col("tag").is_in(["gpu", "gpuop", "cut"])
MAX_WIDE_KERNELS = 2048

_TAGS = "gpu|gpuop|gpudev|meta|ulpmap|ulpmap-begin|ulpmap-end"
#: A record may follow anything but a comment's `#`. (`#12` is how Docker numbers a log's lines.)
_LOG_PREFIX = r"(?i)^(?:(?:[^#]|#\d).*?)??"
#: A stray byte, such as a no-break space in another encoding, must not hide a record.
_GAP = rf"[\s{UNDECODABLE}]*"
_RECORD = rf"{_LOG_PREFIX}OBS{_GAP}\|{_GAP}((?:{_TAGS}){_GAP}(?:\||$))"
#: The end of a lane's record whose beginning is lost.
_LANE_TAIL = r"(?i)^[^#]*(\|\s*0x[0-9a-f]+\s*\|\s*|\bOBS gpu(op)? .* )0x[0-9a-f]+$"
_OTHER_RECORD = r"(?i)(OBS|CMD)\s*\|\s*\w+\s*\|"
#: A record that stops within its tag. At the very end of a file, even `O` counts as one.
_CUT = rf"{_LOG_PREFIX}OBS\s*\|\s*(g|gp|gpuo|gpud|gpude)?$"
_CUT_AT_END = rf"{_LOG_PREFIX}(\b(?-i:O|OB|OBS)|OBS\s*[|,;\t]\s*[\w-]*)$"
#: The tag, kernel, lane and output, and three operands. The next field holds all the rest.
_MAX_FIELDS = 7
_NO_FIELDS = pl.DataFrame(
    schema={"line": pl.Int64}
    | dict.fromkeys(("kernel", "lane", *VALUE_COLUMNS, "last", "reason"), pl.String)
)
_DTYPE_FIELD = re.compile(r"(?i)\s*dtype\s*=(.*)")
_OPERAND = re.compile("(?i)0x[0-9a-f]{1,8}")


def read(blocks: Iterable[Block], reading: Reading) -> Iterator[tuple[Provenance, Lanes]]:
    def column(name: str, dtype: FloatFormat) -> Column:
        return Column(name, reading, dtype, reading.values, hex_by_default=True)

    length = StatedLength("delete its ulpmap-begin and ulpmap-end records")
    make_parser = partial(FieldParser, reading, make_column=column, appended=True)
    parsers = Parsers(reading, length, make_parser)
    provenance: Provenance | None = None
    wide_kernels: set[str] = set()
    is_export, probe_logs = False, ProbeLogs()
    for block, parsed in parse_ahead(blocks, _fast_rows):
        fast, others, wrapped = block.divide(parsed)
        require_no_table(others)
        records = _records_in(block, others)
        _read_version_and_length(records, length)
        probe_logs.add_marks(records)
        is_export |= bool(length.starts) or "ulpmap" in records["tag"].to_list()
        headers = records.filter(pl.col("tag").is_in(["gpudev", "ulpmap"]))
        stated, which = _provenances(headers, provenance)
        provenance = stated[which[-1]]
        meanings = [Stated(p.dtype, p.definitions) if p else Stated() for p in stated]
        records = records.filter(_IS_LANE)
        if len(set(meanings)) == 1:
            del meanings[1:]
        else:
            owners = pl.Series(STATED, which)
            fast, records = (
                rows.with_columns(owners.gather(headers["line"].search_sorted(rows["line"])))
                for rows in (fast, records)
            )
        for parser, its_fast, its_records in parsers.split(fast, records, meanings):
            catalogue = parser.catalogue
            fields = _lane_fields(its_records, catalogue, block, wrapped, wide_kernels)
            rows, lanes = parser.parse(its_fast, fields, block.lines)
            probe_logs.add_lanes(lanes, rows["line"])
            for owner, its_lanes in _by_provenance(lanes, rows["line"], headers["line"], which):
                reading.has_leading_lanes |= stated[owner] is None
                yield (stated[owner] or Provenance()).with_dtype(catalogue.dtype), its_lanes
    probe_logs.require_whole(reading)
    parsers.finish(is_export)


def _fast_rows(block: Block) -> pl.DataFrame:
    counts = count_cells(block, "|", "#\x1b\ufeff")
    parts = []
    for arity in range(1, MAX_ARITY + 1):
        values = ["in0_bits", "out_bits"] if arity == 1 else ["out_bits", *VALUE_COLUMNS[:arity]]
        positions = {
            name: at for at, name in enumerate(["start", "tag", "kernel", "lane", *values])
        }
        if (chosen := counts == len(positions)).any():
            rows = fast_rows(block, chosen, "|", len(positions), positions)
            tag = "gpu" if arity == 1 else "gpuop"
            rows = rows.filter(pl.col("start").str.ends_with("OBS"), tag=tag, arity=arity)
            parts.append(rows.select("line", "kernel", "lane", "arity", *VALUE_COLUMNS))
    if not parts:
        return NO_ROWS
    return parts[0] if len(parts) == 1 else pl.concat(parts).sort("line")


def _read_version_and_length(records: pl.DataFrame, length: StatedLength) -> None:
    """Check the format's version, and note the start and the end of each export."""
    markers = records.filter(pl.col("tag").is_in(["meta", "ulpmap-begin", "ulpmap-end"]))
    for line, tag, text in zip(markers["line"], markers["tag"], markers["f1"], strict=True):
        number = int(text) if re.fullmatch("[0-9]{1,18}", text or "") else None
        if tag == "meta" and number not in (None, _VERSION):
            raise InputError(
                f"line {line}: expected version {_VERSION} of the OBS format; found {number}, in "
                f"which fields may mean something else. A newer ulpmap may read it."
            )
        length.starts += tag == "ulpmap-begin"
        if tag == "ulpmap-end" and number is not None:
            length.end(number)


def _provenances(
    headers: pl.DataFrame, before: Provenance | None
) -> tuple[list[Provenance | None], list[int]]:
    """The distinct provenances, and the index of the one in force before and after each header."""
    distinct = {before: 0}
    positions: dict[str, int] = {}
    for line, tag, record in zip(headers["line"], headers["tag"], headers["record"], strict=True):
        if record not in positions:
            stated = _provenance(line, tag, record.partition("|")[2])
            positions[record] = distinct.setdefault(stated, len(distinct))
    return list(distinct), [0, *map(positions.__getitem__, headers["record"])]


def _by_provenance(
    lanes: Lanes, lines: pl.Series, header_lines: pl.Series, which: list[int]
) -> Iterator[tuple[int, Lanes]]:
    """Give each provenance's lanes as one batch, however often the file switches devices."""
    counts = np.diff(lines.search_sorted(header_lines).to_numpy(), prepend=0, append=len(lanes))
    present = dict.fromkeys(np.array(which)[counts > 0].tolist())
    if len(present) == 1:
        yield next(iter(present)), lanes
        return
    owners = np.repeat(which, counts)
    for owner in present:
        yield owner, lanes[owners == owner]


def _provenance(line: int, tag: str, rest: str) -> Provenance:
    """Its `dtype` is as the record states it, and so may be f32."""
    if tag == "ulpmap":
        require_decoded(line, "the provenance record", rest)
        try:
            record, dtype = without_dtype(json.loads(rest))
            return replace(Provenance.from_json(record), dtype=dtype)
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"line {line}: the provenance record is damaged: {error}") from None
    backend, *fields = f"{rest}||".split("|")
    # A device's name may contain a bar, and a newer probe may append fields, so look for the type.
    types = (at for at, text in enumerate(fields) if at and text.strip().lower() in _DEVICE_TYPES)
    at = next(types, 1)
    device, device_type = "|".join(fields[:at]), fields[at]
    require_decoded(line, "the device record", backend, device, device_type)
    dtypes = (match[1] for text in fields[at:] if (match := _DTYPE_FIELD.fullmatch(text)))
    return Provenance(
        backend.strip().lower() or None,
        device.strip() or None,
        None if _DTYPE_FIELD.fullmatch(device_type) else device_type.strip().lower() or None,
        dtype=next((required_format(text).name for text in dtypes), None),
    )


def is_obs(block: Block) -> bool:
    return bool(block.head(block.count).select(_with_bars().str.contains(_RECORD).any()).item())


def _records_in(block: Block, lines: pl.DataFrame) -> pl.DataFrame:
    """The lines that hold a `record`, with its `tag` and its fields as `f1` to `f7`."""
    text = pl.col("text")
    is_last = pl.col("line") == block.unterminated_line
    is_tail = text.str.contains(_LANE_TAIL) & ~text.str.contains(_OTHER_RECORD)
    is_cut = text.str.contains(_CUT)
    if block.unterminated_line:
        is_cut |= is_last & (text.str.contains(_CUT_AT_END) | _ends_in_log_prefix(block))
    parts = pl.col("record").str.strip_suffix("|").str.splitn("|", _MAX_FIELDS + 1)
    fields = {
        f"f{index}": pl.col("parts").struct[index].str.strip_chars()
        for index in range(_MAX_FIELDS + 1)
    }
    tag = pl.col("tag")
    # A device is named before its lanes, so a file that stops there has lost them.
    is_cut_header = is_last & tag.is_in(["gpudev", "ulpmap", "meta"])
    # A lost line break leaves a lane within another record. Only a `ulpmap` record may quote one.
    hides_a_lane = pl.col("record").str.contains(r"(?i)OBS\s*\|\s*gpu") & ~_IS_LANE
    is_cut_header |= hides_a_lane & (tag != "ulpmap")
    return (
        lines.lazy()
        .with_columns(text=_with_bars())
        .with_columns(
            record=pl.when(text.str.contains(_RECORD))
            .then(text.str.replace(_RECORD, "${1}"))
            .when(is_tail)
            .then(pl.lit("gpu"))
            .when(is_cut)
            .then(pl.lit("cut"))
        )
        .drop_nulls("record")
        .with_columns(parts=parts)
        .with_columns(**fields)
        .with_columns(tag=pl.col("f0").str.replace(f"{_GAP}$", "").str.to_lowercase())
        .with_columns(tag=pl.when(is_cut_header).then(pl.lit("cut")).otherwise(tag))
        .collect()
    )


def _lane_fields(
    records: pl.DataFrame,
    catalogue: Catalogue,
    block: Block,
    wrapped: list[int],
    wide_kernels: set[str],
) -> pl.DataFrame:
    """The lanes' records as `FieldParser.parse` takes them, without their appended fields.

    The catalogue says where a kernel's operands end. For any other kernel, they end at the first
    field that does not begin with 0x.
    """
    if records.is_empty():  # This is usual, and planning the query below would take time.
        return _NO_FIELDS
    # A `gpuop` record has at least two operands. `FieldParser` rejects one for a unary kernel.
    kernels = kernels_among(records["f1"], catalogue)
    arities = {name: max(kernel.arity, 2) for name, kernel in kernels.items()}
    unary = pl.col("tag") == "gpu"
    has_0x = [pl.col(f"f{index}").str.contains("^0[xX]").fill_null(False) for index in range(4, 8)]
    hex_operands = pl.coalesce(
        pl.when(has_0x[0] & ~has_0x[2]).then(2),
        pl.when(has_0x[0] & ~has_0x[3]).then(3),
        MAX_ARITY + 1,
    )
    known = pl.col("f1").replace_strict(arities, default=None, return_dtype=pl.Int32)
    records = records.with_columns(
        operand_count=pl.when(unary).then(1).otherwise(pl.coalesce(known, hex_operands))
    )
    operand_count = pl.col("operand_count")
    ends_in_value = pl.lit(False)
    for operands in range(1, MAX_ARITY + 1):
        ends_in_value |= (operand_count >= operands) & pl.col(f"f{operands + 4}").is_null()
    is_last = (pl.col("line") == block.unterminated_line) & ~pl.col("text").str.ends_with("|")
    holds_another = pl.col("record").str.contains(r"(?i)OBS\s*\|")
    is_whole = pl.col("f4").is_not_null() & ~holds_another
    fields = records.select(
        "line",
        kernel="f1",
        lane="f2",
        in0_bits=pl.when(unary).then("f3").otherwise("f4"),
        in1_bits=pl.when(operand_count > 1).then("f5"),
        in2_bits=pl.when(operand_count > 2).then("f6"),
        extra=pl.when(operand_count > MAX_ARITY).then("f7"),
        out_bits=pl.when(unary).then("f4").otherwise("f3"),
        last=pl.when(is_last & ends_in_value).then(pl.coalesce("f6", "f5", "f4")),
        reason=pl.when(pl.col("tag") == "cut")
        .then(pl.lit("the record is cut short"))
        .when(pl.col("line").is_in(wrapped))
        .then(pl.lit(WRAPPED))
        .when(unary & ~is_whole)
        .then(pl.lit("expected OBS|gpu|kernel|lane|input|output"))
        .when(~is_whole)
        .then(pl.lit("expected OBS|gpuop|kernel|lane|output|in0|in1[|in2]")),
    )
    if fields["extra"].count():
        fields = _with_wide_kernels(fields, block.unterminated_line, wide_kernels)
    return fields.drop("extra")


def _with_wide_kernels(
    fields: pl.DataFrame, unterminated_line: int, seen: set[str]
) -> pl.DataFrame:
    """Move any operands after the third into the kernel's name. `seen` collects such names."""
    kernels, reasons = fields["kernel"].to_list(), fields["reason"].to_list()
    wide = fields.with_row_index().filter(pl.col("extra").is_not_null(), pl.col("reason").is_null())
    for at, line, extra in wide.select("index", "line", "extra").iter_rows():
        texts = [text.strip() for text in extra.split("|")]
        count = next((n for n, text in enumerate(texts) if text[:2].lower() != "0x"), len(texts))
        if not (count and all(map(_OPERAND.fullmatch, texts[:count]))):
            reasons[at] = "expected a fourth operand, and any after it, as bits (0x3f800000)"
        elif line == unterminated_line and count == len(texts) and len(texts[-1]) < 10:
            reasons[at] = SHORT_LAST_VALUE
        else:
            name = with_extra_operands(kernels[at], [int(text, 16) for text in texts[:count]])
            if name in seen or len(seen) < MAX_WIDE_KERNELS:
                seen.add(name)
                kernels[at] = name
            else:
                reasons[at] = f"expected at most {MAX_WIDE_KERNELS:,} distinct fourth operands"
    return fields.with_columns(
        kernel=pl.Series(kernels, dtype=pl.String), reason=pl.Series(reasons, dtype=pl.String)
    )


def _ends_in_log_prefix(block: Block) -> bool:
    """Whether the file stops within a log prefix, such as a time, like the previous line's."""
    if block.unterminated_line <= block.first_line:
        return False
    lines = block.lines(pl.Series([block.unterminated_line - 1, block.unterminated_line]))
    before, last = lines["text"].str.replace_all(r"\d", "0")
    prefix, mark, _ = before.partition("OBS|")
    return bool(mark and last and prefix.startswith(last))


def _with_bars() -> pl.Expr:
    """Each line with its bars restored, if a spreadsheet has replaced them or quoted the line."""
    text = pl.col("text")
    readings = (
        pl.when(text.str.contains(f"(?i)OBS *{mark} *({_TAGS}) *({mark}|$)")).then(
            text.str.strip_chars_end(mark).str.replace_all(mark, "|", literal=True)
        )
        for mark in ";,\t"
    )
    return pl.coalesce(*readings, text.str.extract('^"([^"]*)"$'), text)
