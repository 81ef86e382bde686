"""A session's turns: their blocks in brief, or their raw entries."""

from typing import Annotated, Any, Literal, Unpack

from msgspec import Struct

from turnvault.catalog.library import Transcript
from turnvault.commands.answer import Answer, answer, page
from turnvault.commands.declare import command, doc
from turnvault.commands.options import SessionArg, SessionList, TurnRange, addressed, turn_range
from turnvault.errors import InvalidArgsError
from turnvault.transcript.entry import NOT_A_BLOCK, Block, Json
from turnvault.transcript.reader import decode_whole
from turnvault.transcript.text import cut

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
    with addressed(session, options) as (catalog, found, transcript):
        rows = []
        for record in transcript.turns(first, last):
            kept = [block for block in record.entry.blocks if block.type != NOT_A_BLOCK and type in (None, block.type)]
            if kept and role in (None, record.entry.type):
                content = [_brief(block, text_limit, result_limit) for block in kept]
                rows.append(MessageRow(record.n, record.entry.type, content))
        shown, meta = page(rows, options)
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
        records = transcript.turns(first, last)
        if on_disk:
            edited = Transcript(catalog.library, transcript.source.current, found.project, found.id).records()
            records = (record for record in edited if record.entry.is_turn and first <= record.n <= last)
        shown, meta = page([record.raw for record in records], options)
        entries = [_shortened(decode_whole(raw), max_content) for raw in shown]
        return answer(catalog, Slice(found.id, transcript.agent_id, entries), meta, transcript.facts.skipped_lines)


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
