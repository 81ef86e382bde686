"""Ranking passages against a question. Rarity is measured within the query's scope, whatever else is indexed."""

import heapq
import math
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec
from msgspec import Struct

from turnvault.catalog import words
from turnvault.catalog.index import Index
from turnvault.catalog.library import Transcript
from turnvault.catalog.session import Session

MAX_TERMS = 24
_MAX_CANDIDATES = 20_000
_FINALISTS = 200
_NEAR_SHARE = 0.5
_NEAR_REACH = 10  # the distance, in passages, at which that share has halved
_unpack_ids = msgspec.json.Decoder(list[int]).decode


class Ranked(Struct):
    transcript: Transcript
    offset: int
    turn: int


class Ranking(Struct):
    best_first: list[Ranked]
    rarity: dict[str, float]


def rank(
    index: Index,
    files: list[tuple[Session, Transcript]],
    terms: list[str],
    window: tuple[float, float] | None,
    wanted: int,
) -> Ranking:
    layout = _Layout(index, files)
    if layout.unindexed:
        from turnvault.catalog.parallel import build

        words.prepare(index)
        index.allow_readers_while_writing()
        for _ in range(2):  # `prepare`, or another process, may have dropped what was there
            jobs = [(job[0][2] - job[0][1], job) for job in _Layout(index, files).jobs()]
            build("Indexing words", index, words.add_segments, jobs)
    with index.transaction():
        layout = _Layout(index, files) if layout.unindexed or layout.is_outdated() else layout
        if not layout.weights:
            return Ranking([], {})
        holders = {term: found for term in terms if (found := layout.holders(term))}
        total = len(layout.weights)
        rarity = {
            term: math.log(1 + (total - len(found) + 0.5) / (len(found) + 0.5)) for term, found in holders.items()
        }
        rarest_first = sorted(holders, key=lambda term: -rarity[term])[:MAX_TERMS]
        weighted = [(rarity[term], holders[term]) for term in rarest_first]
        allowed = layout.within(*window) if window else None
        best = _best_passages(weighted, layout.weights, layout.file_span, allowed, max(_FINALISTS, wanted * 10))
        return Ranking(layout.describe(best), rarity)


def _best_passages(
    terms: list[tuple[float, list[int]]],
    weights: bytearray,
    file_span: Callable[[int], tuple[int, int]],
    allowed: set[int] | None,
    count: int,
) -> list[int]:
    """A passage earns each word that it holds, and a share of those that stand near it."""
    scores: defaultdict[int, float] = defaultdict(float)
    for rarity, holders in terms:
        chosen: Iterable[int] = holders if allowed is None else allowed.intersection(holders)
        if scores and len(scores) + len(holders) > _MAX_CANDIDATES:  # too common to bring in passages of its own
            chosen = scores.keys() & chosen
        for passage in chosen:
            scores[passage] += rarity
    finalists = heapq.nlargest(count, ((score * weights[passage], -passage) for passage, score in scores.items()))
    ranked = []
    for score, negated in finalists:
        passage, (first, end) = -negated, file_span(-negated)
        for rarity, holders in terms:
            at = bisect_right(holders, passage)
            before = holders[at - 1] if at and holders[at - 1] >= first else -math.inf
            after = holders[at] if at < len(holders) and holders[at] < end else math.inf
            if distance := min(passage - before, after - passage):
                score += rarity * weights[passage] * _NEAR_SHARE / (1 + distance / _NEAR_REACH)
        ranked.append((-score, passage))
    return [passage for _, passage in sorted(ranked)]


class _Layout:
    """Numbers the passages in scope by file and position, so that results do not depend on the order of indexing."""

    def __init__(self, index: Index, files: list[tuple[Session, Transcript]]) -> None:
        self._index, self._version = index, self._data_version(index)
        segments = index.segments(file.source.key for _, file in files if file.known_facts is not None)
        stored = {row[0]: row for row in index.db.execute("SELECT segment, first, weights FROM passages")}
        self.unindexed = []
        self.weights = bytearray()
        self._starts: list[int] = []
        self._segments: list[tuple[int, Transcript]] = []
        self._file_starts: list[int] = []
        self._runs: list[tuple[int, int, int]] = []  # first row id, the one after its last, first number
        for session, file in files:
            self._file_starts.append(len(self.weights))
            for row in segments.get(file.source.key, ()):
                if (found := stored.get(row[0])) is None:
                    self.unindexed.append((row, session, file))
                elif found[2]:
                    self._runs.append((found[1], found[1] + len(found[2]), len(self.weights)))
                    self._starts.append(len(self.weights))
                    self._segments.append((row[0], file))
                    self.weights += found[2]
        self._file_starts.append(len(self.weights))
        self._numbers: array[int] | None = None

    def jobs(self) -> list[words.Job]:
        return [
            (row, file.source, {name: each.source for name, each in session.spilled.items()})
            for row, session, file in self.unindexed
        ]

    def is_outdated(self) -> bool:
        return self._data_version(self._index) != self._version

    def holders(self, term: str) -> list[int]:
        """The passages that hold a word, in order."""
        if self._numbers is None:
            self._numbers = array("i", [-1]) * (int(self._index.note("passages") or 0) + 1)
            counting = array("i", range(len(self.weights)))
            for first, end, number in self._runs:
                self._numbers[first:end] = counting[number : number + end - first]
        query = "SELECT json_group_array(rowid) FROM words WHERE words MATCH ?"
        rows = _unpack_ids(self._index.db.execute(query, (f'"{term}"',)).fetchone()[0])
        found = sorted(map(self._numbers.__getitem__, rows))
        return found[bisect_right(found, -1) :]

    def file_span(self, passage: int) -> tuple[int, int]:
        at = bisect_right(self._file_starts, passage)
        return self._file_starts[at - 1], self._file_starts[at]

    def within(self, start: float, end: float) -> set[int]:
        starts = {segment: number for (segment, _), number in zip(self._segments, self._starts, strict=True)}
        low, high = max(start * 1000, words.NO_TIME + 1), end * 1000
        return {
            number
            for segment, spots in self._index.of_segments("passage_spots", "spots", starts)
            for number, moment in enumerate(memoryview(spots).cast("q")[2::3], starts[segment])
            if low <= moment <= high
        }

    def describe(self, chosen: list[int]) -> list[Ranked]:
        places = [bisect_right(self._starts, passage) - 1 for passage in chosen]
        spots = dict(self._index.of_segments("passage_spots", "spots", {self._segments[at][0] for at in places}))
        ranked = []
        for passage, at in zip(chosen, places, strict=True):
            segment, file = self._segments[at]
            offset, turn = memoryview(spots[segment]).cast("q")[3 * (passage - self._starts[at]) :][:2]
            ranked.append(Ranked(file, offset, turn))
        return ranked

    @staticmethod
    def _data_version(index: Index) -> int:
        return int(index.db.execute("PRAGMA data_version").fetchone()[0])
