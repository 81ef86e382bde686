"""Facts, turns and candidates of transcripts: from the index while it works, and by reading the files otherwise."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from turnvault.catalog.index import Index, delete_index, is_damage
from turnvault.catalog.sources import MAX_SIDECAR_BYTES, Source, key_of
from turnvault.catalog.stores import Probe, Spot
from turnvault.errors import ArchiveError, FormatError
from turnvault.home.places import Places
from turnvault.transcript.facts import Facts
from turnvault.transcript.reader import Record, read_lines, read_records, record_at

T = TypeVar("T")

LAST_TURN = 2**62
_INDEX_FAULTS = (sqlite3.Error, OSError, msgspec.DecodeError)
_unpack_facts = msgspec.msgpack.Decoder(Facts).decode


class Transcript:
    """One file of a session: its own transcript, a subagent's, or a spilled tool output."""

    def __init__(
        self, library: "Library", source: Source, project: str, session_id: str, agent_id: str | None = None
    ) -> None:
        self.library, self.source = library, source
        self.project, self.session_id, self.agent_id = project, session_id, agent_id
        self.is_loaded = False
        self.failure: str | None = None
        self.known_facts: Facts | bytes | None = None

    @property
    def facts(self) -> Facts:
        if not isinstance(self.known_facts, Facts):
            self.known_facts = self.library.facts_of(self)
        return self.known_facts

    def records(self, offset: int = 0, turns_before: int = 0) -> Iterator[Record]:
        try:
            with self.source.open() as stream:
                yield from read_records(stream, offset, turns_before)
        except (OSError, ArchiveError) as error:
            self.fail(error)

    def records_from(self, first: int) -> Iterator[Record]:
        """From turn `first` on, with the entries between the turns."""
        if first > max(self.facts.turns, 1):
            return
        offset = self.library.ask(lambda index: index.turn_offset(self.source.key, first)) if first > 1 else None
        records = self.records(offset, first - 1) if offset else self.records()
        yield from (record for record in records if record.n >= first or first <= 1)

    def turns(self, first: int = 1, last: int = LAST_TURN) -> Iterator[Record]:
        for record in self.records_from(first):
            if record.entry.is_turn and record.n <= last:
                yield record
            if record.n >= last:
                return

    def records_at(self, spots: Iterable[Spot] | None) -> Iterator[Record]:
        """The records at `spots` in file order, or all of them if the index could not say."""
        if spots is None:
            yield from self.records()
        elif ordered := sorted(spots):
            try:
                with self.source.open() as stream:
                    yield from filter(None, (record_at(stream, *spot) for spot in ordered))
            except (OSError, ArchiveError) as error:
                self.fail(error)

    def candidates(self, probe: Probe) -> Iterator[Record]:
        return self.records_at(self.library.locate([self], [probe])[0].get(self.source.key))

    def content(self) -> bytes:
        """The bytes of a file that is not made of entries."""
        try:
            with self.source.open() as stream:
                return stream.read(MAX_SIDECAR_BYTES)
        except (OSError, ArchiveError) as error:
            self.fail(error)
            return b""

    def require_entries(self) -> None:
        facts = self.facts
        if self.failure:
            raise FormatError(self.failure)
        if facts.is_unreadable:
            causes = "; ".join(facts.warnings) or (
                "a transcript is UTF-8 with one JSON object on each line. "
                "If it was re-indented, `jq -c . FILE` gives the lines back"
            )
            raise FormatError(f"None of the {facts.lines} lines of {self.source.name} is an entry: {causes}.")

    def fail(self, error: Exception) -> None:
        self.failure = f"{self.source.name}: cannot be read ({getattr(error, 'strerror', None) or error})"
        self.library.warn(self.failure)


class Library:
    def __init__(self, places: Places, use_index: bool, warn: Callable[[str], None]) -> None:
        self.path = os.path.join(places.cache, "index.sqlite")
        self.warn = warn
        self.uses_index = use_index
        self._index: Index | None = None
        self._loaded: list[Transcript] = []
        self._was_rebuilt = False

    def close(self) -> None:
        if self._index:
            self._index.db.close()
            self._index = None

    def use_private_index(self) -> None:
        """For work that cannot be done by scanning, when the real index is off or unusable."""
        self.close()
        self.path, self.uses_index = "", True

    def ask(self, question: Callable[[Index], T]) -> T | None:
        """The index's answer, or None if there is no usable index. A damaged one is rebuilt, once."""
        while self.uses_index:
            try:
                if self._index is None:
                    self._index = Index(self.path)
                    self._refresh(self._index, self._loaded)
                return question(self._index)
            except _INDEX_FAULTS as error:
                self._give_up_or_rebuild(error)
        return None

    def load(self, transcripts: Iterable[Transcript]) -> None:
        """Bring the index up to date for these files, all at once."""
        if fresh := [transcript for transcript in transcripts if not transcript.is_loaded]:
            self.ask(lambda index: self._refresh(index, fresh))
            self._loaded += fresh
            for transcript in fresh:
                transcript.is_loaded = True

    def facts_of(self, transcript: Transcript) -> Facts:
        self.load([transcript])
        facts = self.ask(lambda _: _unpack_facts(known) if isinstance(known := transcript.known_facts, bytes) else None)
        facts = facts or self._scan(transcript)
        for warning in facts.warnings:
            self.warn(f"{transcript.source.name}: {warning}")
        return facts

    def locate(self, transcripts: list[Transcript], probes: list[Probe]) -> list[dict[int, set[Spot]]]:
        """For each probe, the candidates by source key. A file that is left out must be read whole."""
        self.load(transcripts)
        keys = [transcript.source.key for transcript in transcripts if transcript.known_facts is not None]
        return self.ask(lambda index: index.locate(keys, probes)) or [{} for _ in probes]

    def _refresh(self, index: Index, transcripts: list[Transcript]) -> None:
        known = index.stamps_and_facts(transcript.source.key for transcript in transcripts)
        stale = []
        for transcript in transcripts:
            stamp, facts = known.get(transcript.source.key, (None, None))
            if stamp is None or stamp != transcript.source.stamp():
                stale.append(transcript)
            else:
                transcript.known_facts = facts
        if not stale:
            return
        from turnvault.catalog.indexer import index_files
        from turnvault.catalog.parallel import build

        jobs = [(each.source.size(), (each.source, key_of(each.project))) for each in stale]
        failed = set(build("Indexing", index, index_files, jobs))
        known = index.stamps_and_facts(transcript.source.key for transcript in stale)
        for transcript in stale:
            stamp, facts = known.get(transcript.source.key, ("", None))
            # Anything else is another process's older reading, and the file itself must answer.
            is_ours = transcript.source.key not in failed and stamp == transcript.source.stamp()
            transcript.known_facts = facts if is_ours else None

    def _scan(self, transcript: Transcript) -> Facts:
        facts = Facts()
        try:
            with transcript.source.open() as stream:
                for line in read_lines(stream):
                    facts.add(line)
        except (OSError, ArchiveError) as error:
            transcript.fail(error)
        if transcript.source.warning:
            facts.warnings.append(transcript.source.warning)
        return facts

    def _give_up_or_rebuild(self, error: Exception) -> None:
        self.close()
        if is_damage(error) and self.path and not self._was_rebuilt:
            self._was_rebuilt = True
            try:
                delete_index(self.path)
                return
            except OSError as refusal:
                error = refusal
        self.uses_index = False
        self.warn(f"The index at {self.path} cannot be used ({error}), so the files were read instead.")
