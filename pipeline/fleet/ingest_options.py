"""The options that `ingest` and `refresh --inbox` share, checked once before any file is read."""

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
from .path_provenance import PathPattern, partitions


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
    #: Whether these are an inbox's options, which are the same for every file in every round.
    is_inbox: bool = False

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

    def for_path(self, path: str) -> tuple[Provenance, str | None]:
        """The provenance and the kernel for a file that does not state them itself."""
        in_folders, kernel = partitions(path)
        stated = in_folders.completed_by(self.defaults)
        if self.pattern:
            stated = self.pattern.provenance(path).completed_by(stated)
        return stated, kernel or self.kernel

    @property
    def corrects(self) -> bool:
        """Whether reading a known file under these options replaces its earlier runs.

        A plain `ingest` does not, since one file may stand for several drivers or labels.
        """
        return self.is_inbox or self.pattern is not None

    @cached_property
    def settings(self) -> str:
        """The hash that is stored with an arrival. A file can only grow under the same settings.

        A flag is hashed only when it is on, so adding a flag changes no stored hash. The encoding
        is left out: a log that first needs `--encoding` as it grows is still the same log.
        """
        pattern, values = self.pattern and self.pattern.text, self.reading.get("values")
        flags = sorted(self.reading.keys() - {"values", "encoding"})
        return content_id(self.defaults.to_json(), pattern, values, self.kernel, *flags)
