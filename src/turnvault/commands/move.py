"""Following a project folder that was moved or renamed."""

import os
from typing import Annotated, Unpack

from msgspec import Struct

from turnvault.archive.snapshot import snapshot
from turnvault.catalog.catalog import Catalog
from turnvault.catalog.session import Session
from turnvault.commands.answer import Answer, AnswerMeta, answer
from turnvault.commands.declare import command, doc
from turnvault.commands.keeping import find_parent, label_for, sole_writer
from turnvault.commands.options import DryRun, Home, open_catalog
from turnvault.edit import moving
from turnvault.errors import InvalidArgsError, NotFoundError, RefusedError
from turnvault.home import naming
from turnvault.home.running import Activity
from turnvault.transcript.entry import Json


class MovedSession(Struct):
    session_id: str
    from_project: str
    to_project: str
    cwd: str


class Moved(Struct):
    sessions: list[MovedSession]
    memory: bool
    dry_run: bool


@command("move ~/code/shop ~/work/shop --dry-run")
def move(
    old_path: Annotated[
        str, doc("Where the project was. With --session, the one path given is the new one.", "OLD_PATH")
    ],
    new_path: Annotated[str | None, doc("Where it is now.", "NEW_PATH")] = None,
    *,
    session: Annotated[str | None, doc("Move only this session.", "SESSION")] = None,
    dry_run: DryRun = False,
    **options: Unpack[Home],
) -> Answer[Moved]:
    """Carry a project's sessions, worktrees and memory along after its folder was moved. The model sees no change."""
    if (session is None) == (new_path is None):
        raise InvalidArgsError("Give OLD_PATH NEW_PATH, or --session SESSION NEW_PATH.")
    new = naming.destination(new_path or old_path)
    with open_catalog(options) as catalog:
        if session:
            found = find_parent(catalog, session, {})
            if not found.has_file:
                raise RefusedError(
                    f"Session {found.id} is not on disk. Use `turnvault restore {found.id[:8]} --to {new}`."
                )
            old, moves, memory = found.main.facts.cwd or new, [(found, new, naming.folder_name(new))], None
        else:
            old = naming.absolute(old_path)
            moves, memory = _of_project(catalog, old, new)
        moves = [each for each in moves if (each[0].main.facts.cwd, each[0].project) != each[1:]]
        _require_movable(catalog, moves)
        if not os.path.isdir(new):
            catalog.warn(f"{new} does not exist yet. Create it before resuming.")
        if not dry_run and (moves or memory):
            _carry_out(catalog, moves, memory, old, new)
        rows = [MovedSession(each.id, each.project, project, cwd) for each, cwd, project in moves]
        return answer(catalog, Moved(rows, memory is not None, dry_run), AnswerMeta(len(rows), len(rows)))


Move = tuple[Session, str, str]  # with its new working directory and project folder


def _of_project(catalog: Catalog, old: str, new: str) -> tuple[list[Move], str | None]:
    """Sessions go by their recorded folder, since different paths can share one project folder."""
    if old == new:
        raise InvalidArgsError("OLD_PATH and NEW_PATH are the same.")
    old_name, moves, purged = naming.folder_name(old), [], 0
    sessions = [each for each in catalog.sessions_in(catalog.projects) if not each.machine]
    catalog.library.load(each.main for each in sessions)
    is_shared = False
    for each in sessions:
        cwd = each.main.facts.cwd or next(filter(None, (agent.facts.cwd for agent in each.agents)), None)
        if (cwd is None and each.project != old_name) or (cwd and _within(new, old) and _within(cwd, new)):
            continue
        if not _within(cwd or old, old):
            is_shared |= each.project == old_name
        elif each.state == "purged":
            purged += 1
        else:
            moved = new + (cwd or old)[len(old) :]
            moves.append((each, moved, naming.folder_name(new if each.project == old_name else moved)))
    memory = os.path.join(catalog.places.projects, old_name, "memory")
    has_memory = os.path.isdir(memory) and old_name != naming.folder_name(new)
    if purged:
        catalog.warn(
            f"{purged} purged sessions stay under the old path. `turnvault restore SESSION --to {new}` brings one over."
        )
    if has_memory and is_shared:
        catalog.warn(f"{memory} stays, since sessions of another path share its folder.")
    if not (moves or has_memory or purged):
        raise NotFoundError(f"No session was recorded in {old}. `turnvault projects` shows each project's path.")
    return moves, memory if has_memory and not is_shared else None


def _require_movable(catalog: Catalog, moves: list[Move]) -> None:
    activity, targets = Activity(catalog.places), set()
    for session, _, project in moves:
        if running := activity.evidence(session.id, session.path):
            raise RefusedError(f"Session {session.id} is running: {running}. Close it and wait a minute.")
        moving.require_room(session, os.path.join(catalog.places.projects, project))
        if session.has_file and (session.id, project) in targets:
            raise RefusedError(f"There are two copies of {session.id}. Keep one of them, then move it.")
        targets.add((session.id, project))


def _carry_out(catalog: Catalog, moves: list[Move], memory: str | None, old: str, new: str) -> None:
    projects, left = catalog.places.projects, []
    with sole_writer(catalog) as archive:
        snapshot(archive, label_for(catalog, "manual", None))
        if memory:
            left += moving.merge_into(memory, os.path.join(projects, naming.folder_name(new), "memory"))
        for session, cwd, project in moves:
            left += moving.move_session(
                session, os.path.join(projects, project), cwd, _worktree_state(session, old, new)
            )
        for name in {session.project for session, _, _ in moves} | ({naming.folder_name(old)} if memory else set()):
            moving.remove_empty_folders(os.path.join(projects, name))
        snapshot(archive, label_for(catalog, "move", None))
    for path in left:
        catalog.warn(f"{path} stays, since the new folder has a file of that name.")


def _worktree_state(session: Session, old: str, new: str) -> list[Json]:
    """The client's last note of a worktree session's paths, brought up to date."""
    notes = [record.whole() for record in session.main.records() if record.entry.type == "worktree-state"]
    if not (notes and isinstance(state := notes[-1].get("worktreeSession"), dict)):
        return []
    paths = {
        key: new + value[len(old) :] for key, value in state.items() if isinstance(value, str) and _within(value, old)
    }
    return [notes[-1] | {"worktreeSession": state | paths}]


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith((folder + "/", folder + "\\"))
