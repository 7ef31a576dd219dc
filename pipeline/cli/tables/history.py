"""The tables of `history`."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from ...wording import plural
from ..layout import Narrowing
from ..options import Format
from ..output import print_heading, print_records, print_rows, print_sentences, with_short_times

_IDS = ("run_id", "previous_run_id", "other_run_id", "last_time", "previous_time", "other_time")
_WHERE = ("device", "variant", "hosts", "other_device", "other_variant", "devices", "drivers")
_OF_SCORES = Narrowing(
    spare=(*_IDS, "time", "mean_ulp", "coverage", "lanes", "diverged", "step"),
    wrapping=(*_WHERE, "driver"),
)
_OF_OTHERS = Narrowing(below=["differing_kernels"], spare=_IDS, wrapping=_WHERE)


def print_questions(questions: Mapping[str, str], form: Format) -> None:
    print_records(("question", "row"), list(questions.items()), form, Narrowing(wrapping=["row"]))


def print_answer(question: str, rows: pl.DataFrame, limit: int | None, form: Format) -> None:
    """The last line is about all the rows, and not only those that are shown."""
    shown = rows.slice(0, limit)
    if form is Format.TABLE and {"host", "hosts"} <= {*rows.columns}:
        shown = shown.drop("host")
    if form is not Format.TABLE or len(shown):
        narrowing = _OF_SCORES if question.startswith("across_") else _OF_OTHERS
        print_rows(with_short_times(shown.to_arrow(), form), form, narrowing, hide_empty=True)
    if len(shown) < len(rows):
        print_heading([f"\nthe first {len(shown):,} of {len(rows):,} rows (see --limit)"], form)
    if form is Format.TABLE:
        print_sentences(_conclusion(question, rows))


def _conclusion(question: str, rows: pl.DataFrame) -> str:
    match question:
        case "regressions":
            verdicts = Counter(rows["verdict"])
            regressions = plural(verdicts.pop("regression", 0), "regression")
            if mixed := verdicts.pop("mixed", 0):
                regressions += f", and {plural(mixed, 'mixed change')} with some inputs worse"
            if nans := int(rows["new_incomparable"].sum()):
                regressions += f". A NaN against a number is new on {plural(nans, 'input')}"
            others = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
            return f"{regressions}. The other changes: {others}." if others else f"{regressions}."
        case "first_change":
            return f"{plural(len(rows), 'change')} to the output for an input."
        case "agreement":
            agree = Counter(rows["agree"])
            return (
                f"Of {plural(len(rows), 'pair')}: {agree[True]:,} with the same bits, "
                f"{agree[False]:,} with different bits, {agree[None]:,} with no input in common."
            )
        case "agreement_groups":
            return f"The latest runs form {plural(len(rows), 'group')} of equal results."
        case "odd_one_out":
            return f"{plural(len(rows), 'case')} of one against all the others."
        case "nondeterminism":
            return f"{plural(len(rows), 'case')} of a kernel with two outputs for one input."
    return _largest_distance(rows)


def _largest_distance(rows: pl.DataFrame) -> str:
    measured = rows.drop_nulls("max_ulp")
    if measured.is_empty():
        return "No row has a distance."
    worst = measured.sort("max_ulp", "max_error", descending=True, maintain_order=True).row(
        0, named=True
    )
    where = ", ".join(filter(None, (worst[n] for n in ("device", "variant", "driver", "host"))))
    sentence = f"The largest distance is {worst['max_ulp']:,} ulp, in {worst['kernel']} ({where})."
    if not worst["max_ulp"]:
        sentence = "Every distance is 0 ulp. That ignores integer kernels and the sign of a zero."
    if with_nans := int((rows["incomparable"] > 0).sum()):
        sentence += f" There are incomparable lanes in {plural(with_nans, 'row')}."
    return sentence
