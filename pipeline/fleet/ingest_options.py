"""The options that `ingest` and `refresh --inbox` share, checked once before any file is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self, Unpack, cast

from .. import corpus
from ..catalogue.definitions import Definitions
from ..corpus.names import canonical_name
from ..exceptions import InputError
from ..floats import format_named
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
    #: Only the reading options that are set, apart from `define`.
    reading: corpus.ReadOptions
    #: What `define` gave. Its files are read only once, since a worker may not see them.
    definitions: Definitions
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
        given = {"captured_at": captured_at, **keywords}
        texts = {name: str(given[name]) for name in STATED_FIELDS if given.get(name) is not None}
        defaults = Provenance.from_text(texts, parse_labels(keywords.get("labels", ())))
        names = corpus.ReadOptions.__optional_keys__
        reading = cast(corpus.ReadOptions, {name: given[name] for name in names if given.get(name)})
        catalogue = corpus.Reading(**reading).catalogue  # Raises if an option has a bad value.
        reading.pop("define", None)
        if given.get("dtype") is not None:
            reading["dtype"] = format_named(given["dtype"]).name
        if kernel is not None and canonical_name(kernel, catalogue) is None:
            raise InputError(f"expected a kernel's name; found {kernel!r}")
        parsed = None if pattern is None else PathPattern.parse(pattern)
        definitions = tuple(sorted(catalogue.definitions))
        return cls(defaults, parsed, reading, definitions, kernel, keywords.get("strict", False))

    def for_path(self, path: str) -> tuple[Provenance, str | None]:
        """The provenance and the kernel for a file that does not state them itself."""
        in_folders, kernel = partitions(path)
        stated = in_folders.completed_by(self.defaults)
        if self.pattern:
            stated = self.pattern.provenance(path).completed_by(stated)
        return stated, kernel or self.kernel

    def reading_for(self, in_path: Provenance) -> corpus.ReadOptions:
        """The reading options, with the dtype that a file's path may state."""
        stated, given = in_path.dtype, self.reading.get("dtype")
        if stated and given not in (None, stated):
            raise InputError(f"its path says {stated}, and --dtype asks for {given}")
        return self.reading | {"dtype": stated} if stated else self.reading

    @property
    def corrects(self) -> bool:
        """Whether reading a known file under these options replaces its earlier runs.

        A plain `ingest` does not, since one file may stand for several drivers or labels.
        """
        return self.is_inbox or self.pattern is not None

    @cached_property
    def settings(self) -> str:
        """The hash that is stored with an arrival. A file can only grow under the same settings.

        An option is hashed only when it is set, so adding one changes no stored hash. The encoding
        is left out: a log that first needs `--encoding` as it grows is still the same log.
        """
        pattern, values = self.pattern and self.pattern.text, self.reading.get("values")
        flags = sorted(self.reading.keys() - {"values", "encoding", "dtype"})
        dtype = [["dtype", self.reading["dtype"]]] if "dtype" in self.reading else []
        defined = [["define", *each] for each in self.definitions]
        stated = self.defaults.to_json()
        return content_id(stated, pattern, values, self.kernel, *flags, *dtype, *defined)
