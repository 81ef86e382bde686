"""Repairs within a line: blocks that the API refuses."""

import json
import re
from collections.abc import Iterator
from typing import Any

from turnvault.edit.plan import Plan
from turnvault.edit.repairs import Finding, Kind
from turnvault.transcript.entry import Json
from turnvault.transcript.graph import Node
from turnvault.transcript.images import examine
from turnvault.transcript.reader import decode_whole
from turnvault.transcript.request import blocks_of
from turnvault.transcript.salvage import SURROGATE

_NO_CONTENT = {"type": "text", "text": "(no content)"}
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
Faults = list[tuple[Kind, str]]


def mend_contents(plan: Plan, is_running: bool) -> Iterator[Finding]:
    graph = plan.draft.graph
    for node in plan.draft.nodes:
        faults: Faults = []
        if _has_lone_surrogate(graph.raw(node)):
            faults.append(("lone_surrogate", "It holds half of a surrogate pair."))
            plan.change(node).reencode = True
        if node.type in ("user", "assistant") and not node.is_api_error:
            _mend_message(plan, node, faults)
        if faults:
            plan.note_seen(node.offset)
        yield from (Finding(kind, node, detail) for kind, detail in dict.fromkeys(faults))


def _mend_message(plan: Plan, node: Node, faults: Faults) -> None:
    old = blocks_of(plan.draft.graph, node)
    if not old and node.type == "assistant":  # what dropped thinking leaves, and every client passes over
        return
    # Models do send "\n\n" as a block of its own, and clients leave it out of the request.
    new = [[block] if node.type == "assistant" and _text_of(block) else _mended(block, faults) for block in old]
    if not old:
        faults.append(("empty_text", "The message is empty."))
        message = decode_whole(plan.draft.graph.raw(node)).get("message")
        kept = message if isinstance(message, dict) else {"role": "user"}
        plan.change(node).keys["message"] = kept | {"content": [_NO_CONTENT]}
    elif new != [[block] for block in old]:
        plan.change(node).blocks = dict(enumerate(new if any(new) else [[_NO_CONTENT], *new[1:]]))


def _mended(block: Any, faults: Faults) -> list[Any]:
    """What should stand in the block's place."""
    kind = block.get("type") if isinstance(block, dict) else None
    if kind == "text" and not str(block.get("text") or "").strip():
        faults.append(("empty_text", "It holds a text block with no text."))
        return []
    if kind == "image":
        return [_mended_image(block, faults)]
    return [_mended_result(block, faults) if kind == "tool_result" else block]


def _text_of(block: Any) -> Any:
    return block.get("text") if isinstance(block, dict) else None


def _mended_image(image: Json, faults: Faults) -> Json:
    reason, media_type = examine(image)
    if reason:
        faults.append(("bad_image", f"An image {reason}."))
    if media_type:
        return image | {"source": image["source"] | {"type": "base64", "media_type": media_type}}
    return {"type": "text", "text": f"[An image was removed because it {reason}.]"} if reason else image


def _mended_result(result: Json, faults: Faults) -> Json:
    content = result.get("content")
    if isinstance(content, list) and content:
        return result | {"content": [new for old in content for new in _mended(old, faults)] or [_NO_CONTENT]}
    if result.get("is_error") and not content:
        faults.append(("empty_text", "It holds an error with no text."))
        return result | {"content": [_NO_CONTENT]}
    return result


def _has_lone_surrogate(raw: bytes) -> bool:
    if not _SURROGATE_ESCAPE.search(raw):
        return False
    entry = json.loads(raw.decode("utf-8", "replace"), strict=False)
    sent = [entry.get(key) for key in ("message", "content", "rendered", "attachment")]
    return bool(SURROGATE.search(json.dumps(sent, ensure_ascii=False)))
