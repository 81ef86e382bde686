"""Control codes in text that is to be shown."""

import re

# C0 and C1 codes but tab and newline, bidi overrides, other line breaks, and lone surrogates.
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"


def spelled_out(text: str, also: str = "") -> str:
    """With each control code, and each character of `also`, written as in `\\x1b`."""
    return re.sub(f"[{_CONTROLS}{also}]", lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def without_colours(text: str) -> str:
    return re.sub("\x1b\\[[0-9;]*m", "", text) if "\x1b" in text else text
