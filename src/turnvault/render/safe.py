"""Untrusted text made harmless for a terminal or a spreadsheet."""

from turnvault.transcript.controls import spelled_out

_BIDI_MARKS = "\u061c\u200e\u200f"  # a document keeps these, but in a terminal they can reorder a row
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def plain(text: str) -> str:
    """`text` with each control code and bidi override spelled out, as in `\\x1b`. Tabs and newlines stay."""
    return spelled_out(text, _BIDI_MARKS)


def plain_line(text: str) -> str:
    return " ".join(plain(text).split())


def spreadsheet_cell(value: object) -> object:
    """A leading apostrophe makes a spreadsheet take a cell as text."""
    if not isinstance(value, str):
        return value
    text = plain_line(value)
    # Where the list separator is `;`, the text after one starts a cell of its own.
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part for part in text.split(";"))
