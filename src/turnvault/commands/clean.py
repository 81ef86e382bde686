"""Freeing context by replacing old tool traffic with stubs."""

import re
from typing import Annotated, Unpack

from msgspec import Struct

from turnvault.commands.answer import Answer, answer
from turnvault.commands.declare import command, doc
from turnvault.commands.editing import CACHE_NOTE, commit_edit, laid_out, require_transcript, thinking_note, undo_note
from turnvault.commands.keeping import find_parent
from turnvault.commands.options import Addressing, DryRun, SessionArg, one_of, open_catalog
from turnvault.edit import stuck
from turnvault.edit.apply import Bench
from turnvault.edit.check import require_same_messages
from turnvault.edit.cleaning import KEEP_LAST, KINDS, SAFE_WHILE_RUNNING, Cleaner, Stub
from turnvault.edit.drafting import drafted
from turnvault.edit.history import History
from turnvault.edit.plan import Draft
from turnvault.edit.slimming import Slimmer
from turnvault.errors import InvalidArgsError

_UNITS = {"": 1, "k": 1000, "m": 1_000_000}


class ChangeCount(Struct):
    kind: str
    count: int
    tokens: int


class Cleaning(Struct):
    session_id: str
    applied: bool
    tokens_before: int
    tokens_after: int
    bytes_before: int
    bytes_after: int
    thinking_dropped: int
    changes: list[ChangeCount]
    notes: list[str]
    dry_run: bool


@command("clean fix-login --target 50% --dry-run")
def clean(
    session: SessionArg = None,
    *,
    all: Annotated[bool, doc("Replace all that can go and, unless --live, free disk too.")] = False,
    target: Annotated[str | None, doc("Stop at this context: 60k, or 50% of the uncleaned size.", "SIZE")] = None,
    live: Annotated[bool, doc("Replace only results, in place. A running session needs this.")] = False,
    keep_last: Annotated[int, doc("Leave the last N results as they are.", "N")] = KEEP_LAST,
    dry_run: DryRun = False,
    **options: Unpack[Addressing],
) -> Answer[Cleaning]:
    """Free context by replacing old tool output with stubs that say how to get it back.

    Alone it shows the plan. --all, --target or --live carries it out. Token counts are estimates.
    """
    one_of(all=all, target=target)
    amount, is_share = _parsed(target or "0")
    is_asked = bool(all or target or live)
    with open_catalog(options) as catalog:
        found = find_parent(catalog, session, options)
        with laid_out(catalog, found, is_asked and not dry_run, in_place=live) as bench:
            if is_asked and not (live or dry_run):
                bench.refuse_if_running(", or give --live to replace old results in place")
            before = Draft(bench.before)
            history = History(bench, before)
            goal = int(amount * history.tokens / 100 if is_share else amount)  # first, so one graph is held at a time
            require_transcript(found, before)
            after, data, is_seen = _cleaned(bench, before, history, keep_last, live, goal, not (live or target))
            data.dry_run = dry_run
            if after is before:
                data.notes = ["There is nothing to clean."]
            elif is_asked and not dry_run:
                commit_edit(catalog, bench, "clean", after, is_seen, in_place=live)
                data.applied = True
            if target and data.tokens_after > goal:
                data.notes.append(f"The target of {goal:,} tokens is out of reach: the rest is talk, or is kept.")
            data.notes += _advice(bench, data, is_asked, live) if after is not before else []
        return answer(catalog, data)


def _cleaned(
    bench: Bench, before: Draft, history: History, keep_last: int, live: bool, goal: int, frees_disk: bool
) -> tuple[Draft, Cleaning, bool]:
    """The checked result, its figures, and whether the model sees a change."""
    cleaner = Cleaner(before, bench.session.id, history.turn_of)
    plan, stubs = cleaner.plan(keep_last, SAFE_WHILE_RUNNING if live else KINDS, goal)
    if history.stale_from is not None and (stubs or not live):
        stuck.drop_thinking(plan, history.stale_from)
    plan.drop_later_thinking()
    if is_seen := bool(plan):
        plan.lower_usage()
    slimmer = Slimmer(before, keep_last) if frees_disk else None
    after = drafted(plan, bench.scratch(), live, slimmer)
    require_same_messages(before.parts, after.parts, plan.new_tokens)
    changes = [_counted(kind, [stub for stub in stubs if stub.kind == kind]) for kind in KINDS]
    thinking = before.tokens - after.tokens - sum(change.tokens for change in changes)
    changes.append(ChangeCount("thinking", plan.thinking_dropped, thinking))
    changes += [ChangeCount(kind, count, 0) for kind, count in (slimmer.counts.items() if slimmer else ())]
    data = Cleaning(
        session_id=bench.session.id,
        applied=False,
        tokens_before=before.tokens,
        tokens_after=after.tokens,
        bytes_before=before.size,
        bytes_after=after.size,
        thinking_dropped=plan.thinking_dropped,
        changes=[change for change in changes if change.count],
        notes=[*thinking_note(plan.thinking_dropped), CACHE_NOTE] if is_seen else [],
        dry_run=False,
    )
    return after, data, is_seen


def _counted(kind: str, stubs: list[Stub]) -> ChangeCount:
    return ChangeCount(kind, len(stubs), sum(stub.tokens_freed for stub in stubs))


def _advice(bench: Bench, data: Cleaning, is_asked: bool, live: bool) -> list[str]:
    short, notes = bench.session.id[:8], []
    if live:
        notes.append(f"A running client sees the change only at its next resume. Use `turnvault resume {short}`.")
    elif bench.running:
        notes.append(f"The session is running ({bench.running}), so only --live can clean it now.")
    elif not is_asked:
        notes.append(f"This is the plan. `turnvault clean {short} --all` carries it out.")
    return [*notes, undo_note(bench.session)] if data.applied else notes


def _parsed(target: str) -> tuple[float, bool]:
    """The number, and whether it is a percentage."""
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?([km%]?)", target.lower().replace(",", "").strip())
    if not found or (found[2] == "%" and float(found[1]) > 100):
        raise InvalidArgsError(f"--target takes tokens, such as 60k, or a share up to 100%, not {target!r}.")
    return float(found[1]) * _UNITS.get(found[2], 1), found[2] == "%"
