"""An edit is judged by the request that the client would build from its result."""

from collections.abc import Collection, Iterable

from turnvault.errors import RefusedError
from turnvault.transcript.request import Part


def require_same_messages(before: list[Part], after: list[Part], planned: Collection[Part]) -> None:
    """The same blocks in the same order, with only the planned ones changed, and no thinking after any of those."""
    old, new = _without_thinking(before), _without_thinking(after)
    if len(old) != len(new):
        raise _refusal(f"the next request would have {len(new)} blocks in place of {len(old)}")
    changed = set()
    for was, now in zip(old, new, strict=True):
        if (was.node.uuid, was.call_id) != (now.node.uuid, now.call_id):
            raise _refusal(f"turn {was.node.n} would lose its place")
        if was.digest != now.digest:
            if was not in planned:
                raise _refusal(f"turn {was.node.n} would change")
            changed.add(now)
    first = next((index for index, part in enumerate(after) if part in changed), len(after))
    if stale := next((part for part in after[first:] if part.kind == "thinking"), None):
        raise _refusal(f"turn {stale.node.n} would keep thinking that was signed against the old text")


def require_still_sent(before: Iterable[Part], after: list[Part], repaired: Collection[str] = ()) -> None:
    """No less history in reach. Of a line that was `repaired`, given by uuid, something must still be sent."""
    remaining = iter(_without_thinking(after))
    sent = {part.node.uuid for part in after}
    for part in _without_thinking(before):
        if part.node.uuid in repaired:
            is_sent = part.node.uuid in sent
        else:
            is_sent = any(now.digest == part.digest and now.node.uuid == part.node.uuid for now in remaining)
        if not is_sent:
            raise _refusal(f"turn {part.node.n} would no longer be sent")


def _without_thinking(parts: Iterable[Part]) -> list[Part]:
    return [part for part in parts if part.kind != "thinking"]


def _refusal(reason: str) -> RefusedError:
    return RefusedError(f"The edit failed its check, so nothing was written: {reason}.")
