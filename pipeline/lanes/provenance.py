"""Where a run's lanes came from."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any, Self

from ..catalogue import Catalogue, definitions
from ..exceptions import InputError
from ..floats import F32, FORMATS, FloatFormat
from .times import parse_moment

REFERENCE = "reference"

#: The fields that a column, an option or a part of a path may state. Any other name is a label.
STATED_FIELDS = (
    "backend", "device", "device_type", "driver", "api", "language", "options", "width", "host",
    "captured_at", "subnormals", "device_profile",
)  # fmt: skip

#: What else people call those fields, in lower case and without punctuation.
OTHER_NAMES = {
    **dict.fromkeys(("hostname", "machine"), "host"),
    **dict.fromkeys(("gpu", "gpuname", "devicename"), "device"),
    "driverversion": "driver",
    **dict.fromkeys(("date", "capturedate"), "captured_at"),
}

#: The capabilities that a device may declare, and the allowed values of each.
DECLARATIONS = {
    "subnormals": ("supported", "unsupported"),
    "device_profile": ("full", "embedded"),
}

MAX_RUNS_IN_A_FILE = 256

#: A mapping that can be hashed, in order of its keys.
Pairs = tuple[tuple[str, str], ...]

_MAPPINGS = ("labels", "failures", "definitions")
_BRACKETS = re.compile(r" \(([^()]+)\)\Z")
_VERSION = re.compile(r"[0-9]\.[0-9]")
_COUNTS = ("width", "launch_size")
_SUPPORT_WORDS = {
    **dict.fromkeys(("yes", "true", "1"), "supported"),
    **dict.fromkeys(("no", "false", "0"), "unsupported"),
}


@dataclass(frozen=True)
class Provenance:
    """The device and settings of a run. None means unknown. Every field is part of the run's id."""

    backend: str | None = None
    device: str | None = None
    device_type: str | None = None
    driver: str | None = None
    api: str | None = None
    language: str | None = None
    compiler: str | None = None
    options: str | None = None
    width: int | None = None
    #: Work-items in each group.
    launch_size: int | None = None
    #: `standard`, `native`, or `user` for the user's own source.
    form: str | None = None
    source_hash: str | None = None
    host: str | None = None
    captured_at: datetime | None = None
    labels: Pairs = ()
    #: Whether the device declares that it keeps float32 subnormals. In OpenCL, CL_FP_DENORM.
    subnormals: str | None = None
    #: The profile of its specification that the device declares. In OpenCL, CL_DEVICE_PROFILE.
    device_profile: str | None = None
    #: The user's own code, if that is what ran.
    source: str | None = field(default=None, repr=False)
    #: Why each kernel that was asked for is missing.
    failures: Pairs = field(default=(), repr=False)
    #: The name of the format of the operands and outputs. It is None for float32.
    dtype: str | None = None
    #: The text of each of the user's own kernels, by name.
    definitions: Pairs = field(default=(), repr=False)
    #: `f32` if the device computed a narrow format's results in float32, and then rounded them.
    computed_in: str | None = None

    @property
    def catalogue(self) -> Catalogue:
        """What the names of the run's kernels mean."""
        return Catalogue(FORMATS[self.dtype or F32.name], self.definitions)

    def with_catalogue(self, catalogue: Catalogue) -> Self:
        defined = replace(self, definitions=_pairs(dict(catalogue.definitions)))
        return defined.with_dtype(catalogue.dtype)

    def with_dtype(self, dtype: FloatFormat) -> Self:
        return replace(self, dtype=None if dtype == F32 else dtype.name)

    def with_definitions(self, given: Pairs, kernels: Collection[str]) -> Self:
        """Add what `--define` gives. Refuse to change the meaning of one of the run's `kernels`."""
        own, shipped = dict(self.definitions), Catalogue(self.catalogue.dtype)
        # Only ulpmap states a form, and it ran or computed the shipped kernel of each other name.
        is_ours = self.form is not None or self.kind == REFERENCE
        for name, text in given:
            if name in kernels and own.get(name, text) != text:
                found = f"is defined as {own[name]!r}"
            elif name in kernels and name not in own and is_ours and shipped.get(name):
                found = "is the shipped kernel"
            else:
                continue
            raise InputError(
                f"its {name} {found}, and --define gives {text!r}: leave that definition out"
            )
        return replace(self, definitions=_pairs(dict(given) | own))

    def of_kernels(self, names: Collection[str]) -> Self:
        """Without the definitions of other kernels, which should not change a run's id."""
        return replace(self, definitions=tuple(d for d in self.definitions if d[0] in names))

    @classmethod
    def of_reference(cls, method: str) -> Self:
        return cls(backend=REFERENCE, device=method, device_type=REFERENCE)

    @classmethod
    def from_text(
        cls, stated: Mapping[str, str | None], labels: Mapping[str, str] | None = None
    ) -> Self:
        """Parse the `STATED_FIELDS` from text, as found in options, columns and paths."""
        values: dict[str, Any] = {name: text for name, text in stated.items() if text is not None}
        for name in values.keys() & {"backend", "device_type", "api", "language"}:
            values[name] = values[name].lower()
        for name in values.keys() & DECLARATIONS.keys():
            values[name] = _declared(name, values[name])
        if "captured_at" in values:
            values["captured_at"] = parse_moment(values["captured_at"])
        if "width" in values:
            if values["width"] not in map(str, range(1, 1025)):
                raise InputError(f"expected a vector width; found {values['width']!r}")
            values["width"] = int(values["width"])
        return cls(**values, labels=_pairs(labels or {}))

    @classmethod
    def from_json(cls, stated: Mapping[str, Any]) -> Self:
        """The inverse of `to_json`. Raises ValueError on anything else."""
        values = dict(stated)
        for name, value in values.items():
            expected = dict if name in _MAPPINGS else int if name in _COUNTS else str
            if name not in _FIELDS or type(value) is not expected:
                raise ValueError(f"unexpected provenance field {name!r} with value {value!r}")
            if name in DECLARATIONS and value not in DECLARATIONS[name]:
                raise ValueError(f"expected {name} to be one of {DECLARATIONS[name]}: {value!r}")
        if not 1 <= values.get("width", 1) <= 1024:
            raise ValueError(f"expected a vector width; found {values['width']}")
        if "dtype" in values and values["dtype"] not in FORMATS.keys() - {F32.name}:
            raise ValueError(f"expected the name of a narrow format; found {values['dtype']!r}")
        values |= {name: _pairs(values.get(name, {})) for name in _MAPPINGS}
        try:
            if "captured_at" in values:
                values["captured_at"] = parse_moment(values["captured_at"])
            values["definitions"] = definitions.checked(values["definitions"])
        except InputError as error:
            raise ValueError(error) from None
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        """Only the stated fields, so that a field added later changes no existing run's id."""
        stated = vars(self) | {name: dict(getattr(self, name)) or None for name in _MAPPINGS}
        if self.captured_at:
            stated["captured_at"] = self.captured_at.astimezone(UTC).isoformat()
        return {name: value for name, value in stated.items() if value is not None}

    def completed_by(self, other: Self) -> Self:
        """Fill in the missing fields and labels from `other`."""
        lacking = {name: value for name, value in vars(other).items() if vars(self)[name] is None}
        for name in ("labels", "definitions"):
            lacking[name] = _pairs(dict(vars(other)[name] + vars(self)[name]))
        return replace(self, **lacking)

    def contradicted_by(self, other: Self) -> list[str]:
        """The fields and labels that both state, but differently."""
        ours, theirs = (dict(side.labels) | vars(side) for side in (self, other))
        stated = (name for name in theirs if name not in _MAPPINGS and theirs[name] is not None)
        return [name for name in stated if ours.get(name) not in (None, theirs[name])]

    @property
    def kind(self) -> str:
        return REFERENCE if self.backend == REFERENCE else "device"

    @property
    def model(self) -> str | None:
        """The device's name, without the versions that Mesa's drivers list in brackets after it.

        sql/macros/device_model.sql computes the same, and a test holds the two equal.
        """
        return self.device and _BRACKETS.sub(_without_versions, self.device)

    @property
    def driver_or_name(self) -> str | None:
        """The driver or, if none is stated, a device's name that has versions in it."""
        return self.driver or (None if self.device == self.model else self.device)

    @property
    def variant(self) -> str:
        """The backend and each setting that is not the default, in words."""
        defined = "\n".join(f"{name}={text}" for name, text in self.definitions)
        parts = [
            self.backend,
            self.api if self.api != self.backend else None,
            self.options,
            f"width {self.width}" if self.width not in (None, 1) else None,
            self.form if self.form != "standard" else None,
            self.source and f"source {_digest(self.source)}",
            self.dtype,
            self.computed_in and f"via {self.computed_in}",
            defined and f"definitions {_digest(defined)}",
        ]
        return ", ".join(filter(None, parts))

    def is_same_device(self, other: Self) -> bool:
        named = self.kind == "device" and self.device is not None
        return named and (self.backend, self.model) == (other.backend, other.model)

    def __str__(self) -> str:
        if self.kind == REFERENCE:
            return f"reference ({', '.join(filter(None, [self.device, self.dtype]))})"
        details = [
            self.backend,
            self.device_type,
            self.driver and f"driver {self.driver}",
            self.options and f"options {self.options}",
            f"width {self.width}" if self.width else None,
            {"native": "native forms", "user": "user's source"}.get(self.form or ""),
            self.dtype,
            self.computed_in and f"via {self.computed_in}",
        ]
        known = ", ".join(filter(None, details))
        return (self.device or "device not stated") + (f" ({known})" if known else "")


_FIELDS = {field.name for field in fields(Provenance)}


def field_named(name: str) -> str | None:
    """Which of the `STATED_FIELDS` a name such as `Driver version` means."""
    word = re.sub(r"[\W_]+", "", name.lower())
    return OTHER_NAMES.get(word) or next(
        (f for f in STATED_FIELDS if f.replace("_", "") == word), None
    )


def parse_labels(labels: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    """Read labels from a mapping, or from texts of the form `key=value`."""
    if isinstance(labels, Mapping):
        return {key: str(value) for key, value in labels.items()}
    parsed: dict[str, str] = {}
    for label in [labels] if isinstance(labels, str) else labels:
        key, equals, value = label.partition("=")
        if not key or not equals or parsed.setdefault(key, value) != value:
            raise InputError(f"expected a label as key=value, with each key once; found {label!r}")
    return parsed


def _digest(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:8]


def _declared(name: str, text: str) -> str:
    """Normalise a value of `DECLARATIONS`. clinfo's Yes, No and FULL_PROFILE are accepted too."""
    word = text.strip().lower().removesuffix("_profile")
    if name == "subnormals":
        word = _SUPPORT_WORDS.get(word, word)
    if word not in DECLARATIONS[name]:
        raise InputError(f"expected {name} to be {' or '.join(DECLARATIONS[name])}; found {text!r}")
    return word


def _without_versions(brackets: re.Match[str]) -> str:
    kept = ", ".join(item for item in brackets[1].split(", ") if not _VERSION.search(item))
    return kept and f" ({kept})"


def _pairs(mapping: Mapping[str, object]) -> Pairs:
    return tuple(sorted((key, str(value)) for key, value in mapping.items()))
