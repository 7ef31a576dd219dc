"""Moments and durations, as people write them in options, columns and file names."""

import re
from datetime import UTC, datetime, timedelta

from ..exceptions import InputError

# File names cannot hold colons everywhere, so a time's fields may also be separated by - _ or ..
_MOMENT = re.compile(
    r"(\d{4})[-_./]?(\d\d)[-_./]?(\d\d)"
    r"(?:[T _-](\d\d)[-_.:]?(\d\d)(?:[-_.:]?(\d\d)(\.\d+)?)?\s?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d+\.?\d*)([smhd])", re.ASCII)


def parse_moment(text: str) -> datetime:
    """A date, year first, with a time and a zone if they are known. With no zone it is UTC.

    Seconds or milliseconds since 1970 are accepted too: pandas writes the latter in JSON.
    """
    if re.fullmatch(r"1[0-9]{9}([0-9]{3})?", digits := text.strip()):
        return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(digits.ljust(13, "0")))
    if match := _MOMENT.fullmatch(text.strip()):
        year, month, day, hour, minute, second = (part or "00" for part in match.groups()[:6])
        zone = (match[8] or "Z").upper().replace("UTC", "Z")
        try:
            iso = f"{year}-{month}-{day}T{hour}:{minute}:{second}{match[7] or ''}{zone}"
            return datetime.fromisoformat(iso).astimezone(UTC)
        except (ValueError, OverflowError):
            pass
    raise InputError(
        f"expected a date with its year first, such as 2026-03-01 or 2026-03-01T14:30:00Z; "
        f"found {text!r}"
    )


def is_in_future(moment: datetime) -> bool:
    """Whether a clock must have been wrong. A day is allowed for a local time with no zone."""
    return moment > datetime.now(UTC) + timedelta(days=1)


def moment_text(moment: datetime) -> str:
    """`2026-03-01 14:30` in UTC, or only the date if the time is midnight."""
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def duration_text(duration: timedelta) -> str:
    """`3d4h`, `5h` or `12m`, as `parse_duration` reads them."""
    hours, minutes = divmod(max(round(duration.total_seconds() / 60), 0), 60)
    days, hours = divmod(hours, 24)
    return (
        f"{days}d{hours}h".replace("d0h", "d") if days else f"{hours}h" if hours else f"{minutes}m"
    )


def parse_duration(duration: str | float) -> float:
    """Seconds, from a number of them or from text such as `90s`, `15m` or `1h30m`."""
    text = str(duration).strip().lower()
    text += "s" * bool(re.fullmatch(r"[\d.]+", text))
    if not text or _PART.sub("", text):
        raise InputError(f"expected a duration such as 90s, 15m, 2h or 1d; found {duration!r}")
    return sum(float(count) * _SECONDS[unit] for count, unit in _PART.findall(text))
