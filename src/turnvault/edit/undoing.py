"""Taking the last edit back: the bytes from before it, then whatever was appended since."""

import shutil

from msgspec import Struct

from turnvault.archive.model import Edit
from turnvault.edit.apply import Bench, ends_line
from turnvault.edit.check import require_still_sent
from turnvault.edit.drafting import drafted
from turnvault.edit.placing import copy_out
from turnvault.edit.plan import Draft, Plan


class Undoing(Struct):
    draft: Draft
    bytes_kept: int
    relinked: int
    thinking_dropped: int
    added_newline: bool


def undone(bench: Bench, edit: Edit) -> Undoing:
    current, joined = Draft(bench.before), bench.scratch()
    kept = current.size - edit.after.size
    copy_out(bench.archive, edit.before, joined)
    bench.before.seek(max(edit.after.size - 1, 0))
    follows_a_line = not edit.after.size or bench.before.read(1) == b"\n"
    added_newline = bool(kept) and follows_a_line and not ends_line(joined)
    joined.write(b"\n" * added_newline)
    shutil.copyfileobj(bench.before, joined)
    plan = Plan(Draft(joined))
    if not kept:
        return Undoing(plan.draft, 0, 0, 0, False)
    later = [part for part in current.parts if part.node.offset >= edit.after.size]
    current.let_go_of_graph()
    relinked = _relink(plan, current, edit.before.size)
    if edit.is_seen or relinked:
        plan.note_seen(edit.before.size)
        plan.drop_later_thinking()
    draft = drafted(plan, bench.scratch())
    require_still_sent(later, draft.parts)
    return Undoing(draft, kept, relinked, plan.thinking_dropped, added_newline)


def _relink(plan: Plan, edited: Draft, start: int) -> int:
    """A later turn may descend from a line that only the edit added, or made readable. It gets that line's ancestor."""
    graph, count = plan.draft.graph, 0
    for node in (line for line in graph.lines if line.offset >= start):
        parent, passed = node.parent, set()
        while (
            parent and parent not in graph.nodes and parent not in passed and (added := edited.graph.nodes.get(parent))
        ):
            passed.add(parent)
            parent = added.parent or next((line.uuid for line in edited.graph.before(added)), None)
        if passed:
            plan.change(node).keys["parentUuid"] = parent
            count += 1
    return count
