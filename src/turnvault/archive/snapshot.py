"""Committing what changed in the client's folder."""

import os
import stat
from contextlib import ExitStack
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from turnvault import progress
from turnvault.archive.archive import Archive
from turnvault.archive.label import Label
from turnvault.archive.model import Manifest, Removed, Saved, Version
from turnvault.archive.objects import Objects
from turnvault.archive.policy import Group, group_of
from turnvault.archive.survey import Seen, Stamps, Survey, survey
from turnvault.archive.writer import Writer
from turnvault.errors import ArchiveError
from turnvault.transcript.reader import read_records


class Snapshot(Struct):
    commits: int = 0
    files: int = 0
    bytes: int = 0
    vanished: int = 0
    shrunk: list[str] = []
    warnings: list[str] = []


def snapshot(archive: Archive, label: Label, always: bool = False, only: list[str] | None = None) -> Snapshot:
    """Up to two commits. With `always`, the noise commit is made even if it is empty.

    If some file cannot be read, the rest is committed before this fails.
    """
    with archive.locked():
        parent = archive.head()
        manifest, stamps = archive.objects.manifest(parent), Stamps(archive.places)
        found = survey(archive.places, manifest, stamps, only)
        result = Snapshot(warnings=found.warnings)
        if found.suspects or found.vanished or always or not parent:
            with archive.writing() as writer:
                keeper = Keeper(writer, archive.objects, manifest.removed)
                updated = _store_all(keeper, manifest, found, stamps, result)
                groups: tuple[Group, ...] = ("noise", "user")
                for group in groups:
                    new = manifest.copy()
                    for relative, saved in updated.items():
                        if group_of(relative) == group:
                            new.put(relative, saved)
                    if new != manifest or (group == "noise" and (always or not (parent or updated))):
                        parent = writer.commit(
                            manifest, new, keeper.mask(label.message(group)), [parent] if parent else []
                        )
                        manifest, result.commits = new, result.commits + 1
            stamps.save()
            archive.tidy()
    if found.failures:
        raise ArchiveError(
            f"The rest is saved, but not these: {'; '.join(found.failures[:10])}", failures=found.failures
        )
    return result


def _store_all(
    keeper: "Keeper", manifest: Manifest, found: Survey, stamps: Stamps, result: Snapshot
) -> dict[str, Saved]:
    updated = {relative: replace(saved, gone=True) for relative in found.vanished if (saved := manifest.get(relative))}
    result.vanished = len(updated)
    total, done = sum(seen.status.st_size for seen in found.suspects), 0
    for seen in found.suspects:
        previous = manifest.get(seen.relative)
        if saved := _store(keeper, seen, previous, found):
            updated[seen.relative] = saved
            stamps.known[seen.relative] = seen.stamp, saved.version.id
            if not previous or previous.version != saved.version:
                result.files, result.bytes = result.files + 1, result.bytes + saved.version.size
                if previous and saved.fuller and saved.version.size < previous.version.size:
                    result.shrunk.append(seen.relative)
        progress.report("Backing up", done := done + seen.status.st_size, total)
    return updated


def _store(keeper: "Keeper", seen: Seen, previous: Saved | None, found: Survey) -> Saved | None:
    try:
        with open(seen.path, "rb", 256 * 1024) as stream:
            status = seen.status
            size = os.fstat(stream.fileno()).st_size
            saved = keeper.keep(seen.relative, stream, size, previous, status.st_mtime_ns, stat.S_IMODE(status.st_mode))
    except FileNotFoundError:
        return None
    except OSError as error:
        found.failures.append(f"{seen.path}: {error.strerror}")
        return None
    if saved is None:
        found.warnings.append("A session that was forgotten is back on disk, and is not backed up.")
    return saved


class Keeper:
    """Stores a file's new state, less anything that was removed for good, and notices if it shrank."""

    def __init__(self, writer: Writer, objects: Objects, removed: Removed) -> None:
        self._writer, self._objects, self._scrubber = writer, objects, None
        if removed:
            from turnvault.archive.scrub import Scrubber

            self._scrubber = Scrubber(removed)

    def mask(self, message: str) -> str:
        return self._scrubber.mask(message.encode("utf-8", "replace")).decode() if self._scrubber else message

    def keep(
        self, relative: str, stream: IO[bytes], size: int, previous: Saved | None, mtime_ns: int, mode: int
    ) -> Saved | None:
        with ExitStack() as stack:
            if self._scrubber and self._scrubber.drops(relative):
                return None
            if self._scrubber and (clean := self._scrubber.scrubbed(relative, stream)):
                stream = stack.enter_context(clean)
            version, extends = self._writer.store(stream, size, previous.version if previous else None)
            if not (previous and relative.startswith("projects/") and relative.endswith(".jsonl")):
                return Saved(version, mtime_ns, mode)
            if version == previous.version or (extends and not previous.stub):
                return Saved(version, mtime_ns, mode, False, previous.fuller, previous.stub)
            fuller = previous.fuller
            if version.size < previous.version.size > (fuller.size if fuller else 0):
                fuller = previous.version
            if fuller and fuller.size <= version.size and fuller.is_prefix_of(stream):
                fuller = None
            return Saved(
                version, mtime_ns, mode, False, fuller, bool(fuller and self._is_stub(stream, version, fuller))
            )

    def _is_stub(self, stream: IO[bytes], version: Version, fuller: Version) -> bool:
        if version.size * 2 < fuller.size or version.size >= fuller.size:
            return version.size < fuller.size
        if self._writer.is_fresh(fuller):  # an import stored it in this very run, so it cannot be read yet
            return not any(record.entry.is_turn for record in read_records(stream))
        with self._objects.open(fuller) as before:
            return adds_no_turns(stream, before)


def adds_no_turns(stream: IO[bytes], other: IO[bytes]) -> bool:
    """Whether every turn of `stream` is in `other`."""
    own = {record.entry.uuid or record.raw for record in read_records(stream) if record.entry.is_turn}
    return not own or not own.difference(record.entry.uuid or record.raw for record in read_records(other))
