"""Comparing the client's folder with the archive, by looking at file times alone."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from turnvault.archive.model import Manifest
from turnvault.archive.policy import Policy, is_secret_or_junk
from turnvault.errors import NotFoundError
from turnvault.home.config import read_config
from turnvault.home.places import Places, own_folders
from turnvault.home.private import replacing
from turnvault.home.walk import files_under, is_settled, stamp_of


class Seen(Struct, gc=False):
    relative: str
    path: str
    status: os.stat_result
    stamp: str | None  # None if it changed too recently for its times to be trusted


class Survey(Struct):
    suspects: list[Seen] = []  # new, or perhaps changed
    vanished: list[str] = []
    warnings: list[str] = []
    failures: list[str] = []


class Stamps:
    """How each file looked when it was last read. It is a cache, trusted only where git agrees on the content."""

    def __init__(self, places: Places) -> None:
        self._path = os.path.join(places.cache, "stamps")
        self.known: dict[str, tuple[str | None, str]] = {}
        with suppress(OSError, ValueError), open(self._path, "rb") as file:
            self.known = msgspec.msgpack.decode(file.read(), type=dict[str, tuple[str | None, str]])

    def save(self) -> None:
        with suppress(OSError), replacing(self._path, durable=False) as file:
            file.write(msgspec.msgpack.encode(self.known))


def survey(places: Places, manifest: Manifest, stamps: Stamps, only: Iterable[str] | None = None) -> Survey:
    """Of the whole folder, or of the given paths in it."""
    if not os.path.isdir(places.claude_dir):
        raise NotFoundError(f"There is no {places.claude_dir}. If yours is elsewhere, give --claude-dir.")
    found, policy = Survey(), Policy(read_config(places).exclude)
    ours = {os.path.relpath(path, places.claude_dir).replace(os.sep, "/") for path in _own_folders_in(places)}
    unseen = dict(manifest.items())
    if only is None:
        skips = (lambda relative: relative in ours or policy.skips(relative)) if ours else policy.skips
        files = files_under(places.claude_dir, found.warnings.append, skips, fail=found.failures.append)
    else:
        files = ((relative, places.in_client(relative)) for relative in only)
    now = time.time_ns()
    for relative, path in files:
        try:
            status = os.stat(path)
        except OSError:
            continue
        saved, stamp = unseen.pop(relative, None), stamp_of(status)
        if saved and not saved.gone and stamps.known.get(relative) == (stamp, saved.version.id):
            continue
        if not relative.isascii() and relative.encode("utf-8", "replace").decode() != relative:
            found.failures.append(f"{path}: its name is not UTF-8; rename it, or exclude it in {places.config_file}")
        elif not (os.path.islink(path) and is_secret_or_junk(os.path.basename(os.path.realpath(path)))):
            found.suspects.append(Seen(relative, path, status, stamp if is_settled(status, now) else None))
    if not found.failures:
        asked = unseen if only is None else unseen.keys() & set(only)
        found.vanished = [relative for relative in asked if not unseen[relative].gone]
    return found


def _own_folders_in(places: Places) -> list[str]:
    return [folder for folder in own_folders() if folder.startswith(places.claude_dir + os.sep)]
