"""Edit records: committed before a write, and settled after it, or after a crash, by looking at the file."""

import os
import stat
from contextlib import suppress

from msgspec.structs import replace
from xxhash import xxh3_128

from turnvault.archive.archive import Archive
from turnvault.archive.label import Label
from turnvault.archive.model import Edit, Ledger, Manifest, Piece
from turnvault.edit import files
from turnvault.home.naming import is_main_transcript, session_of
from turnvault.home.private import remove_leftovers


def with_pending(known: Ledger | None, edit: Edit, needs_newline: bool) -> Ledger:
    """The record that holds once `edit` is written. An undo takes an edit off the stack; all else adds one."""
    history, edits = (known.history, known.edits) if known else ((), ())
    start = known.base.size if known else 0
    if edit.before.size > start:
        history += (Piece(edit.before, start),)
    if needs_newline and history:
        history = (*history[:-1], replace(history[-1], add_newline=True))
    return Ledger(history, edit.after, edits[:-1] if edit.kind == "undo" else (*edits, edit), edit, known)


def settle(archive: Archive, label: Label | None = None) -> None:
    """Close each pending record: the write happened, or it is rolled back. The caller holds the lock."""
    head = archive.head()
    old = archive.objects.manifest(head)
    pending = {session: ledger for session, ledger in old.ledgers.items() if ledger.pending}
    if not (head and pending):
        return
    new = old.copy()
    for session, ledger in pending.items():
        del new.ledgers[session]
        if outcome := _settled(archive, new, session, ledger):
            new.ledgers[session] = outcome
    with archive.writing() as writer:
        writer.commit(old, new, (label or Label("recover")).message(), [head])


def _settled(archive: Archive, manifest: Manifest, session: str, ledger: Ledger) -> Ledger | None:
    assert ledger.pending
    edit = ledger.pending
    for relative, saved in list(manifest.items()):
        path = archive.places.in_client(relative)
        if is_main_transcript(relative) and session_of(relative) == session and os.path.isfile(path):
            remove_leftovers(os.path.dirname(os.path.realpath(path)))
            files.finish_replacing(path)
            with open(path, "rb") as stream:
                # A repair may only append, and an undo may only cut, so the longer version decides.
                is_old = edit.before.size > edit.after.size and edit.before.is_prefix_of(stream)
                is_written = not is_old and edit.after.is_prefix_of(stream)
            if is_written:
                status = os.stat(path)
                mode = stat.S_IMODE(status.st_mode)
                manifest.put(
                    relative, replace(saved, version=edit.after, mtime_ns=status.st_mtime_ns, mode=mode, gone=False)
                )
                done = replace(ledger, pending=None, previous=None)
                return done if done.edits or not _history_is_the_file(archive, done) else None
            if edit.in_place:
                with (
                    archive.objects.open(edit.before) as before,
                    archive.objects.open(edit.after) as after,
                    suppress(OSError),
                ):
                    files.roll_back_lines(path, before, after)
    return ledger.previous


def _history_is_the_file(archive: Archive, ledger: Ledger) -> bool:
    hasher = xxh3_128()
    for piece in ledger.history:
        with archive.objects.open(piece.version) as stream:
            stream.seek(piece.start)
            while data := stream.read(1 << 20):
                hasher.update(data)
        hasher.update(b"\n" * piece.add_newline)
    return hasher.hexdigest() == ledger.base.hash
