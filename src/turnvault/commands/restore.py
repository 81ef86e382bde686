"""Putting sessions back, so that the client can resume them."""

import os
from typing import Annotated, Unpack

from msgspec import Struct

from turnvault.archive.archive import Archive
from turnvault.archive.snapshot import snapshot
from turnvault.catalog.catalog import Catalog
from turnvault.catalog.session import Session
from turnvault.commands.answer import Answer, AnswerMeta, answer
from turnvault.commands.declare import command, doc
from turnvault.commands.keeping import find_parent, label_for, sole_writer
from turnvault.commands.options import Addressing, DryRun, SessionArg, one_of, open_catalog
from turnvault.edit.placing import Holdings
from turnvault.edit.restoring import Restoration, RestoredFile
from turnvault.errors import InvalidArgsError, NotFoundError
from turnvault.home import naming


class RestoredSession(Struct):
    session_id: str
    path: str
    files: list[RestoredFile]


class Restored(Struct):
    sessions: list[RestoredSession]
    dry_run: bool


@command("restore fix-login")
def restore(
    session: SessionArg = None,
    *,
    all_purged: Annotated[bool, doc("Every session of this machine that is no longer on disk.")] = False,
    at: Annotated[str | None, doc("As it was at this commit.", "COMMIT")] = None,
    to: Annotated[str | None, doc("Make it resumable in this project folder.", "PATH")] = None,
    force: Annotated[bool, doc("Replace newer or different files, after a snapshot of them.")] = False,
    dry_run: DryRun = False,
    **options: Unpack[Addressing],
) -> Answer[Restored]:
    """Put a purged, shrunk or pulled session back with its files, so that `claude --resume` works."""
    for name, value in (("at", at), ("to", to)):
        one_of(all_purged=all_purged, **{name: value})
    if all_purged and session:
        raise InvalidArgsError("Give SESSION or --all-purged, not both.")
    with open_catalog(options) as catalog:
        if all_purged:
            own = (each for each in catalog.sessions_in(catalog.projects) if not each.machine and not each.has_file)
            sessions = [each for each in own if each.shelved and each.shelved.main]
        else:
            sessions = [find_parent(catalog, session, options)]
        done = restore_sessions(catalog, sessions, at, to, force, dry_run)
        return answer(catalog, Restored(done, dry_run), AnswerMeta(len(done), len(done)))


def restore_sessions(
    catalog: Catalog, sessions: list[Session], at: str | None, to: str | None, force: bool, dry_run: bool
) -> list[RestoredSession]:
    Archive(catalog.places).require()
    cwd = naming.destination(to) if to else None
    if cwd and not os.path.isdir(cwd):
        catalog.warn(f"{cwd} does not exist yet. Create it before resuming.")
    if not sessions:
        return []
    with sole_writer(catalog, dry_run) as archive:
        holdings = Holdings(archive, sessions[0].machine, archive.find_commit(at) if at else None)
        plans = []
        for session in sessions:
            if not holdings.in_project(session):
                when = f" at {at}" if at else "; `turnvault backup` saves it"
                raise NotFoundError(f"The archive does not have session {session.id}{when}.")
            plans.append(Restoration(catalog, archive, holdings, session, cwd, is_exact=bool(at), force=force))
        if not dry_run:
            label = label_for(catalog, "restore", sessions[0].id if len(sessions) == 1 else None)
            try:
                for plan in plans:
                    plan.carry_out(label)
            finally:
                if any(plan.changes_anything for plan in plans):
                    snapshot(archive, label, only=[path for plan in plans for path in plan.touched])
        return [RestoredSession(plan.session.id, plan.transcript, plan.files) for plan in plans]
