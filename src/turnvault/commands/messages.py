"""A session's turns: their blocks in brief, or their raw entries."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Annotated, Any, Literal, TypeVar, Unpack

from msgspec import Struct

from turnvault.catalog.library import Transcript
from turnvault.commands.answer import Answer, AnswerMeta, answer
from turnvault.commands.declare import command, doc
from turnvault.commands.options import Paging, SessionArg, SessionList, TurnRange, addressed, turn_range
from turnvault.errors import InvalidArgsError
from turnvault.transcript.entry import NOT_A_BLOCK, Block, Json
from turnvault.transcript.reader import Record
from turnvault.transcript.text import cut

T = TypeVar("T")

_DEFAULT_CHARS = 200


class MessageRow(Struct):
    n: int
    role: str
    content: list[Json]


class Messages(Struct):
    session_id: str
    agent_id: str | None
    messages: list[MessageRow]


class Slice(Struct):
    session_id: str
    agent_id: str | None
    entries: list[Json]


@command("messages fix-login --role user --type text")
def messages(
    session: SessionArg = None,
    *,
    role: Annotated[Literal["user", "assistant"] | None, doc("Only this side's turns.")] = None,
    turn: TurnRange = None,
    type: Annotated[str | None, doc("Only blocks of this type, such as text or tool_result.", "TYPE")] = None,
    max_content: Annotated[
        int | None, doc("Cut text at N characters. Default: 200, or none for one turn.", "N")
    ] = None,
    max_tool_result: Annotated[int | None, doc("Cut results at N. Default: --max-content, else 200.", "N")] = None,
    **options: Unpack[SessionList],
) -> Answer[Messages]:
    """List a session's turns with their blocks, cut short."""
    first, last = turn_range(turn)
    text_limit = max_content if max_content is not None or first == last else _DEFAULT_CHARS
    result_limit = next(limit for limit in (max_tool_result, max_content, _DEFAULT_CHARS) if limit is not None)

    def rows(transcript: Transcript) -> Iterator[MessageRow]:
        for record in transcript.turns(first, last):
            kept = [block for block in record.entry.blocks if block.type != NOT_A_BLOCK and type in (None, block.type)]
            if kept and role in (None, record.entry.type):
                content = [_brief(block, text_limit, result_limit) for block in kept]
                yield MessageRow(record.n, record.entry.type, content)

    with addressed(session, options) as (catalog, found, transcript):
        shown, meta = _page_of(rows(transcript), options)
        return answer(catalog, Messages(found.id, transcript.agent_id, shown), meta, transcript.facts.skipped_lines)


@command("slice fix-login --turn 12-14 --max-content 500")
def slice_turns(
    session: SessionArg = None,
    *,
    turn: TurnRange = None,
    max_content: Annotated[int | None, doc("Cut text, thinking and results at N characters.", "N")] = None,
    on_disk: Annotated[bool, doc("Show the lines as `clean` and `fix` left them, numbered as in that file.")] = False,
    **options: Unpack[SessionList],
) -> Answer[Slice]:
    """Give the raw entries of some turns, with every key."""
    if turn is None:
        raise InvalidArgsError("`slice` needs --turn N or --turn N-M.")
    first, last = turn_range(turn)
    with addressed(session, options) as (catalog, found, transcript):
        if on_disk:
            edited = Transcript(catalog.library, transcript.source.current, found.project, found.id).records()
            within = takewhile(lambda record: record.n <= last, edited)
            records, meta = _page_of((each for each in within if each.entry.is_turn and each.n >= first), options)
            shown: Iterable[Record] = records
        else:
            numbers, meta = _page_of(range(max(first, 1), min(last, transcript.facts.turns) + 1), options)
            shown = transcript.turns(numbers[0], numbers[-1]) if numbers else ()
        entries = [_shortened(record.whole(), max_content) for record in shown]
        return answer(catalog, Slice(found.id, transcript.agent_id, entries), meta, transcript.facts.skipped_lines)


def _page_of(rows: Iterable[T], paging: Paging) -> tuple[list[T], AnswerMeta]:
    """Counts every row, but holds only those of the page."""
    start, limit = paging.get("offset") or 0, paging.get("limit")
    shown: list[T] = []
    total = 0
    for total, row in enumerate(rows, 1):
        if total > start and len(shown) != limit:
            shown.append(row)
    return shown, AnswerMeta(total, len(shown), start + len(shown) < total)


def _brief(block: Block, text_limit: int | None, result_limit: int) -> Json:
    brief: Json = {"type": block.type}
    if block.prose is not None:
        brief["text"] = cut(block.prose, text_limit)
    elif block.type == "tool_use":
        brief |= {"name": block.name, "id": block.id}
    elif block.type == "tool_result":
        brief |= {"tool_use_id": block.tool_use_id, "is_error": bool(block.is_error)}
        brief["content"] = cut(block.result_text, result_limit)
    return brief


def _shortened(entry: Json, limit: int | None) -> Json:
    if limit is not None:
        if isinstance(entry.get("message"), dict):
            _cut_content(entry["message"], limit)
        if "toolUseResult" in entry:
            entry["toolUseResult"] = _cut_strings(entry["toolUseResult"], limit)
    return entry


def _cut_content(holder: Json, limit: int) -> None:
    content = holder.get("content")
    if isinstance(content, str):
        holder["content"] = cut(content, limit)
    for block in content if isinstance(content, list) else ():
        kind = block.get("type") if isinstance(block, dict) else None
        if kind in ("text", "thinking") and isinstance(block.get(kind), str):
            block[kind] = cut(block[kind], limit)
        elif kind == "tool_result":
            _cut_content(block, limit)


def _cut_strings(value: Any, limit: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut_strings(item, limit) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut_strings(item, limit) for item in value]
    return cut(value, limit) if isinstance(value, str) else value
