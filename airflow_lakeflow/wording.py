"""Numbers, lists and times as sentences and reports spell them."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from difflib import get_close_matches

_NAMED = 3


def count(number: float, noun: str) -> str:
    """`1 job`, `1,200 jobs`, `2 waves`."""
    return f"{figure(number)} {noun}{'s' * (number != 1)}"


def figure(number: float) -> str:
    """With thousands set apart, and with decimals only where a small number has them."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.2f}".rstrip("0").rstrip(".")


def joined(parts: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def listed(names: Sequence[str]) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    return first_few(names, _NAMED) if len(names) > _NAMED else joined(names)


def first_few(items: Sequence[object], shown: int) -> str:
    """`a, b, c`, or `a, b, c and 4 more`."""
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return ", ".join(map(str, items[:shown])) + more


def utc_text(moment: datetime) -> str:
    """`2027-03-14T07:30:00Z`."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def read_time(text: str) -> datetime:
    """An ISO 8601 date or time, in UTC unless it has an offset. Raises `ValueError`."""
    time = datetime.fromisoformat(text.strip().upper().removesuffix("UTC").rstrip())
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def duration(seconds: float) -> str:
    """A measured time, short enough for a table: `0.4s`, `12s`, `3m 05s`, `2h 10m`."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{round(seconds, 1 if seconds < 10 else 0):g}s"


def length_text(seconds: float) -> str:
    """A measured time, rounded for a sentence: `45 seconds`, `12 minutes`, `2.5 hours`."""
    if seconds < 120:
        return count(round(seconds), "second")
    return count(round(seconds / 60), "minute") if seconds < 7200 else count(round(seconds / 3600, 1), "hour")


def price(amount: float) -> str:
    """A unit price, with at least two decimals: `0.40`, `0.055`."""
    text = f"{amount:,.6f}"
    return text[:-4] + text[-4:].rstrip("0")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known name, with a leading space, or ""."""
    near = get_close_matches(name, list(known), n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
