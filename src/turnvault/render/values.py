"""Single values as people read them."""

import re
from datetime import datetime
from typing import Any

from turnvault.transcript.text import instant

NOTHING = "-"
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d[\d:.]*(Z|[+-]\d\d:\d\d)?")
_QUANTITY = re.compile("tokens|count|lines|total|input|output|cache|files|sessions|context|window")


def size(count: int) -> str:
    return _scaled(count, 1024, (" B", " KB", " MB", " GB", " TB"))


def short_count(count: int) -> str:
    return _scaled(count, 1000, ("", "K", "M", "B", "T"))


def cost(dollars: float | None) -> str:
    if dollars is None:
        return NOTHING
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return NOTHING
    if milliseconds < 59_950:
        return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"
    hours, minutes = divmod(round(milliseconds / 60_000), 60)
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def local_time(timestamp: str | None) -> str:
    try:
        seconds = instant(timestamp)
        return (timestamp or NOTHING) if seconds is None else f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError, OSError):
        return timestamp or NOTHING


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def tally(counts: dict[str, int]) -> str:
    """Largest first, without the zeros."""
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items(), key=lambda pair: -pair[1]) if count)


def bar(value: float, largest: float, width: int) -> str:
    if value <= 0 or largest <= 0:
        return ""
    whole, eighths = divmod(max(round(min(value / largest, 1) * width * 8), 1), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def label(key: str) -> str:
    """A field's name without the unit, which its value shows."""
    return re.sub("_(usd|ms)$", "", key).replace("_", " ").capitalize()


def by_name(key: str, value: Any) -> str:
    """Any JSON value, in the unit that its field's name implies."""
    match value:
        case None | "" | []:
            return NOTHING
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return _number(key, value)
        case list():
            return ", ".join(by_name(key, item) for item in value)
        case dict():
            return ", ".join(f"{name} {by_name(name, item)}" for name, item in value.items()) or NOTHING
    return local_time(value) if _TIMESTAMP.fullmatch(value) else str(value)


def _number(key: str, value: float) -> str:
    if key.endswith("_usd"):
        return cost(value)
    if key.endswith("_ms"):
        return duration(value)
    if {"bytes", "size"}.intersection(key.split("_")):
        return size(int(value))
    if isinstance(value, float):
        return f"{value:,.2f}".rstrip("0").rstrip(".")
    return f"{value:,}" if _QUANTITY.search(key) else str(value)


def _scaled(count: int, step: int, units: tuple[str, ...]) -> str:
    value, power = float(count), 0
    while abs(value) >= 999.5 and power < len(units) - 1:
        value, power = value / step, power + 1
    return f"{value:.{1 if power and abs(value) < 99.95 else 0}f}{units[power]}"
