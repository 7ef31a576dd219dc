"""What a file's path says about its run: by `--path-pattern`, or by folders such as `host=a`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Self
from urllib.parse import unquote

from ..corpus.type_names import format_in
from ..exceptions import InputError
from ..floats import F32
from ..lanes import Provenance
from ..lanes.provenance import STATED_FIELDS, field_named

_TOKEN = re.compile(r"(\{\w+\}|\*)")
# A date may contain the `-` or `_` that separates it from the next field, so it has its own regex.
_DATE = (
    r"\d{4}[-_./]?\d\d[-_./]?\d\d"
    r"(?:[T _-]\d\d(?:[-_.:]?\d\d){1,2}(?:\.\d+)?(?:Z|UTC|[+-]\d\d:?\d\d)?)?"
)
_PARTITION = re.compile(r"(\w+)=(.+)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class PathPattern:
    """Reads provenance from the end of a path, as in `{host}/{driver}/{captured_at}.obs`."""

    text: str
    _names: tuple[str, ...]
    _regex: re.Pattern[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = _TOKEN.split(text)
        names = tuple(token[1:-1] for token in parts[1::2] if token != "*")
        if not names or len(set(names)) < len(names) or re.search("[{}]", "".join(parts[::2])):
            raise InputError(
                f"expected a path pattern that names each field once, such as "
                f"'{{host}}/{{driver}}/{{captured_at}}.obs'; found {text!r}"
            )
        special = {"*": "[^/]*", "{captured_at}": f"({_DATE})"}
        parts[::2] = map(re.escape, parts[::2])
        parts[1::2] = (special.get(token, "([^/]+?)") for token in parts[1::2])
        return cls(text, names, re.compile(rf"(?:^|/){''.join(parts)}(?:\.gz|\.zst)?\Z"))

    def provenance(self, path: str) -> Provenance:
        match = self._regex.search(path)
        if match is None:
            raise InputError(f"the path does not match --path-pattern {self.text!r}")
        labels = dict(zip(self._names, match.groups(), strict=True))
        fields = {name: labels.pop(name, None) for name in STATED_FIELDS}
        return _provenance(fields, labels)


def partitions(path: str) -> tuple[Provenance, str | None]:
    """The provenance and the kernel that folders such as `host=a/kernel=sin` state.

    Spark, DuckDB and pyarrow write such folders, and leave those columns out of the files.
    """
    matches = filter(None, map(_PARTITION.fullmatch, PurePath(path).parent.parts))
    labels = {match[1]: unquote(match[2]) for match in matches if match[2] != _NULL_PARTITION}
    fields: dict[str, str] = {}
    # `device` comes before `gpu`, which then stays a label.
    for key in sorted(labels, key=lambda key: key not in STATED_FIELDS):
        if (name := field_named(key)) and name not in fields:
            fields[name] = labels.pop(key)
    if "captured_at" not in fields and {"year", "month", "day"} <= labels.keys():
        fields["captured_at"] = "-".join(labels.pop(k).zfill(2) for k in ("year", "month", "day"))
    kernel = labels.pop("kernel", None)
    return _provenance(fields, labels), kernel


def _provenance(fields: Mapping[str, str | None], labels: dict[str, str]) -> Provenance:
    """A `dtype` that names a narrow format is the run's. Any other stays a label."""
    dtype = format_in(labels.get("dtype", "")) or F32
    kept = {key: text for key, text in labels.items() if key != "dtype" or dtype == F32}
    return Provenance.from_text(fields, kept).with_dtype(dtype)
