"""The archive's sessions, as queries need them. A cache keyed by the branch tips spares most queries a git process."""

import os
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from turnvault.archive.model import Ledger, Manifest, Saved, is_safe_path
from turnvault.home.naming import session_of
from turnvault.home.places import Places
from turnvault.home.walk import files_under

_CACHE_VERSION = b"1"


class Shelved(Struct, array_like=True, gc=False):
    """One machine's newest state of one session."""

    id: str
    project: str
    machine: str | None
    commit: str
    main: Saved | None
    ledger: Ledger | None
    packed_sidecars: Raw

    def sidecars(self) -> dict[str, Saved]:
        """By path within the session's folder."""
        return _decode_sidecars(self.packed_sidecars)


class _File(Struct, gc=False):
    project: str
    name: str  # within the session's folder; empty for the transcript
    saved: Saved


_decode_sidecars = msgspec.msgpack.Decoder(dict[str, Saved]).decode


def load_shelf(places: Places, use_cache: bool) -> list[Shelved]:
    if not os.path.isdir(places.archive):
        return []
    tips, cache = _tips(places), os.path.join(places.cache, "shelf")
    if use_cache:
        with suppress(OSError, ValueError), open(cache, "rb") as file:
            cached_tips, shelf = msgspec.msgpack.decode(file.read(), type=tuple[bytes, list[Shelved]])
            if cached_tips == tips:
                return shelf
    from turnvault.archive.archive import MACHINES, Archive
    from turnvault.home.private import replacing

    shelf = []
    with Archive(places) as archive:
        for ref, commit in archive.heads().items():
            machine = ref.removeprefix(MACHINES) if ref.startswith(MACHINES) else None
            shelf += shelve(archive.objects.manifest(commit), commit, machine)
    if use_cache:
        with suppress(OSError), replacing(cache, durable=False) as new:
            new.write(msgspec.msgpack.encode((tips, shelf)))
    return shelf


def shelve(manifest: Manifest, commit: str, machine: str | None) -> list[Shelved]:
    """One item per session id, in the project where it was last seen, so that a move leaves no ghost."""
    by_session: dict[str, list[_File]] = {}
    for path, saved in manifest.items():
        if path.startswith("projects/") and (session := session_of(path)) and (not machine or is_safe_path(path)):
            _, project, _, *inside = path.split("/")
            if is_safe_path(session):
                by_session.setdefault(session, []).append(_File(project, "/".join(inside), saved))
    shelf = []
    for session, files in by_session.items():
        files.sort(key=_precedence)
        best = files[-1]
        sidecars = {
            file.name: file.saved for file in files if file.name and (file.project == best.project or file.saved.gone)
        }
        main = None if best.name else best.saved
        if main or any(name.startswith(("subagents/", "tool-results/")) for name in sidecars):
            packed = Raw(msgspec.msgpack.encode(sidecars))
            shelf.append(Shelved(session, best.project, machine, commit, main, manifest.ledgers.get(session), packed))
    return shelf


def _precedence(file: _File) -> tuple[bool, bool, int, int, str]:
    """A transcript outranks a sidecar, a file on disk one that is gone, and a newer file an older one."""
    return not file.name, not file.saved.gone, file.saved.mtime_ns, file.saved.version.size, file.project


def _tips(places: Places) -> bytes:
    paths = sorted(path for _, path in files_under(os.path.join(places.archive, "refs"), lambda _: None))
    tips = [_CACHE_VERSION]
    for path in (*paths, os.path.join(places.archive, "packed-refs")):
        with suppress(OSError), open(path, "rb") as file:
            tips += [os.fsencode(path), file.read()]
    return b"\0".join(tips)
