"""A session's tool calls, and the files that they touched."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Annotated, Literal, TypeVar, Unpack

from msgspec import UNSET, Struct, UnsetType

from turnvault.catalog.index import EVERYTHING, TALK
from turnvault.catalog.library import Transcript
from turnvault.catalog.stretches import endings_of
from turnvault.commands.answer import Answer, answer, page
from turnvault.commands.declare import command, doc
from turnvault.commands.matching.patterns import Substring, input_snippet, pattern_of
from turnvault.commands.options import SessionArg, SessionList, TurnRange, addressed, one_of, turn_range
from turnvault.transcript.calls import Call, Ending, Operation, calls_in, endings_in, has_failed, outcome
from turnvault.transcript.reader import Record
from turnvault.transcript.text import duration_ms

T = TypeVar("T")


class ToolCall(Struct):
    turn: int
    tool: str
    input_summary: str
    outcome: str
    duration_ms: int | None


class Tools(Struct):
    session_id: str
    agent_id: str | None
    tool_calls: list[ToolCall]


class Access(Struct):
    path: str
    operation: Operation
    turn: int
    errored: bool


class FileRow(Struct):
    path: str
    operations: list[Operation]
    turns: list[int]
    errored: bool


class Files(Struct):
    session_id: str
    agent_id: str | None
    group_by: str
    files: list[FileRow] | UnsetType = UNSET
    accesses: list[Access] | UnsetType = UNSET


@command("tools fix-login --name Bash --failed")
def tools(
    session: SessionArg = None,
    *,
    name: Annotated[str | None, doc("Only the tool with exactly this name.", "NAME")] = None,
    name_match: Annotated[str | None, doc("Only tools whose name holds this.", "TEXT")] = None,
    input_match: Annotated[str | None, doc("Only calls whose input holds this.", "TEXT")] = None,
    input_regex: Annotated[str | None, doc("The same, as a regular expression.", "REGEX")] = None,
    turn: TurnRange = None,
    failed: Annotated[bool, doc("Only errors, and calls that came back empty.")] = False,
    **options: Unpack[SessionList],
) -> Answer[Tools]:
    """List a session's tool calls and how each ended."""
    one_of(name=name, name_match=name_match)
    pattern, turns = pattern_of(("input_match", "input_regex"), input_match, input_regex), turn_range(turn)
    named = Substring(name_match or "")

    def summarise(call: Call) -> str | None:
        if name not in (None, call.name) or not named.find(call.name):
            return None
        return call.summary() if pattern is None or input_snippet(pattern, call) is not None else None

    with addressed(session, options, EVERYTHING if turn else TALK) as (catalog, found, transcript):
        rows = [
            ToolCall(
                call.turn,
                call.name,
                summary,
                outcome(call.name, end),
                duration_ms(call.timestamp, end.timestamp if end else None),
            )
            for call, summary, end in _ended_calls(transcript, turns, summarise)
            if not failed or has_failed(call.name, end)
        ]
        shown, meta = page(rows, options)
        return answer(catalog, Tools(found.id, transcript.agent_id, shown), meta, transcript.facts.skipped_lines)


@command("files fix-login --operation edit")
def files(
    session: SessionArg = None,
    *,
    turn: TurnRange = None,
    operation: Annotated[Operation | None, doc("Only this kind of access.")] = None,
    group_by: Annotated[Literal["file", "turn"], doc("A row for each file, or for each access.")] = "file",
    **options: Unpack[SessionList],
) -> Answer[Files]:
    """List the files that a session read, wrote, edited or searched."""
    turns = turn_range(turn)
    with addressed(session, options, EVERYTHING if turn else TALK) as (catalog, found, transcript):
        accesses = [
            Access(path, call.operation, call.turn, bool(end and end.is_error))
            for call, path, end in _ended_calls(transcript, turns, lambda call: call.path)
            if call.operation and operation in (None, call.operation)
        ]
        data = Files(found.id, transcript.agent_id, group_by)
        if group_by == "turn":
            data.accesses, meta = page(accesses, options)
        else:
            data.files, meta = page(_by_file(accesses), options)
        return answer(catalog, data, meta, transcript.facts.skipped_lines)


def _ended_calls(
    transcript: Transcript, turns: tuple[int, int], pick: Callable[[Call], T | None]
) -> list[tuple[Call, T, Ending | None]]:
    """Only what `pick` takes from an input is kept, since inputs can be large."""
    picked: list[tuple[Call, T]] = []

    def noting_calls(records: Iterator[Record]) -> Iterator[Record]:
        for record in records:
            for call in calls_in(record) if turns[0] <= record.n <= turns[1] else ():
                if (part := pick(call)) is not None:
                    call.input = None
                    picked.append((call, part))
            yield record

    count = transcript.facts.turns
    if transcript.is_indexed and 2 * (min(turns[1], count) - turns[0]) < count - 1:  # else one pass is quicker
        deque(noting_calls(transcript.turns(*turns)), maxlen=0)
        endings = endings_of(transcript, {call.id for call, _ in picked})
    else:
        endings = endings_in(noting_calls(transcript.turns()))
    return [(call, part, endings.get(call.id)) for call, part in picked]


def _by_file(accesses: list[Access]) -> list[FileRow]:
    rows: dict[str, FileRow] = {}
    for access in accesses:
        row = rows.setdefault(access.path, FileRow(access.path, [], [], False))
        if access.operation not in row.operations:
            row.operations.append(access.operation)
        if access.turn not in row.turns[-1:]:
            row.turns.append(access.turn)
        row.errored |= access.errored
    return list(rows.values())
