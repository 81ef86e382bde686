"""Keeping out what `forget` and `redact` removed, knowing only digests of it."""

import hashlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from typing import IO

from turnvault.archive.model import Removed, Secret
from turnvault.home.naming import session_of
from turnvault.transcript.reader import parse_line
from turnvault.transcript.rewrite import Change, rewritten, spliced, thinking_indexes

MASK = b"*"
_ANCHOR_BYTES = 3
_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([^"]+)"')
_OPEN_ESCAPE = re.compile(rb"(?<!\\)(?:\\\\)*(\\(?:u[0-9a-fA-F]{0,3})?)\Z")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(b"turnvault\0" + data).hexdigest()


def secrets_for(literal: str) -> list[Secret]:
    """One for each way in which the literal can be spelled in a file."""
    # A tool that numbers lines breaks up a key block, so its lines count by themselves too.
    parts = [line.strip() for line in literal.splitlines() if len(line.strip()) >= 20 and not line.startswith("-----")]
    spellings = {literal, *parts}
    for _ in range(2):  # in JSON, and in JSON inside JSON
        spellings |= {json.dumps(text, ensure_ascii=flag)[1:-1] for text in spellings for flag in (True, False)}
    spellings |= {text.replace("/", "\\/") for text in spellings}
    found = []
    for data in sorted(text.encode("utf-8", "replace") for text in spellings):
        middle = (len(data) - _ANCHOR_BYTES) // 2
        found.append(Secret(len(data), data[middle : middle + _ANCHOR_BYTES].hex(), middle, digest_of(data)))
    return found


class Scrubber:
    def __init__(self, removed: Removed) -> None:
        self._sessions = set(removed.sessions)
        self._secrets = [(bytes.fromhex(secret.anchor), secret) for secret in removed.secrets]
        self._secrets.sort(key=lambda pair: -pair[1].length)
        self.is_forgotten = cache(self._is_forgotten)

    def drops(self, path: str) -> bool:
        return bool(self._sessions) and self.is_forgotten(session_of(path))

    def may_change(self, path: str) -> bool:
        return bool(self._secrets or (self._sessions and path == "history.jsonl"))

    def mask(self, data: bytes, is_json: bool = False) -> bytes:
        """The same length. In JSON an escape that a match begins inside is masked whole, so the line stays valid."""
        masked = None
        for anchor, secret in self._secrets:
            found = data.find(anchor, secret.anchor_offset)
            while found >= 0:
                start = found - secret.anchor_offset
                end = start + secret.length
                if digest_of(data[start:end]) == secret.digest:
                    masked = masked or bytearray(data)
                    if is_json and (escape := _OPEN_ESCAPE.search(data[max(start - 64, 0) : start])):
                        start -= len(escape[1])
                    masked[start:end] = MASK * (end - start)
                found = data.find(anchor, found + 1)
        return bytes(masked) if masked else data

    def changes(self, path: str, stream: IO[bytes]) -> Iterator[tuple[int, bytes, bytes]]:
        """The offset, old bytes and new bytes of each stretch that must change. The two have one length."""
        stream.seek(0)
        if not path.endswith((".jsonl", ".jsonl.bak", ".jsonl.record")):
            data = stream.read()
            if (masked := self.mask(data)) != data:
                yield 0, data, masked
            return
        offset, is_tainted = 0, False
        for line in stream:
            new = self.mask(line, is_json=True)
            if path == "history.jsonl":
                new = self._unless_forgotten(new)
            elif new != line or is_tainted:
                new, is_tainted = _without_stale_thinking(new, is_tainted, new != line)
            if new != line:
                yield offset, line, new
            offset += len(line)

    def scrubbed(self, path: str, stream: IO[bytes]) -> IO[bytes] | None:
        """A clean copy, or None if the stream is clean."""
        if not self.may_change(path) or not any(self.changes(path, stream)):
            return None
        copy = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
        stream.seek(0)
        shutil.copyfileobj(stream, copy)
        overwrite(copy, list(self.changes(path, copy)))
        return copy

    def _is_forgotten(self, session_id: str | None) -> bool:
        return session_id is not None and digest_of(session_id.encode("utf-8", "replace")) in self._sessions

    def _unless_forgotten(self, line: bytes) -> bytes:
        found = _SESSION_ID.search(line)
        if found and self.is_forgotten(found[1].decode("utf-8", "replace")):
            return b" " * len(body := line.rstrip(b"\r\n")) + line[len(body) :]
        return line


def overwrite(file: IO[bytes], changes: Iterable[tuple[int, bytes, bytes]]) -> None:
    """Write each change in place, if the old bytes are still there. An appending writer loses nothing by it."""
    for offset, old, new in changes:
        file.seek(offset)
        if file.read(len(old)) == old:
            file.seek(offset)
            file.write(new)
    file.flush()


def _without_stale_thinking(line: bytes, is_tainted: bool, was_masked: bool) -> tuple[bytes, bool]:
    """Thinking is signed against all before it, so a mask voids it until a compaction starts afresh."""
    for record in parse_line(0, len(line), line, 0).records:
        entry = record.entry
        is_tainted |= was_masked and (entry.is_turn or entry.type in ("attachment", "system"))
        kept = entry.compact_metadata
        if entry.is_boundary and not (kept and (kept.preserved_segment or kept.preserved_messages)):
            is_tainted = False
        if is_tainted and (indexes := thinking_indexes(record)):
            new = rewritten(record.raw, Change({index: [] for index in indexes}))
            line = min(line, spliced(line, 0, record, new, pad=True), key=lambda each: (len(each), each == line))
    return line, is_tainted
