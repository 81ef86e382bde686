"""Which archived files belong to a session, and putting one back."""

import os
from typing import IO, Literal

from xxhash import xxh3_128

from turnvault.archive.archive import MACHINES, Archive
from turnvault.archive.git import MAIN
from turnvault.archive.model import MAX_BLOB_BYTES, Ledger, Manifest, Saved, Version, hash_of, is_safe_path
from turnvault.archive.shelf import shelve
from turnvault.archive.shrinkage import compare_turns
from turnvault.catalog.session import Session
from turnvault.errors import ArchiveError, RefusedError
from turnvault.home.naming import session_of
from turnvault.home.places import local_name

Relation = Literal["missing", "same", "newer", "older", "diverged"]
_OUTSIDE_PROJECTS = ("file-history/", "tasks/", "todos/", "session-states/")


class Holdings:
    """The archive's sessions at one commit."""

    def __init__(self, archive: Archive, machine: str | None, commit: str | None = None) -> None:
        self.commit = commit or archive.heads().get(MACHINES + machine if machine else MAIN)
        self.manifest: Manifest = archive.objects.manifest(self.commit)
        self._shelf = {each.id: each for each in shelve(self.manifest, self.commit or "", machine)}
        self._extras: dict[str | None, dict[str, Saved]] = {}
        for path, saved in self.manifest.items():
            if path.startswith(_OUTSIDE_PROJECTS) and is_safe_path(path):
                self._extras.setdefault(session_of(path), {})[path] = saved

    def in_project(self, session: Session) -> dict[str, Saved]:
        """By path within the project's folder, with the transcript last."""
        found: dict[str, Saved] = {}
        for each in (*session.flat_agents, session):
            if shelved := self._shelf.get(each.id):
                found |= {f"{each.id}/{name}": saved for name, saved in shelved.sidecars().items()}
                found |= {f"{each.id}.jsonl": shelved.main} if shelved.main else {}
        return found

    def elsewhere(self, session: Session) -> dict[str, Saved]:
        """Rewind checkpoints and task lists, by path within the client's folder."""
        return self._extras.get(session.id, {})

    def ledger(self, session: Session) -> Ledger | None:
        """The record that goes with its transcript there, which a pending edit had not changed yet."""
        ledger = self.manifest.ledgers.get(session.id)
        return ledger.previous if ledger and ledger.pending else ledger


def relation(archive: Archive, version: Version, path: str) -> Relation:
    """How the file on disk stands to an archived version. `older` means that replacing it loses nothing."""
    if not os.path.isfile(path):
        return "missing"
    with open(path, "rb") as disk, archive.objects.open(version) as stored:
        size = os.fstat(disk.fileno()).st_size
        if size >= version.size and version.is_prefix_of(disk):
            return "same" if size == version.size else "newer"
        if size < version.size and hash_of(disk, size).digest() == hash_of(stored, size).digest():
            return "older"
        if not path.endswith(".jsonl"):
            return "diverged"
        change = compare_turns(disk, stored)
        return "older" if not change.gained and (change.lost or size < version.size) else "diverged"


def copy_out(archive: Archive, version: Version, target: IO[bytes]) -> None:
    """`target` must be a file that is thrown away on failure, since damage shows only at the end."""
    hasher = xxh3_128()
    with archive.objects.open(version) as stream:
        while data := stream.read(MAX_BLOB_BYTES):
            hasher.update(data)
            target.write(data)
    if hasher.hexdigest() != version.hash:
        raise ArchiveError(f"Version {version.id} in the archive is damaged. Run `turnvault verify`.")


def inside(folder: str, relative: str) -> str:
    # Only Windows gives a meaning to these two, and elsewhere a user's file may well have them in its name.
    plain = relative if os.name == "nt" else relative.replace("\\", "_").replace(":", "_")
    if not is_safe_path(plain):
        raise RefusedError(f"The stored path {relative!r} could lead outside {folder}.")
    return os.path.join(folder, *local_name(relative).split("/"))
