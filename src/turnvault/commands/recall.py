"""Ranked search, for someone who only half remembers."""

from typing import Annotated, Unpack

from msgspec import Struct

from turnvault.catalog import passages
from turnvault.catalog.catalog import Catalog
from turnvault.catalog.index import EVERYTHING
from turnvault.catalog.library import Transcript
from turnvault.catalog.ranking import Ranked, Ranking, rank
from turnvault.catalog.session import Session, State
from turnvault.commands.answer import Answer, answer, page
from turnvault.commands.declare import command, doc
from turnvault.commands.options import TimedScoping, Window, open_catalog, sessions_of, window_of
from turnvault.commands.rows import SessionRef, originals_first, ref_to
from turnvault.errors import FormatError
from turnvault.transcript.text import one_line

DEFAULT_HITS = 5
_MAX_WORDS = 100
_SNIPPET_BYTES = 300
_TITLE_BYTES = 70
_SAME_PLACE_TURNS = 2
_FILLER = frozenset(
    [
        "a",
        "about",
        "after",
        "again",
        "all",
        "an",
        "and",
        "any",
        "are",
        "as",
        "at",
        "be",
        "been",
        "before",
        "being",
        "but",
        "by",
        "can",
        "could",
        "did",
        "do",
        "does",
        "for",
        "from",
        "get",
        "got",
        "had",
        "has",
        "have",
        "how",
        "i",
        "if",
        "in",
        "into",
        "is",
        "it",
        "its",
        "just",
        "me",
        "my",
        "of",
        "on",
        "or",
        "our",
        "s",
        "should",
        "so",
        "some",
        "t",
        "than",
        "that",
        "the",
        "their",
        "them",
        "then",
        "there",
        "these",
        "they",
        "this",
        "those",
        "to",
        "us",
        "was",
        "we",
        "were",
        "what",
        "when",
        "where",
        "which",
        "while",
        "who",
        "why",
        "will",
        "with",
        "would",
        "you",
        "your",
    ]
)


class Hit(Struct):
    session_id: str
    agent_id: str | None
    turn: int
    timestamp: str | None
    title: str | None
    snippet: str
    state: State
    machine: str | None
    session_ref: SessionRef


@command('recall "why did we drop the redis cache" --all-projects')
def recall(
    question: Annotated[str, doc("What you remember, in your own words.", "QUESTION")],
    *,
    session: Annotated[str | None, doc("Search only this session.", "SESSION")] = None,
    subagents: Annotated[bool, doc("Search subagents too.")] = True,
    **options: Unpack[TimedScoping],
) -> Answer[list[Hit]]:
    """Find the turns that best answer a question, in talk, thinking, tool inputs and outputs.

    It gives 5 hits unless --limit says otherwise. Time filters apply to the turn.
    """
    window = window_of(options)
    words = passages.words_of(question.encode("utf-8", "replace").decode())
    terms = ([word for word in words if word not in _FILLER] or words)[:_MAX_WORDS]
    limit = options.get("limit")
    options["limit"] = limit = DEFAULT_HITS if limit is None else limit
    wanted = limit + (options.get("offset") or 0)
    with open_catalog(options) as catalog:
        _, sessions, agent_id = sessions_of(catalog, options, session)
        if not catalog.library.uses_index:
            catalog.library.use_private_index()
        catalog.load_all(sessions, EVERYTHING)
        files = [
            (each, file)
            for each in sorted(sessions, key=originals_first)
            for file in (each.transcripts if subagents else [each.main])
            if agent_id in (None, file.agent_id)
        ]
        ranking = _ranking(catalog, files, terms, window, wanted)
        hits, unread = _hits(ranking, {id(file): each for each, file in files}, wanted)
        shown, meta = page(hits, options)
        meta.total += unread
        meta.has_more |= unread > 0
        return answer(catalog, shown, meta)


def _ranking(
    catalog: Catalog, files: list[tuple[Session, Transcript]], terms: list[str], window: Window, wanted: int
) -> Ranking:
    span = None if window.is_open else (window.start, window.end)
    for _, file in files:
        _ = file.skipped_lines
    for _ in range(2):
        if ranking := catalog.library.ask(lambda index: rank(index, files, terms, span, wanted)):
            return ranking
        catalog.library.use_private_index()
    raise FormatError(f"`recall` needs room for an index, and SQLite with FTS5. {' '.join(catalog.warnings)}")


def _hits(ranking: Ranking, sessions: dict[int, Session], wanted: int) -> tuple[list[Hit], int]:
    """At least `wanted` hits if there are that many, each from another place, and how many more places there are."""
    places: list[Ranked] = []
    taken: set[tuple[int, int]] = set()
    for ranked in ranking.best_first:
        if (id(ranked.transcript), ranked.turn) not in taken:
            places.append(ranked)
            near = range(ranked.turn - _SAME_PLACE_TURNS, ranked.turn + _SAME_PLACE_TURNS + 1)
            taken.update((id(ranked.transcript), turn) for turn in near)
    hits: dict[tuple[str | None, str], tuple[Session, Hit]] = {}
    while places and len(hits) <= wanted:
        place = places.pop(0)
        session, file = sessions[id(place.transcript)], place.transcript
        for record in file.records_at([(place.offset, place.turn)]):
            texts = [session.full_output(text) for _, text in passages.texts_in(record)]
            snippet, title = _snippet(" ".join(texts), ranking.rarity), session.main.facts.title
            title = _within_bytes(title, _TITLE_BYTES) if title else None
            where = (session.id, file.agent_id, record.n, record.entry.timestamp)
            hit = Hit(*where, title, snippet, session.state, session.machine, ref_to(file))
            copy_of = (record.entry.uuid or f"{where}", snippet)
            if copy_of not in hits or originals_first(session) < originals_first(hits[copy_of][0]):
                hits[copy_of] = session, hit
    return [hit for _, hit in hits.values()], len(places)


def _snippet(text: str, rarity: dict[str, float]) -> str:
    """The stretch that holds the most telling words. A word's start stands in for its stem."""
    lowered, found = text.lower(), []
    for term in rarity:
        stem, at = term[: max(4, len(term) - 3)], -1
        for _ in range(30):
            if (at := lowered.find(stem, at + 1)) < 0:
                break
            found.append((at, term))
    reach = _SNIPPET_BYTES * 2 // 3
    found.sort()

    def worth(index: int) -> float:
        return sum(
            rarity[term]
            for term in sorted({term for at, term in found[index : index + 40] if at < found[index][0] + reach})
        )

    centre = found[max(range(len(found)), key=worth)][0] if found else 0
    lead = _SNIPPET_BYTES // 5 if text[max(centre - 20, 0) : centre + 20].isascii() else _SNIPPET_BYTES // 15
    start = 0 if centre < lead or len(text.encode()) <= _SNIPPET_BYTES else centre - lead
    start = text.find(" ", start, centre) + 1 or start if start else 0
    return ("…" if start else "") + _within_bytes(text[start : start + 4 * _SNIPPET_BYTES], _SNIPPET_BYTES)


def _within_bytes(text: str, limit: int) -> str:
    """On one line, measured as JSON will spell it."""
    line = one_line("".join(char if char.isprintable() else " " for char in text), limit)
    while len(line.encode()) + line.count('"') + line.count("\\") > limit + 2:
        line = line[:-2] + "…"
    return line
