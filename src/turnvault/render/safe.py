"""Untrusted text made harmless for a terminal or a spreadsheet."""

import re

# C0 and C1 codes but tab and newline, bidi marks and overrides, other line breaks, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def plain(text: str) -> str:
    """`text` with each control code and bidi override spelled out, as in `\\x1b`. Tabs and newlines stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def plain_line(text: str) -> str:
    return " ".join(plain(text).split())


def spreadsheet_cell(value: object) -> object:
    """A leading apostrophe makes a spreadsheet take a cell as text."""
    if not isinstance(value, str):
        return value
    text = plain_line(value)
    # Where the list separator is `;`, the text after one starts a cell of its own.
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in text.split(";"))
