"""Sessions that are whole, but that the API refuses: too long, or with thinking whose signature no longer holds."""

import re
from collections.abc import Callable, Iterator

from turnvault.edit.cleaning import KEEP_LAST, Cleaner
from turnvault.edit.plan import Draft, Plan
from turnvault.edit.repairs import Finding, entry_after
from turnvault.transcript.graph import Node
from turnvault.transcript.request import blocks_of, total
from turnvault.transcript.text import cut

_SMALL_WINDOW, _LARGE_WINDOW = 200_000, 1_000_000
# As shares of the window: where the client gives up, where its refusal is believed, and what leaves room to go on.
_FULL, _PLAUSIBLY_FULL, _ROOMY = 0.985, 0.75, 0.5
_TOO_LONG = re.compile("too long|context (limit|window)", re.IGNORECASE)
_BAD_THINKING = re.compile("thinking.*(signature|modified)|signature.*thinking", re.IGNORECASE | re.DOTALL)
_QUOTED_PROMPTS, _QUOTED_CHARS = 5, 2000


def shorten(plan: Plan, session_id: str, turn_of: Callable[[Node], int]) -> Iterator[Finding]:
    """Clean, sparing as many of the last results as it can. If the talk alone is too long, compact without a model."""
    draft = plan.draft
    window, size = _window(draft), _size(draft)
    if size < window * (_PLAUSIBLY_FULL if _TOO_LONG.search(_last_errors(draft)) else _FULL):
        return
    cleaner = Cleaner(draft, session_id, turn_of)
    trials = (cleaner.plan(keep_last, target=int(window * _ROOMY))[0] for keep_last in (KEEP_LAST, 3, 0))
    enough = next((trial for trial in trials if trial.tokens_after(draft.parts) <= window * _ROOMY), None)
    detail = f"About {size:,} tokens do not leave room in a window of {window:,}."
    if enough is None:
        plan.ending = _compaction(draft, session_id, turn_of, size)
        detail += " Cleaning is not enough, so the repair is a compaction that points to the earlier turns."
    else:
        plan.adopt(enough)
        plan.drop_later_thinking()
        plan.lower_usage()
    yield Finding("too_long", draft.nodes[-1], detail)


def drop_thinking(plan: Plan, start: int) -> Node | None:
    """Plans to drop all thinking from that offset on. Returns the first line sent that has any."""
    first = next((node for node in plan.draft.nodes if node.thinking and node.offset >= start), None)
    if first:
        plan.note_seen(start)
    return first


def is_stuck_on_thinking(draft: Draft) -> bool:
    return any(node.thinking for node in draft.nodes) and bool(_BAD_THINKING.search(_last_errors(draft)))


def _window(draft: Draft) -> int:
    """The transcript does not name the window, but a request that outgrew the small one had the large one."""
    return _LARGE_WINDOW if any(line.context_size > _SMALL_WINDOW for line in draft.graph.lines) else _SMALL_WINDOW


def _size(draft: Draft) -> int:
    last = draft.last_measured
    compacted_at = max((node.offset for node in draft.nodes if node.boundary), default=-1)
    if last is None or last.offset < compacted_at or draft.tokens > _LARGE_WINDOW:
        return draft.tokens
    return last.context_size + total([part for part in draft.parts if part.node.offset > last.offset])


def _last_errors(draft: Draft) -> str:
    """What the API, or a failed compaction, has said since the last real response."""
    said = []
    for node in reversed(draft.nodes):
        if node.type == "assistant" and node.context_size and not node.is_api_error:
            break
        texts = [str(block.get("text")) for block in blocks_of(draft.graph, node) if isinstance(block, dict)]
        said += [text[:1000] for text in texts if node.is_api_error or text.startswith("<local-command-stderr>")]
    return "\n".join(said)


def _compaction(draft: Draft, session_id: str, turn_of: Callable[[Node], int], size: int) -> list[dict[str, object]]:
    graph, leaf, short = draft.graph, draft.nodes[-1], session_id[:8]
    prompts = [part for part in draft.parts if part.kind in ("prompt", "summary")]
    quoted = [
        f"Turn {turn_of(part.node)}: {cut(str(blocks_of(graph, part.node)[part.index].get('text', '')), _QUOTED_CHARS)}"
        for part in dict.fromkeys(prompts[:1] + prompts[-_QUOTED_PROMPTS:])
    ]
    summary = (
        f"This conversation grew too long to send, so turns 1-{turn_of(leaf)} are left out. They can be read with "
        f'`turnvault show {short} --turn A-B`, and searched with `turnvault recall "QUESTION" --session {short}`. '
        "The user's first and last messages were:\n\n" + "\n\n".join(quoted)
    )
    newest = max(line.time or 0 for line in graph.lines)  # older clients resume from the newest line
    boundary = entry_after(graph, leaf, "boundary", "system", newest, subtype="compact_boundary", level="info")
    boundary |= {"parentUuid": None, "logicalParentUuid": leaf.uuid, "content": "Conversation compacted"}
    boundary["compactMetadata"] = {"trigger": "manual", "preTokens": size}
    message = {"role": "user", "content": summary}
    after = entry_after(graph, leaf, "summary", "user", newest + 0.001, message=message, isCompactSummary=True)
    return [boundary, after | {"parentUuid": boundary["uuid"]}]
