"""What an image block really holds, and whether the API would take it."""

import binascii
import struct
from base64 import b64decode

from turnvault.transcript.entry import Json

MAX_BASE64_BYTES = 5 * 1024 * 1024
MAX_SIDE = 8000
_MAX_TOKENS = 1600  # the API scales a larger image down
_PIXELS_PER_TOKEN = 750
_HEADER_CHARS = 256 * 1024
_MAGIC = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def image_tokens(image: Json) -> int:
    width, height = _dimensions(_decoded(_data(image)[:_HEADER_CHARS]))
    return min(width * height // _PIXELS_PER_TOKEN + 1, _MAX_TOKENS) if width else _MAX_TOKENS


def media_type_of(data: bytes) -> str | None:
    """By its first bytes. Never SVG, which can hold script."""
    found = next((name for magic, name in _MAGIC.items() if data.startswith(magic)), None)
    return None if found == "image/webp" and data[8:12] != b"WEBP" else found


def examine(image: Json) -> tuple[str | None, str | None]:
    """Why the API would refuse it, if it would, and the media type that sets it right, if one does."""
    source = image.get("source")
    if isinstance(source, dict) and source.get("type") in ("url", "file"):
        return None, None
    text = _data(image)
    if len(text) > MAX_BASE64_BYTES:
        return f"is over the limit of {MAX_BASE64_BYTES >> 20} MB", None
    data = _decoded(text)
    if (actual := media_type_of(data)) is None:
        return "is not a PNG, JPEG, GIF or WebP", None
    if max(_dimensions(data)) > MAX_SIDE:
        return f"is over the limit of {MAX_SIDE} pixels a side", None
    if image["source"].get("media_type") != actual or image["source"].get("type") != "base64":
        return f"is {actual}, but is not declared so", actual
    return None, None


def _data(image: Json) -> str:
    source = image.get("source")
    return data if isinstance(source, dict) and isinstance(data := source.get("data"), str) else ""


def _decoded(text: str) -> bytes:
    try:
        return b64decode(text, validate=True)
    except (binascii.Error, ValueError):
        return b""


def _dimensions(data: bytes) -> tuple[int, int]:
    """Zeros if the header does not say."""
    try:
        if data[12:16] == b"IHDR":
            return struct.unpack_from(">II", data, 16)
        if data.startswith(b"GIF8"):
            return struct.unpack_from("<HH", data, 6)
        position = 2
        while data.startswith(b"\xff\xd8") and data[position] == 0xFF:
            if data[position + 1] in _JPEG_FRAMES:
                height, width = struct.unpack_from(">HH", data, position + 5)
                return width, height
            position += 2 + struct.unpack_from(">H", data, position + 2)[0]
    except (struct.error, IndexError):
        pass
    return 0, 0
