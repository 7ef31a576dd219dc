"""The options that `ingest` and `refresh --inbox` share, checked once before any file is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self, Unpack, cast

from .. import corpus
from ..corpus.names import canonical_name
from ..exceptions import InputError
from ..lanes import Provenance
from ..lanes.identity import content_id
from ..lanes.provenance import STATED_FIELDS, parse_labels

_TOKEN = re.compile(r"(\{\w+\}|\*)")
# A date may contain the `-` or `_` that separates it from the next field, so it has its own regex.
_DATE = (
    r"\d{4}[-_./]?\d\d[-_./]?\d\d"
    r"(?:[T _-]\d\d(?:[-_.:]?\d\d){1,2}(?:\.\d+)?(?:Z|UTC|[+-]\d\d:?\d\d)?)?"
)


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
        return Provenance.from_text(fields, labels)


class IngestKeywords(corpus.ReadOptions, total=False):
    """The first seven, and the labels, are used for files that do not state them."""

    device: str | None
    backend: str | None
    driver: str | None
    host: str | None
    options: str | None
    subnormals: str | None
    device_profile: str | None
    labels: Mapping[str, str] | Sequence[str]
    path_pattern: str | None
    #: The kernel of a table that has no kernel column.
    kernel: str | None
    #: Whether to refuse a file that has a bad line.
    strict: bool


@dataclass(frozen=True)
class IngestOptions:
    #: Fills in the provenance that neither a file nor its path states.
    defaults: Provenance
    pattern: PathPattern | None
    #: Only the reading options that are set.
    reading: corpus.ReadOptions
    kernel: str | None
    strict: bool

    @classmethod
    def parse(
        cls, captured_at: str | datetime | None = None, **keywords: Unpack[IngestKeywords]
    ) -> Self:
        if unexpected := keywords.keys() - IngestKeywords.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {min(unexpected)!r}")
        kernel, pattern = keywords.get("kernel"), keywords.get("path_pattern")
        if kernel is not None and canonical_name(kernel) is None:
            raise InputError(f"expected a kernel's name; found {kernel!r}")
        given = {"captured_at": captured_at, **keywords}
        texts = {name: str(given[name]) for name in STATED_FIELDS if given.get(name) is not None}
        defaults = Provenance.from_text(texts, parse_labels(keywords.get("labels", ())))
        names = corpus.ReadOptions.__optional_keys__
        reading = cast(corpus.ReadOptions, {name: given[name] for name in names if given.get(name)})
        corpus.Reading(**reading)  # Raises if an option has a bad value.
        parsed = None if pattern is None else PathPattern.parse(pattern)
        return cls(defaults, parsed, reading, kernel, keywords.get("strict", False))

    @cached_property
    def settings(self) -> str:
        """The hash that is stored with an arrival. A file can only grow under the same settings.

        A flag is hashed only when it is on, so adding a flag changes no stored hash. The encoding
        is left out: a log that first needs `--encoding` as it grows is still the same log.
        """
        pattern, values = self.pattern and self.pattern.text, self.reading.get("values")
        flags = sorted(self.reading.keys() - {"values", "encoding"})
        return content_id(self.defaults.to_json(), pattern, values, self.kernel, *flags)
