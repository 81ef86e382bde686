"""Carrying the archive over any git remote. Each machine has its own branch, so nothing ever merges."""

import os
import re
import socket
from collections.abc import Iterator

from turnvault.archive import purge
from turnvault.archive.archive import MACHINES, Archive
from turnvault.archive.git import MAIN
from turnvault.errors import ArchiveError, InvalidArgsError

REMOTE_BRANCHES = "refs/heads/machines/"
_INCOMING = "refs/incoming/"
_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,80}", re.ASCII)


def machine_name(archive: Archive) -> str:
    """The host's name and a random ending: a new archive must never push over an old one's branch."""
    if name := archive.git.text("config", "--local", "turnvault.machine", allow=1):
        return name
    host = re.sub("[^A-Za-z0-9]+", "-", socket.gethostname().partition(".")[0]).strip("-")[:30]
    name = f"{host or 'machine'}-{os.urandom(3).hex()}"
    archive.git.run("config", "--local", "turnvault.machine", name)
    return name


def remote_address(archive: Archive, remote: str | None) -> str:
    if remote is None:
        if not (archive.exists and archive.git.text("config", "--local", "remote.origin.url", allow=1)):
            raise InvalidArgsError("Give REMOTE, a git URL or path. It is remembered from then on.")
        return "origin"
    if remote.startswith("-"):
        raise InvalidArgsError(f"{remote!r} is not a git URL or path.")
    return os.path.abspath(remote) if os.path.exists(remote) else remote


def remember(archive: Archive, remote: str) -> None:
    if remote not in archive.git.text("remote").split():
        archive.git.run("config", "--local", "remote.origin.url", remote)


def remote_tips(archive: Archive, remote: str) -> dict[str, str]:
    """By machine."""
    listed = archive.git.run("ls-remote", "--heads", "--", remote, as_user=True).decode("utf-8", "replace")
    tips = (line.partition(f"\t{REMOTE_BRANCHES}") for line in listed.splitlines())
    return {name: commit for commit, _, name in tips if _NAME.fullmatch(name)}


def unsent(archive: Archive, remote_tip: str | None) -> list[str]:
    """The revisions that a push would send."""
    is_known = remote_tip and archive.git.text("rev-parse", "--verify", "--quiet", f"{remote_tip}^{{commit}}", allow=1)
    return [MAIN, f"^{remote_tip}"] if is_known else [MAIN]


def contents(archive: Archive, revisions: list[str]) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of every message and blob in those revisions."""
    yield "commit messages", "\n".join(commit.message for commit in archive.log(*revisions)).encode()
    listed = archive.git.run("rev-list", "--objects", "--filter=object:type=blob", *revisions).decode(
        "utf-8", "replace"
    )
    carried = ("", b"")
    for blob, _, path in (line.partition(" ") for line in listed.split("\n")):
        if path and not path.startswith((".turnvault/files/", ".turnvault/edits/", ".turnvault/removed")):
            name, data = re.sub(r"/\d{12}$", "", path), archive.objects.read(blob)
            yield name, (carried[1] if carried[0] == name else b"") + data
            carried = name, b"" if data.endswith(b"\n") or name == path else data[-8192:]  # a line cut in two


def push(archive: Archive, remote: str, machine: str, remote_tip: str | None) -> None:
    """After `redact` or `forget` our commits are new ones. Otherwise, unknown commits there are not ours to replace."""
    branch = REMOTE_BRANCHES + machine
    force = [f"--force-with-lease={branch}:{remote_tip}"] if remote_tip and archive.manifest().removed else []
    archive.git.run(
        "push", "--quiet", "--no-verify", "--no-signed", *force, "--", remote, f"{MAIN}:{branch}", as_user=True
    )


def pull(archive: Archive, remote: str, machines: list[str]) -> None:
    """A branch is adopted only once it has been read as an archive, and cleaned of what we removed."""
    removed = archive.manifest().removed
    try:
        specs = [f"+{REMOTE_BRANCHES}{name}:{_INCOMING}{name}" for name in machines]
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", "--no-recurse-submodules")
        archive.git.run("fetch", *options, "--", remote, *specs, as_user=True)
        heads = {MACHINES + name: archive.find_commit(_INCOMING + name) for name in machines}
        for ref, commit in heads.items():
            try:
                archive.objects.manifest(commit)
            except ArchiveError as error:
                raise ArchiveError(f"The branch of {ref.removeprefix(MACHINES)} cannot be used. {error}") from error
        if removed:
            purge.rewrite(archive, heads, removed)
        else:
            archive.git.run(
                "update-ref", "--stdin", feed="".join(f"update {r} {c}\n" for r, c in heads.items()).encode()
            )
    finally:
        archive.git.run(
            "update-ref", "--stdin", feed="".join(f"delete {_INCOMING}{name}\n" for name in machines).encode()
        )
        if removed:
            purge.drop_unreachable(archive)
