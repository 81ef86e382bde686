"""Taking edits back, one at a time."""

from typing import Unpack

from msgspec import Struct

from turnvault.catalog.catalog import Catalog
from turnvault.catalog.session import Session
from turnvault.commands.answer import Answer, answer
from turnvault.commands.declare import command
from turnvault.commands.editing import commit_edit, laid_out
from turnvault.commands.keeping import find_parent
from turnvault.commands.options import Addressing, DryRun, SessionArg, open_catalog
from turnvault.edit.undoing import Undoing, undone
from turnvault.errors import NotFoundError, RefusedError


class Undo(Struct):
    session_id: str
    applied: bool
    edit: str
    edited_at: str
    edits_left: int
    bytes_before: int
    bytes_after: int
    bytes_kept: int
    relinked: int
    thinking_dropped: int
    notes: list[str]
    dry_run: bool


@command("undo fix-login --dry-run")
def undo(session: SessionArg = None, *, dry_run: DryRun = False, **options: Unpack[Addressing]) -> Answer[Undo]:
    """Take back the last clean or fix, and keep the turns added since.

    `bytes_kept` is the size of those turns.
    """
    with open_catalog(options) as catalog:
        return answer(catalog, undo_last_edit(catalog, find_parent(catalog, session, options), dry_run))


def undo_last_edit(catalog: Catalog, session: Session, dry_run: bool) -> Undo:
    nothing = NotFoundError(f"Session {session.id} has no edit to undo.")
    if not (session.shelved and session.shelved.ledger):
        raise nothing
    with laid_out(catalog, session, not dry_run) as bench:
        if not dry_run:
            bench.refuse_if_running()
        edits = bench.ledger.edits if bench.ledger else None
        if edits == () or (edits is None and session.id not in bench.archive.manifest().ledgers):
            raise nothing
        if not (edits and edits[-1].after.is_prefix_of(bench.before)):
            raise RefusedError(
                f"Another program rewrote session {session.id} after the last edit, so an undo could lose its changes. "
                f"`turnvault history {session.id[:8]}` lists the versions that `restore --at` can bring back."
            )
        edit = edits[-1]
        result = undone(bench, edit)
        if not dry_run:
            commit_edit(catalog, bench, "undo", result.draft, edit.is_seen)
        return Undo(
            session_id=session.id,
            applied=not dry_run,
            edit=edit.kind,
            edited_at=edit.time,
            edits_left=len(edits) - 1,
            bytes_before=bench.size,
            bytes_after=result.draft.size,
            bytes_kept=result.bytes_kept,
            relinked=result.relinked,
            thinking_dropped=result.thinking_dropped,
            notes=_notes(edit.kind, result),
            dry_run=dry_run,
        )


def _notes(kind: str, result: Undoing) -> list[str]:
    notes = {
        "Later turns that descended from a line of the repair now descend from the line before it.": result.relinked,
        "Later thinking was signed against the edited text, so it is dropped.": result.thinking_dropped,
        "The old version ended in mid-line, so a newline parts it from the later turns.": result.added_newline,
        "Whatever that repair mended is as it was.": kind == "fix",
    }
    return [note for note, applies in notes.items() if applies]
