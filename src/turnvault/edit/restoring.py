"""Planning and carrying out the return of one session to the client's folder."""

import os
import tempfile
from typing import Literal

from msgspec import Struct

from turnvault.archive.archive import Archive
from turnvault.archive.label import Label
from turnvault.archive.model import Version
from turnvault.archive.snapshot import snapshot
from turnvault.catalog.catalog import Catalog
from turnvault.catalog.session import Session
from turnvault.edit import files, moving
from turnvault.edit.placing import Holdings, copy_out, inside, relation
from turnvault.errors import RefusedError
from turnvault.home import naming
from turnvault.home.private import replacing
from turnvault.home.running import Activity, note_own_write

Action = Literal["restored", "replaced", "kept", "unchanged"]


class RestoredFile(Struct):
    path: str
    action: Action
    size: int


class Restoration:
    def __init__(
        self,
        catalog: Catalog,
        archive: Archive,
        holdings: Holdings,
        session: Session,
        cwd: str | None,
        is_exact: bool,
        force: bool,
    ) -> None:
        """With `is_exact` the version at that commit is wanted, even if a fuller one came before it."""
        self.session, self._catalog, self._archive, self._holdings, self._cwd = session, catalog, archive, holdings, cwd
        places = catalog.places
        # One copy per id: whatever is on disk is restored where it is, and moved from there.
        self._local = _local_copy(catalog, session)
        project = self._local.project if self._local else naming.folder_name(cwd) if cwd else session.project
        self._relative = f"projects/{project}/{session.id}.jsonl"
        final = naming.folder_name(cwd) if cwd else project
        self.transcript = inside(places.projects, f"{final}/{session.id}.jsonl")
        stored = holdings.elsewhere(session) | {
            f"projects/{project}/{name}": saved for name, saved in holdings.in_project(session).items()
        }
        self.files: list[RestoredFile] = []
        self.touched = list(stored)
        self._writes: list[tuple[str, Version, int, Action]] = []
        for relative, saved in stored.items():
            version, path = saved.version if is_exact else saved.best, inside(places.claude_dir, relative)
            action = self._action(relative, relation(archive, version, path), is_exact, force)
            self.files.append(RestoredFile(path, action, version.size))
            if action in ("restored", "replaced"):
                self._writes.append((relative, version, 0o600 if session.machine else saved.mode & 0o777, action))
            if relative == self._relative and saved.fuller and not is_exact:
                catalog.warn(f"{session.id} was once cut down. `turnvault history` lists its versions, for --at.")
        self._is_moving = bool(cwd and self._local and (project != final or self._local.main.facts.cwd != cwd))
        if self._is_moving or any(action == "replaced" for *_, action in self._writes):
            if running := Activity(places).evidence(session.id, places.in_client(self._relative)):
                raise RefusedError(f"Session {session.id} is running: {running}. Close it and wait a minute.")
        if self._is_moving and self._local:
            moving.require_room(self._local, os.path.dirname(self.transcript))

    @property
    def changes_anything(self) -> bool:
        return bool(self._writes) or self._is_moving

    def carry_out(self, label: Label) -> None:
        places = self._catalog.places
        doomed = {
            relative: os.stat(places.in_client(relative))
            for relative, *_, action in self._writes
            if action == "replaced"
        }
        if doomed:
            snapshot(self._archive, label, only=list(doomed))
        if self.session.machine and any(relative == self._relative for relative, *_ in self._writes):
            self._adopt_edit_record(label)
        for relative, version, mode, _ in self._writes:
            self._write(relative, version, mode, doomed.get(relative))
        if self._is_moving and self._cwd:
            with Catalog(places.claude_dir, no_index=True) as now:
                session = now.session_at(places.in_client(self._relative))
                moving.move_session(session, os.path.dirname(self.transcript), self._cwd, [])
            old, new = self._relative.split("/")[1], os.path.basename(os.path.dirname(self.transcript))
            self.touched += [path.replace(f"projects/{old}/", f"projects/{new}/", 1) for path in self.touched]

    def _write(self, relative: str, version: Version, mode: int, seen: os.stat_result | None) -> None:
        """Every file gets a fresh mtime, since the client would purge an old one again."""
        places, is_transcript = self._catalog.places, relative == self._relative
        path = places.in_client(relative)
        if seen:
            with tempfile.TemporaryFile(dir=places.data) as content:
                copy_out(self._archive, version, content)
                files.replace_closed(path, seen, content, keep_mtime=False)
        else:
            with replacing(path, mode) as new:
                copy_out(self._archive, version, new)
                if os.path.lexists(path):
                    raise RefusedError(f"Something else is at {path}, so it was left alone.")
        if is_transcript:
            if self._cwd and not self._is_moving and (seen or self._cwd != self.session.main.facts.cwd):
                with open(path, "a+b") as file:
                    moving.note_new_place(file, self.session.id, self._cwd, [])
            note_own_write(places, self.session.id, path)

    def _action(self, relative: str, standing: str, is_exact: bool, force: bool) -> Action:
        if standing in ("missing", "same"):
            return "restored" if standing == "missing" else "unchanged"
        if force or standing == "older":
            return "replaced"
        if relative == self._relative and (is_exact or standing == "diverged"):
            other = f"the copy from {self.session.machine}" if self.session.machine else "the archived version"
            raise RefusedError(
                f"Session {self.session.id} on disk has content that {other} lacks. Both are kept. "
                "--force replaces the one on disk, after a snapshot; `turnvault reconstruct --at` writes the other elsewhere."
            )
        if standing == "diverged":
            self._catalog.warn(f"{relative} differs from the archived version and was kept; --force replaces it.")
        return "kept"

    def _adopt_edit_record(self, label: Label) -> None:
        """A session that was cleaned on the other machine keeps its full history, and its undo, here."""
        if ledger := self._holdings.ledger(self.session):
            head = self._archive.head()
            old = self._archive.objects.manifest(head)
            new = old.copy()
            new.ledgers[self.session.id] = ledger
            with self._archive.writing() as writer:
                writer.commit(old, new, label.message(), [head] if head else [])


def _local_copy(catalog: Catalog, session: Session) -> Session | None:
    if session.has_file:
        return session
    copies = (each for project in catalog.projects for each in catalog.sessions(project) if each.id == session.id)
    on_disk = (
        [each for each in copies if each.has_file or each.has_folder] if session.machine or session.has_folder else []
    )
    return max(on_disk, key=lambda each: each.has_file, default=None)
