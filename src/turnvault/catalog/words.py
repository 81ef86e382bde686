"""The word index, built for a segment when `recall` first needs it. It records only which passages hold a word."""

from array import array
from collections.abc import Iterator

from turnvault.catalog import passages
from turnvault.catalog.index import Index, SegmentRow
from turnvault.catalog.sources import MAX_SIDECAR_BYTES, Source
from turnvault.errors import ArchiveError
from turnvault.home.naming import spilled_name
from turnvault.transcript.reader import read_records
from turnvault.transcript.text import instant

# A segment, its file, and the session's spilled outputs by name.
Job = tuple[SegmentRow, Source, dict[str, Source]]
NO_TIME = -(2**62)
_CREATE = "CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, content='', detail=none, columnsize=0, tokenize='porter ascii')"
_STALE_ALLOWANCE = 20_000


def prepare(index: Index) -> None:
    """Rows of replaced segments cannot be deleted, only ignored, so start afresh once they are the majority."""
    used = index.note("passages")
    if isinstance(used, int) and (used < _STALE_ALLOWANCE or used < 2 * _live_count(index)):
        return
    with index.transaction("IMMEDIATE"):
        if index.note("passages") == used:
            for statement in (
                "DROP TABLE IF EXISTS words",
                "DELETE FROM passages",
                "DELETE FROM passage_spots",
                _CREATE,
            ):
                index.db.execute(statement)
            index.set_note("passages", 0)


def add_segments(index: Index, jobs: list[Job]) -> list[int]:
    """Returns the keys of the files that cannot be read."""
    ready, failed = [], []
    for job in jobs:
        try:
            ready.append((job[0][0], list(_passages(*job))))
        except (OSError, ArchiveError):
            failed.append(job[1].key)
    execute = index.db.execute
    with index.transaction("IMMEDIATE"):
        used = int(index.note("passages") or 0)
        for segment, found in ready:
            is_current = execute("SELECT 1 FROM segments WHERE id = ?", (segment,)).fetchone()
            if is_current and not execute("SELECT 1 FROM passages WHERE segment = ?", (segment,)).fetchone():
                rows = enumerate((text for text, _, _ in found), used + 1)
                index.db.executemany("INSERT INTO words(rowid, text) VALUES (?, ?)", rows)
                execute("INSERT INTO passages VALUES (?, ?, ?)", (segment, used + 1, bytes(each[1] for each in found)))
                spots = array("q", [number for each in found for number in each[2]])
                execute("INSERT INTO passage_spots VALUES (?, ?)", (segment, spots))
                used += len(found)
        index.set_note("passages", used)
    return failed


def _live_count(index: Index) -> int:
    return int(index.db.execute("SELECT total(length(weights)) FROM passages").fetchone()[0])


def _passages(
    segment: SegmentRow, source: Source, spilled: dict[str, Source]
) -> Iterator[tuple[str, int, tuple[int, ...]]]:
    """Each passage's words, its weight, and its record's offset, turn and time in milliseconds."""
    _, start, end, turns_before = segment
    with source.open() as stream:
        for record in read_records(stream, start, turns_before):
            if record.offset >= end:
                break
            for kind, text in passages.texts_in(record):
                if kind == "result" and (whole := spilled.get(spilled_name(text) or "")):
                    with whole.open() as file:
                        text = file.read(MAX_SIDECAR_BYTES).decode("utf-8", "replace")
                moment = instant(record.entry.timestamp)
                spot = (record.offset, record.n, NO_TIME if moment is None else round(moment * 1000))
                for passage in passages.split(text):
                    yield passages.searchable(passage), passages.weight_of(kind, passage), spot
