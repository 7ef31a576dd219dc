"""Finding OBS records among a transcript's other text, and the fields of those that are lanes."""

import re

import polars as pl

from .. import catalogue
from ..lanes import MAX_ARITY
from .fields import VALUE_COLUMNS
from .lines import Block
from .names import with_extra_operands
from .truncation import WRAPPED

#: The tag `cut` is given here to what is left of a record that has lost its end.
IS_LANE = pl.col("tag").is_in(["gpu", "gpuop", "cut"])
MAX_WIDE_KERNELS = 2048

_TAGS = "gpu|gpuop|gpudev|meta|ulpmap|ulpmap-begin|ulpmap-end"
#: A record may follow anything but a comment's `#`. (`#12` is how Docker numbers a log's lines.)
_LOG_PREFIX = r"(?i)^(?:(?:[^#]|#\d).*?)??"
_RECORD = rf"{_LOG_PREFIX}OBS\s*\|\s*((?:{_TAGS})\s*(?:\||$))"
#: What is left of a lane whose beginning is lost.
_REMNANT = r"(?i)^[^#]*(\|\s*0x[0-9a-f]+\s*\|\s*|\bOBS gpu(op)? .* )0x[0-9a-f]+$"
_OTHER_RECORD = r"(?i)(OBS|CMD)\s*\|\s*\w+\s*\|"
#: A record that stops within its tag. At the very end of a file, less is enough to show it.
_CUT = rf"{_LOG_PREFIX}OBS\s*\|\s*(g|gp|gpuo|gpud|gpude)?$"
_CUT_AT_END = rf"{_LOG_PREFIX}(\b(?-i:O|OB|OBS)|OBS\s*[|,;\t]\s*[\w-]*)$"
#: The tag, kernel, lane and output, and three operands. The next field holds all the rest.
_MOST_FIELDS = 7
_NO_FIELDS = pl.DataFrame(
    schema={"line": pl.Int64}
    | dict.fromkeys(("kernel", "lane", *VALUE_COLUMNS, "last", "reason"), pl.String)
)
_OPERAND = re.compile("(?i)0x[0-9a-f]{1,8}")


def is_obs(block: Block) -> bool:
    return bool(block.head(block.count).select(_with_bars().str.contains(_RECORD).any()).item())


def records_in(block: Block, lines: pl.DataFrame) -> pl.DataFrame:
    """The lines that hold a `record`, with its `tag` and its fields as `f1` to `f7`."""
    text = pl.col("text")
    is_last = pl.col("line") == block.unterminated_line
    is_remnant = text.str.contains(_REMNANT) & ~text.str.contains(_OTHER_RECORD)
    is_cut = text.str.contains(_CUT)
    if block.unterminated_line:
        is_cut |= is_last & (text.str.contains(_CUT_AT_END) | _ends_in_log_prefix(block))
    parts = pl.col("record").str.strip_suffix("|").str.splitn("|", _MOST_FIELDS + 1)
    fields = {
        f"f{index}": pl.col("parts").struct[index].str.strip_chars()
        for index in range(_MOST_FIELDS + 1)
    }
    tag = pl.col("tag")
    # A device is named before its lanes, so a file that stops there has lost them.
    is_cut_header = is_last & tag.is_in(["gpudev", "ulpmap", "meta"])
    # A lost line break leaves a lane among another record's fields. Our own may quote any text.
    hides_a_lane = pl.col("record").str.contains(r"(?i)OBS\s*\|\s*gpu") & ~IS_LANE
    is_cut_header |= hides_a_lane & (tag != "ulpmap")
    return (
        lines.lazy()
        .with_columns(text=_with_bars())
        .with_columns(
            record=pl.when(text.str.contains(_RECORD))
            .then(text.str.replace(_RECORD, "${1}"))
            .when(is_remnant)
            .then(pl.lit("gpu"))
            .when(is_cut)
            .then(pl.lit("cut"))
        )
        .drop_nulls("record")
        .with_columns(parts=parts)
        .with_columns(**fields)
        .with_columns(tag=pl.col("f0").str.to_lowercase())
        .with_columns(tag=pl.when(is_cut_header).then(pl.lit("cut")).otherwise(tag))
        .collect()
    )


def lane_fields(
    records: pl.DataFrame, block: Block, wrapped: list[int], wide_kernels: set[str]
) -> pl.DataFrame:
    """The lanes' records as `FieldParser.parse` takes them, without their appended fields.

    The catalogue says where a kernel's operands end. For any other kernel, they end at the first
    field that lacks the 0x that they have.
    """
    if records.is_empty():  # As in most files. Planning the rest costs more than reading them.
        return _NO_FIELDS
    found = {name: catalogue.find(name) for name in records["f1"].drop_nulls().unique()}
    # A `gpuop` record has two operands or more, so a unary kernel's is found wanting later.
    arities = {name: max(kernel.arity, 2) for name, kernel in found.items() if kernel}
    unary = pl.col("tag") == "gpu"
    has_0x = [pl.col(f"f{index}").str.contains("^0[xX]").fill_null(False) for index in range(4, 8)]
    shown = (
        pl.when(~has_0x[0])
        .then(MAX_ARITY + 1)
        .when(~has_0x[2])
        .then(2)
        .when(~has_0x[3])
        .then(3)
        .otherwise(MAX_ARITY + 1)
    )
    known = pl.col("f1").replace_strict(arities, default=None, return_dtype=pl.Int32)
    records = records.with_columns(room=pl.when(unary).then(1).otherwise(pl.coalesce(known, shown)))
    room = pl.col("room")
    ends_in_value = pl.lit(False)
    for operands in range(1, MAX_ARITY + 1):
        ends_in_value |= (room >= operands) & pl.col(f"f{operands + 4}").is_null()
    is_last = (pl.col("line") == block.unterminated_line) & ~pl.col("text").str.ends_with("|")
    holds_another = pl.col("record").str.contains(r"(?i)OBS\s*\|")
    is_whole = pl.col("f4").is_not_null() & ~holds_another
    fields = records.select(
        "line",
        kernel="f1",
        lane="f2",
        in0_bits=pl.when(unary).then("f3").otherwise("f4"),
        in1_bits=pl.when(room > 1).then("f5"),
        in2_bits=pl.when(room > 2).then("f6"),
        extra=pl.when(room > MAX_ARITY).then("f7"),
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
    """Moves a fourth and later operands into the kernel's name, which `seen` collects."""
    kernels, reasons = fields["kernel"].to_list(), fields["reason"].to_list()
    wide = fields.with_row_index().filter(pl.col("extra").is_not_null(), pl.col("reason").is_null())
    for at, line, extra in wide.select("index", "line", "extra").iter_rows():
        texts = [text.strip() for text in extra.split("|")]
        count = next((n for n, text in enumerate(texts) if text[:2].lower() != "0x"), len(texts))
        if not (count and all(map(_OPERAND.fullmatch, texts[:count]))):
            reasons[at] = "expected a fourth operand, and any after it, as bits (0x3f800000)"
        elif line == unterminated_line and count == len(texts) and len(texts[-1]) < 10:
            reasons[at] = "the file ends in a value of under 8 digits, which may be cut short"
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
    """Whether the file stops within a prefix, such as a time, like that of the record before."""
    if block.unterminated_line <= block.first_line:
        return False
    lines = block.lines(pl.Series([block.unterminated_line - 1, block.unterminated_line]))
    before, last = lines["text"].str.replace_all(r"\d", "0")
    prefix, mark, _ = before.partition("OBS|")
    return bool(mark and last and prefix.startswith(last))


def _with_bars() -> pl.Expr:
    """Each line's text as it was before a spreadsheet changed its separators or quoted it."""
    text = pl.col("text")
    readings = (
        pl.when(text.str.contains(f"(?i)OBS *{mark} *({_TAGS}) *({mark}|$)")).then(
            text.str.strip_chars_end(mark).str.replace_all(mark, "|", literal=True)
        )
        for mark in ";,\t"
    )
    return pl.coalesce(*readings, text.str.extract('^"([^"]*)"$'), text)
