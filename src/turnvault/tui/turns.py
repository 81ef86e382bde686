"""A stretch of a conversation for the reader: what `show` gives, with each call joined to its result."""

from itertools import takewhile

from msgspec import Struct

from turnvault.catalog.session import Session
from turnvault.commands.options import addressed
from turnvault.transcript.calls import AGENT_TOOLS
from turnvault.transcript.conversation import Item, items_in
from turnvault.transcript.reader import Record
from turnvault.tui.target import Target

# A result further than this from its call stands by itself.
_REACH_TURNS = 60


class Part(Struct):
    item: Item
    result: Item | None = None
    agent_id: str | None = None

    @property
    def turns(self) -> set[int]:
        return {self.item.turn, (self.result or self.item).turn}


class Stretch(Struct):
    turn_count: int
    cwd: str | None
    parts: list[Part]
    warnings: list[str]


def read_stretch(target: Target, first: int, last: int) -> Stretch:
    with addressed(target.address, target.options) as (catalog, session, transcript):
        parts: list[Part] = []
        unanswered: dict[str | None, Part] = {}
        nearby = transcript.records_from(max(first - _REACH_TURNS, 1))
        for record in takewhile(lambda each: each.n <= last + _REACH_TURNS, nearby):
            for item in items_in(record):
                owner = unanswered.pop(item.result.tool_use_id, None) if item.result else None
                if owner and item.turn - owner.item.turn <= _REACH_TURNS:
                    owner.result, owner.agent_id = item, _agent_behind(owner, record, session)
                    continue
                parts.append(Part(item))
                if item.call:
                    unanswered[item.call.id] = parts[-1]
        for part in unanswered.values():
            part.agent_id = _agent_behind(part, None, session)
        parts = [part for part in parts if first <= max(part.item.turn, 1) <= last]
        for item in (part.result or part.item for part in parts):
            if item.result:
                item.text = session.full_output(item.text) or ("[no text]" if item.result.content else "")
        return Stretch(transcript.facts.turns, transcript.facts.cwd, parts, catalog.warnings)


def _agent_behind(part: Part, result: Record | None, session: Session) -> str | None:
    call = part.item.call
    if not call or call.name not in AGENT_TOOLS:
        return None
    details = result.whole().get("toolUseResult") if result else None
    named = details.get("agentId") if isinstance(details, dict) else None
    for agent in session.agents:
        noted = session.agent_details.get(agent.agent_id or "", {}).get("toolUseId")
        if agent.agent_id == named or (noted and noted == call.id):
            return agent.agent_id
    return None
