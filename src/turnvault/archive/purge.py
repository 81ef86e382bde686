"""Rewriting every commit so that a forgotten session or a redacted secret is in no object."""

import re
from functools import cache

from msgspec.structs import replace

from turnvault import progress
from turnvault.archive.archive import Archive, Commit
from turnvault.archive.git import MAIN
from turnvault.archive.label import SESSION, TRIGGER, Label
from turnvault.archive.model import Edit, Ledger, Manifest, Removed, Saved, Version
from turnvault.archive.policy import Group
from turnvault.archive.scrub import Scrubber
from turnvault.archive.writer import Writer

_SCRATCH_REF = "refs/rewriting"
_ID = re.compile("[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


def rewrite(archive: Archive, heads: dict[str, str], removed: Removed) -> None:
    """Point each ref at a clean copy of its commits. The same input gives the same commits, so it can be repeated."""
    commits = archive.log("--reverse", "--topo-order", *heads.values()) if heads else []
    with archive.writing(rewrite=True) as writer:
        cleaner = _Cleaner(archive, writer, Scrubber(removed))
        written: dict[str, tuple[str, Manifest]] = {}
        for number, commit in enumerate(commits, 1):
            manifest = cleaner.manifest(archive.objects.manifest(commit.id))
            parents = [written[parent] for parent in commit.parents]
            old, names = parents[0][1] if parents else Manifest(), [name for name, _ in parents]
            name = writer.commit(old, manifest, cleaner.message(commit), names, commit.when, _SCRATCH_REF)
            written[commit.id] = name, manifest
            progress.report("Rewriting the archive", number, len(commits))
        for ref, tip in heads.items():
            writer.point(ref, written[tip][0])
    archive.git.run("update-ref", "-d", _SCRATCH_REF)


def drop_unreachable(archive: Archive) -> None:
    archive.objects.close()
    keep = archive.heads()
    for ref in archive.git.text("for-each-ref", "--format=%(refname)").splitlines():
        if ref not in keep:
            archive.git.run("update-ref", "-d", ref)
    archive.git.run("repack", "-adq", "--window=0")
    archive.git.run("prune", "--expire=now")


def record(archive: Archive, removed: Removed, trigger: str) -> None:
    """Commit the digests by which later backups, pulls and imports keep the data out."""
    head = archive.head()
    old = archive.objects.manifest(head)
    new = old.copy()
    new.removed = Removed(
        tuple(dict.fromkeys((*old.removed.sessions, *removed.sessions))),
        tuple(dict.fromkeys((*old.removed.secrets, *removed.secrets))),
    )
    if new != old:
        with archive.writing() as writer:
            writer.commit(old, new, Label(trigger).message(), [head] if head else [], ref=MAIN)


class _Cleaner:
    def __init__(self, archive: Archive, writer: Writer, scrubber: Scrubber) -> None:
        self._objects, self._writer, self._scrubber = archive.objects, writer, scrubber
        self._shards: dict[int, dict[str, Saved]] = {}  # by identity: `Objects` keeps each decoded shard
        self._chunks: dict[str, tuple[bool, bool]] = {}
        self._version = cache(self._clean_version)

    def manifest(self, manifest: Manifest) -> Manifest:
        clean = Manifest()
        clean.removed = manifest.removed
        for name, shard in manifest.shards.items():
            if id(shard) not in self._shards:
                kept = (item for item in shard.items() if not self._scrubber.drops(item[0]))
                self._shards[id(shard)] = {path: self._saved(path, saved) for path, saved in kept}
            clean.shards[name] = self._shards[id(shard)]
        for session, ledger in manifest.ledgers.items():
            if not self._scrubber.is_forgotten(session):
                clean.ledgers[session] = self._ledger(ledger)
        return clean

    def message(self, commit: Commit) -> str:
        named = [commit.trailers.get(SESSION), *_ID.findall(commit.message)]
        if any(map(self._scrubber.is_forgotten, named)):
            group: Group = "user" if commit.subject.startswith("csb user") else "noise"
            kept = {key: value for key, value in commit.trailers.items() if key.startswith("Imported")}
            return Label(commit.trailers.get(TRIGGER, "manual"), trailers=kept).message(group)
        message = self._scrubber.mask(commit.message.encode()).decode("utf-8", "replace")
        if self._scrubber.may_change("") and SESSION in commit.trailers:
            # A name that was cut short may end in part of a secret, which no digest can find.
            return re.sub(r" \(.{55,}\)\n", "\n", message, count=1)
        return message

    def _saved(self, path: str, saved: Saved) -> Saved:
        kind = path if path == "history.jsonl" else "any.jsonl" if path.endswith((".jsonl", ".jsonl.record")) else "any"
        return replace(
            saved, version=self._version(kind, saved.version), fuller=saved.fuller and self._version(kind, saved.fuller)
        )

    def _ledger(self, ledger: Ledger) -> Ledger:
        def clean(version: Version) -> Version:
            return self._version("any.jsonl", version)

        def clean_edit(edit: Edit) -> Edit:
            return replace(edit, before=clean(edit.before), after=clean(edit.after))

        return Ledger(
            history=tuple(replace(piece, version=clean(piece.version)) for piece in ledger.history),
            base=clean(ledger.base),
            edits=tuple(map(clean_edit, ledger.edits)),
            pending=ledger.pending and clean_edit(ledger.pending),
            previous=ledger.previous and self._ledger(ledger.previous),
        )

    def _clean_version(self, kind: str, version: Version) -> Version:
        """Masks keep lengths, and depend only on what precedes them, so a prefix stays a prefix."""
        if not self._scrubber.may_change(kind) or self._is_known_clean(kind, version):
            return version
        with self._objects.open(version) as stream:
            clean = self._scrubber.scrubbed(kind, stream)
        if clean is None:
            return version
        with clean:
            return self._writer.store(clean, version.size)[0]

    def _is_known_clean(self, kind: str, version: Version) -> bool:
        """Versions of a large transcript share most chunks, so each chunk is examined once."""
        if kind != "any.jsonl" or not version.is_chunked:
            return False
        *inner, last = (self._chunk_verdict(blob) for _, blob in self._objects.chunks(version))
        return last[0] and all(is_clean and ends_line for is_clean, ends_line in inner)

    def _chunk_verdict(self, blob: str) -> tuple[bool, bool]:
        if blob not in self._chunks:
            data = self._objects.read(blob)
            self._chunks[blob] = self._scrubber.mask(data) == data, data.endswith(b"\n")
        return self._chunks[blob]
