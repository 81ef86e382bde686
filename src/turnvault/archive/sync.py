"""Carrying the archive over any git remote. Each machine has its own branch, so nothing ever merges."""

import os
import re
import socket
from contextlib import suppress

from turnvault.archive import purge
from turnvault.archive.archive import MACHINES, Archive
from turnvault.archive.contents import versions_in
from turnvault.archive.git import MAIN
from turnvault.archive.model import Removed, Version
from turnvault.archive.objects import OBJECT_ID
from turnvault.errors import ArchiveError, InvalidArgsError, RefusedError
from turnvault.home.private import opener

REMOTE_BRANCHES = "refs/heads/machines/"
_INCOMING = "refs/incoming/"
_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,80}", re.ASCII)
_BAD_PATH = re.compile(r"(^|/)\.{0,2}(/|$)|\0")


def own_name(archive: Archive) -> str | None:
    return _setting(archive, "turnvault.machine")


def name_this_machine(archive: Archive) -> str:
    """The host's name and a random ending: a new archive must never push over an old one's branch."""
    if not (name := own_name(archive)):
        host = re.sub("[^A-Za-z0-9]+", "-", socket.gethostname().partition(".")[0]).strip("-")[:30]
        name = f"{host or 'machine'}-{os.urandom(3).hex()}"
        _set(archive, "turnvault.machine", name)
    if not _NAME.fullmatch(name):
        raise InvalidArgsError(f"turnvault.machine in {archive.places.archive} may hold letters, digits, - and _.")
    return name


def address_of(archive: Archive, given: str | None) -> str:
    if not (address := given or _setting(archive, "turnvault.remote")):
        raise InvalidArgsError("Give REMOTE, a git URL or path. It is remembered from then on.")
    if address.startswith("-"):
        raise InvalidArgsError(f"{address!r} is not a git URL or path.")
    local = os.path.expanduser(address)
    return os.path.abspath(local) if os.path.exists(local) else address


class Remote:
    def __init__(self, archive: Archive, address: str) -> None:
        self._archive, self._address = archive, address
        self.shown = re.sub(r"^(https?://)[^/]*@", r"\1", address)  # a URL may hold a token

    def tips(self) -> dict[str, str]:
        """By machine."""
        listed = self._git("ls-remote", "--heads").decode("utf-8", "replace")
        tips = (line.partition(f"\t{REMOTE_BRANCHES}") for line in listed.splitlines())
        return {name: commit for commit, _, name in tips if _NAME.fullmatch(name)}

    def remember(self) -> None:
        _set(self._archive, "turnvault.remote", self._address)

    def push(self, machine: str, remote_tip: str | None) -> None:
        branch = REMOTE_BRANCHES + machine
        # Noted first: if we are killed after the push, the commit there must still count as ours.
        with open(_pushed_file(self._archive), "a", encoding="ascii", opener=opener) as file:
            file.write(f"{self._archive.head()}\n")
        options = ("--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
        self._git("push", *options, f"--force-with-lease={branch}:{remote_tip or ''}", specs=[f"{MAIN}:{branch}"])

    def pull(self, machine: str) -> bool:
        """Take over its branch, less what we removed. Returns whether that machine has rewritten its history.

        If objects came in or were cut loose that must not stay, this leaves the removal mark for the caller.
        """
        archive, incoming, ref = self._archive, _INCOMING + machine, MACHINES + machine
        removed, known = archive.manifest().removed, archive.heads().get(ref)
        was_marked = archive.places.has_unfinished_removal
        if removed:
            purge.set_mark(archive.places, Removed())
        try:
            options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--no-recurse-submodules")
            _set(archive, "fetch.fsckObjects", "true")
            self._git("fetch", *options, specs=[f"+{REMOTE_BRANCHES}{machine}:{incoming}"])
            tip, before = archive.find_commit(incoming), pulled_tip(archive, machine)
            try:
                _require_sound(archive, [tip, *([f"^{known}"] if known else [])])
            except ArchiveError as error:
                purge.set_mark(archive.places, Removed())
                raise ArchiveError(f"The branch of {machine} was not taken over. {error}") from error
            if is_rewritten := bool(before and not is_ancestor(archive, before, tip)):
                purge.set_mark(archive.places, Removed())
            if removed:
                purge.rewrite(archive, {ref: tip}, removed)
                if archive.heads()[ref] == tip and not (was_marked or is_rewritten):  # all that came in is clean
                    os.remove(archive.places.removal_mark)
            else:
                archive.git.run("update-ref", ref, tip)
            _set(archive, f"pulled.{machine}.tip", tip)
            return is_rewritten
        finally:
            archive.git.run("update-ref", "-d", incoming)

    def _git(self, command: str, *options: str, specs: list[str] | None = None) -> bytes:
        try:
            return self._archive.git.run(command, *options, "--", self._address, *specs or (), as_user=True)
        except ArchiveError as error:
            said = str(error).partition(f"{self._archive.git.directory}: ")[2] or str(error)
            raise ArchiveError(
                f"git {command} failed for {self.shown}: {said.replace(self._address, self.shown)}"
            ) from None


def pulled_tip(archive: Archive, machine: str) -> str | None:
    """As the remote had it. Our copy has another id if we removed something from it."""
    return _setting(archive, f"pulled.{machine}.tip") if MACHINES + machine in archive.heads() else None


def is_ancestor(archive: Archive, old: str, new: str) -> bool:
    is_here = archive.git.text("rev-parse", "--verify", "--quiet", f"{old}^{{commit}}", allow=1)
    return bool(is_here) and archive.git.text("merge-base", old, new, allow=1) == old


def require_own(archive: Archive, machine: str, remote_tip: str) -> None:
    """After `redact` or `forget` we replace the commits that we pushed, but never someone else's."""
    with suppress(FileNotFoundError), open(_pushed_file(archive), encoding="ascii") as file:
        if remote_tip in file.read().split():
            return
    raise RefusedError(
        f"The remote's branch machines/{machine} has commits that this archive did not push. If the archive is a copy "
        f"of another, give it its own name: git --git-dir '{archive.places.archive}' config --unset turnvault.machine"
    )


def _require_sound(archive: Archive, revisions: list[str]) -> None:
    """A later `redact` must be able to rewrite these commits, and their names go into git's own commands."""
    commits = archive.log(*revisions)
    versions = versions_in(archive, commits)
    sessions = {session for commit in commits for session in archive.objects.manifest(commit.id).ledgers}
    for path in (*(path for paths in versions.values() for path in paths), *sessions):
        if _BAD_PATH.search(path):
            raise ArchiveError(f"It holds the path {path!r}, which could lead outside its folder.")
    sizes = [part for version in versions for part in _blob_sizes(archive, version)]
    found = archive.git.run("cat-file", "--batch-check", feed="".join(f"{blob}\n" for blob, _ in sizes).encode())
    if found.decode().splitlines() != [f"{blob} blob {size}" for blob, size in sizes]:
        raise ArchiveError("Its files do not match its own list of them. Run `turnvault verify` on that machine.")


def _blob_sizes(archive: Archive, version: Version) -> list[tuple[str, int]]:
    if not OBJECT_ID.fullmatch(version.id):
        raise ArchiveError(f"It names the object {version.id!r}, which is not a git id.")
    chunks = archive.objects.chunks(version)
    ends = [*(offset for offset, _ in chunks[1:]), version.size]
    return [(blob, end - start) for (start, blob), end in zip(chunks, ends, strict=True)]


def _pushed_file(archive: Archive) -> str:
    return os.path.join(archive.places.archive, "turnvault-pushed")


def _setting(archive: Archive, key: str) -> str | None:
    return (archive.git.text("config", "--local", key, allow=1) or None) if archive.exists else None


def _set(archive: Archive, key: str, value: str) -> None:
    archive.git.run("config", "--local", key, value)
