"""Bringing the index up to date. Any number of processes may do so at once, and any of them may be killed."""

import msgspec

from turnvault.catalog.digest import Checkpoint, Digester, Segment
from turnvault.catalog.index import Index
from turnvault.catalog.sources import Source
from turnvault.errors import ArchiveError

Job = tuple[Source, int]  # a file and its project's key
_BATCH_BYTES = 24 * 1024 * 1024
_pack = msgspec.msgpack.Encoder().encode


class _Update(msgspec.Struct):
    """A step for one file. It applies only if the index still holds the checkpoint that it started from."""

    key: int
    project: int
    expected: bytes | None
    segments: list[Segment]
    checkpoint: bytes = b""
    facts: bytes = b""
    is_whole: bool = False
    stamp: str | None = None


def index_files(index: Index, jobs: list[Job]) -> list[int]:
    """Returns the keys of the files that cannot be read."""
    index.allow_readers_while_writing()
    batch, failed = _Batch(index), []
    for source, project in jobs:
        try:
            batch.read(source, project)
        except (OSError, ArchiveError):
            failed.append(source.key)
    batch.write()
    return failed


class _Batch:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._updates: list[_Update] = []
        self._bytes = 0

    def read(self, source: Source, project: int) -> None:
        stamp, expected = source.stamp(), self._checkpoint(source.key)
        if stamp is not None and self._index.stamps_and_facts([source.key]).get(source.key, (None,))[0] == stamp:
            return  # another process got there first
        known = msgspec.msgpack.decode(expected, type=Checkpoint) if expected else None
        with source.open() as stream:
            digester = Digester(source, stream, known)
            update = _Update(source.key, project, expected, [])
            for segment in digester.segments():
                update.segments.append(segment)
                self._bytes += segment.end - segment.start + len(segment.stores["outputs"].text)
                if digester.is_done or self._bytes >= _BATCH_BYTES:
                    update.checkpoint, update.facts = _pack(digester.checkpoint), _pack(digester.facts)
                    update.is_whole, update.stamp = digester.is_done, stamp
                    self._updates.append(update)
                    update = _Update(source.key, project, update.checkpoint, [])
                if self._bytes >= _BATCH_BYTES:
                    self.write()

    def write(self) -> None:
        if self._updates:
            with self._index.transaction("IMMEDIATE"):
                for update in self._updates:
                    if self._checkpoint(update.key) == update.expected:
                        self._apply(update)
        self._updates, self._bytes = [], 0

    def _checkpoint(self, key: int) -> bytes | None:
        row = self._index.db.execute("SELECT checkpoint FROM checkpoints WHERE key = ?", (key,)).fetchone()
        return bytes(row[0]) if row else None

    def _apply(self, update: _Update) -> None:
        execute = self._index.db.execute
        self._index.drop_segments(update.key, update.segments[0].start)
        execute("REPLACE INTO checkpoints VALUES (?, ?)", (update.key, update.checkpoint))
        execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?)",
            (update.key, update.project, update.is_whole, update.stamp, update.facts),
        )
        for segment in update.segments:
            row = (update.key, segment.start, segment.end, segment.turns_before)
            number = execute("INSERT INTO segments VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
            keys, bundles, responses = segment.packed_usage()
            execute("INSERT INTO offsets VALUES (?, ?)", (number, segment.turn_offsets))
            execute("INSERT INTO spends VALUES (?, ?, ?)", (number, keys, bundles))
            execute("INSERT INTO responses VALUES (?, ?)", (number, responses))
            for name, store in segment.stores.items():
                if store.text:
                    execute(f"INSERT INTO {name} VALUES (?, ?, ?)", (number, store.spots, store.text))
